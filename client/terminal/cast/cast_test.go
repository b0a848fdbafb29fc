package cast

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func play(recording string) (output string, took time.Duration, _ error) {
	for event, err := range Events(strings.NewReader(recording)) {
		if err != nil {
			return output, took, err
		}
		if took += event.Delay; event.Kind == Output {
			output += event.Data
		}
	}
	return output, took, nil
}

func TestOutputSurvivesAnySplit(t *testing.T) {
	const text = "a\x1b[1mé€😀\"\r\n"
	for at := range len(text) {
		var recording strings.Builder
		w := NewWriter(&recording, 0, 0, 1<<10)
		w.Output([]byte(text[:at]))
		w.Output([]byte(text[at:]))
		if got, _, err := play(recording.String()); got != text || errors.Join(err, w.Finish()) != nil {
			t.Errorf("split at %d: got %q, %v", at, got, err)
		}
	}
}

func TestAFullRecordingSaysSo(t *testing.T) {
	var recording strings.Builder
	w := NewWriter(&recording, 24, 80, 200)
	for range 100 {
		w.Output([]byte("more"))
	}
	_, _, err := play(recording.String())
	if err != nil || !errors.Is(w.Finish(), ErrFull) || recording.Len() > 300 || !strings.HasSuffix(recording.String(), "size limit\"]\n") {
		t.Errorf("got %v and\n%s", err, &recording)
	}
}

func TestReading(t *testing.T) {
	got, took, err := play("\ufeff{\"version\":2,\"idle_time_limit\":2}\r\n[1,\"o\",\"a\"]\r\n\r\n[1,\"i\",\"key\"]\r\n[60,\"o\",\"b\"]")
	if got != "ab" || took != 3*time.Second || err != nil {
		t.Errorf("got %q in %v, %v", got, took, err)
	}
	const header = "{\"version\":2}\n"
	for recording, want := range map[string]string{
		"":                           "empty",
		"text":                       "line 1: it is not the header",
		`{"version":3}`:              "line 1: the recording is of version 3",
		header + "\n[1,\"o\",\"cut":  "line 3",
		header + `[-1,"o","early"]`:  "line 2",
		header + `[1e30,"o","late"]`: "line 2",
		header + `[1,"o",null]`:      "line 2",
	} {
		if _, _, err := play(recording); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", recording, err, want)
		}
	}
}
