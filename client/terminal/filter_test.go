package terminal

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestFilterAtEveryReadBoundary(t *testing.T) {
	const same = "="
	for input, want := range map[string]string{
		"plain\r\n\ttext ĝ £ 漢 🙂\a":                       same,
		"latin-1 \xe9t\xe9":                               same,
		"\x1b[1;38:2::1:2:3mred\x1b[0m\x1b[2J\x1b[?1049h": same,
		"\x1b(B\x1b7\x1b[6n\x1b[c\x1b[2 q":                same,
		"\x1b]8;;https://ok.test\x1b\\link\x1b]8;;\a":     same,
		"\x1b]11;?\a": same,

		"a\x1b]52;c;aGk=\ab":                                   "ab",
		"a\x1b]052;c;?\x1b\\b":                                 "ab",
		"a\x1b]0;title\a\x1b[21tb":                             "ab",
		"a\x1b]11;#000000\ab":                                  "ab",
		"a\x1b]1337;File=:aGk=\ab":                             "ab",
		"a\x1b[8;1;1t\x1b[5i\x1b[1;1;1;1;1;1*y\x05b":           "ab",
		"a\x1bPtmux;\x1b\x1b]52;c;aGk=\a\x1b\\b":               "a\x1b\\b",
		"a\x1b_Gf=1;eA==\x1b\\\x1bktitle\x1b\\b":               "ab",
		"a\x1b\x00]52;c;aGk=\ab":                               "a\x00b",
		"a\x1b[2\r1tb":                                         "a\rb",
		"a\x1b\x1b[21t]52;c;aGk=\a":                            "a]52;c;aGk=\a",
		"a\u009d52;c;aGk=\u009c\x9b21t":                        "a52;c;aGk=21t",
		"a\x1b]8;;\u009c\u009d52;c;aGk=\ab":                    "ab",
		"a\x1b]52;never ends\nnext line":                       "a\nnext line",
		"a\x1b]52;c;\x1b[1mb":                                  "a\x1b[1mb",
		"a\x1b]8;;" + strings.Repeat("x", maxSequence) + "\ab": "ab",
	} {
		if want == same {
			want = input
		}
		for cut := range min(len(input), 100) {
			var filter Filter
			got := filter.Append(filter.Append(nil, []byte(input[:cut])), []byte(input[cut:]))
			if string(got) != want {
				t.Fatalf("%q cut at %d: got %q, want %q", input, cut, got, want)
			}
		}
	}
}

func TestFilterNeverAssemblesASequence(t *testing.T) {
	pieces := []string{"\x1b", "\x1b", "]", "[", "P", "52;", "8;", "21", "t", "m", "\a", "\\", "\xc2", "\x9d", "\x9b", "\xe2", "\n", "\x00", "\x7f", "\x18", "\x05"}
	// A terminal passes over most controls in mid-sequence.
	const skipped = `[\x00-\x17\x7f]*`
	dangerous := regexp.MustCompile(`\x1b` + skipped + `(P|\][^8]|\[[\x00-\x17\x7f0-9;]*t)|[\x{80}-\x{9f}\x05]`)
	random := rand.New(rand.NewPCG(1, 2))
	caught := 0
	for range 20000 {
		var input []byte
		for range 12 {
			input = append(input, pieces[random.IntN(len(pieces))]...)
		}
		if dangerous.Match(input) {
			caught++
		}
		output := new(Filter).Append(nil, input)
		if dangerous.Match(output) {
			t.Fatalf("%q became %q", input, output)
		}
	}
	if caught < 1000 {
		t.Errorf("only %d inputs were dangerous", caught)
	}
}

func TestFilterHoldsLittleOfAnEndlessString(t *testing.T) {
	var filter Filter
	filter.Append(nil, append([]byte("\x1b]52;"), bytes.Repeat([]byte("A"), 1<<20)...))
	if len(filter.held) > maxSequence+1 {
		t.Errorf("holds %d bytes", len(filter.held))
	}
}

func TestResetUndoesOnlyWhatWasLeftOn(t *testing.T) {
	for input, want := range map[string]string{
		"\x1b[31mred\x1b[m\x1b[?1049h\x1b[?25l\x1b[?25h\x1b[?1049l\x1b[>4;2m": "",
		"\x1b[?1049;1000h\x1b[?25l\x1b[8m":                                    "\x1b[?1049l\x1b[?1000l\x1b[?25h\x1b[0m",
	} {
		var filter Filter
		filter.Append(nil, []byte(input))
		if got := string(filter.Reset()); got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}
