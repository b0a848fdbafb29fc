package chronicle

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const dummy = `plum/tart & it's "ripe"?`

func declaring(entry Entry, secrets ...string) Entry {
	entry.Secrets = secrets
	return entry
}

func TestValueEqualToASecretBecomesItsDigest(t *testing.T) {
	for _, secret := range []string{dummy, "ab"} {
		entry := declaring(run("a", "login", secret, "--token", secret, "abc"), "", secret)
		entry.Meta = map[string]string{"reason": secret, "empty": ""}
		event, digest := entry.event(), fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(secret)))
		if event.Action != "login "+digest+" --token "+digest+" abc" || event.Meta["reason"] != digest || event.Meta["empty"] != "" {
			t.Errorf("stored as %q, %q", event.Action, event.Meta)
		}
		if !event.Redacted || event.PayloadHash == "" || entry.Args[1] != secret || entry.Meta["reason"] != secret {
			t.Errorf("the event is %+v, and the entry now %+v", event, entry)
		}
	}
}

func TestEmbeddedSecretIsMaskedInEachSpelling(t *testing.T) {
	for _, spelling := range []string{
		dummy, url.QueryEscape(dummy), url.PathEscape(dummy), strings.ToLower(url.QueryEscape(dummy)),
		strings.Trim(strconv.Quote(dummy), `"`), strings.ReplaceAll(dummy, "'", `'\''`),
		base64.StdEncoding.EncodeToString([]byte(dummy)), base64.RawURLEncoding.EncodeToString([]byte(dummy)),
	} {
		text := "100% (" + spelling + ") %"
		event := declaring(Entry{Action: text, Args: []string{"x", text}, Meta: map[string]string{"path": text}}, dummy).event()
		if want := "100% (" + mask + ") %"; event.Action != want || event.Args[1] != want || event.Meta["path"] != want {
			t.Errorf("%q is stored as %q, %q, %q", text, event.Action, event.Args, event.Meta)
		}
	}
}

func TestSecretIsFoundWithinLongerBase64(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		data := make([]byte, 24)
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		start := random.IntN(8)
		secret := string(data[start : start+6+random.IntN(8)])
		encoded := url.QueryEscape(base64.StdEncoding.EncodeToString(data))
		if got := (Entry{Action: encoded, Secrets: []string{secret}}).withoutSecrets().Action; !strings.Contains(got, mask) {
			t.Fatalf("%q at offset %d stays in %q", secret, start, got)
		}
	}
}

func TestNoPartOfASecretSurvivesACutOrASplit(t *testing.T) {
	entries := []Entry{
		run("a", append([]string{"echo"}, strings.Fields(dummy)...)...),
		run("a", "echo", strings.Repeat("x ", maxArgsBytes/2-8)+dummy),
		{Action: strings.Repeat("x ", maxActionBytes/2-6) + dummy},
		{Meta: map[string]string{"reason": strings.Repeat("x ", maxMetaBytes/2-6) + dummy}},
	}
	for i, entry := range entries {
		if stored := fmt.Sprint(declaring(entry, "other", dummy).event()); strings.Contains(stored, "plum") || strings.Contains(stored, "ripe") {
			t.Errorf("entry %d ends in %q", i, stored[max(len(stored)-300, 0):])
		}
		if !strings.Contains(fmt.Sprint(entry.event()), "plum") {
			t.Errorf("control: entry %d is masked with nothing declared", i)
		}
	}
	if got := (Entry{Action: "a plum tart pie", Secrets: []string{"plum tart", "tart pie"}}).withoutSecrets().Action; got != "a "+mask {
		t.Errorf("overlapping secrets leave %q", got)
	}
}

func TestSecretsNeverReachTheDatabase(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir)
	must(t, c.Record(declaring(run("a", "recorded:plumtart"), "plumtart")))
	c.Witness(declaring(run("a", "witnessed:plumtart"), "plumtart"))
	wantActions(t, c, "a", "recorded:"+mask+",witnessed:"+mask)
	stored, err := os.ReadFile(filepath.Join(dir, "state.db"))
	must(t, err)
	if strings.Contains(string(stored), "plumtart") || !strings.Contains(string(stored), "witnessed:") {
		t.Error("the database holds the secret, or not the event")
	}
}
