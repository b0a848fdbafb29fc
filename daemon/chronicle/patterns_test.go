package chronicle

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/evidence"
)

func TestPatternsMaskEventsButNotTheirLinks(t *testing.T) {
	regime := &Regime{Patterns: []string{`pin \d+`, `^\d+$`, `x*`}}
	entry := run("a", "unlock", "pin", "1234", "then", "77", "a77")
	entry.Regime, entry.Meta = regime, map[string]string{"reason": "no pin 5", "pid": "12"}
	event := entry.event()
	if event.Action != "unlock [REDACTED] [REDACTED] then [REDACTED] a77" || event.Meta["reason"] != "no [REDACTED]" || event.Meta["pid"] != "12" {
		t.Errorf("the event is %+v", event)
	}
	if !event.Redacted || event.PayloadHash != evidence.PayloadDigest(entry.Action, entry.Args, entry.Meta) {
		t.Error("the event does not say what it was")
	}
}

func TestStoredRegimeMasksEventsThatCarryNone(t *testing.T) {
	c := open(t, t.TempDir())
	first := run("a", "first")
	first.Regime = regimeNamed("dev", "text")
	first.Regime.Patterns = []string{"hidden"}
	must(t, c.Record(first))
	c.Witness(run("a", "hidden"))
	c.Witness(run("b", "hidden"))
	wantActions(t, c, "a", "first,[REDACTED]")
	wantActions(t, c, "b", "hidden")
}

func TestVerbatimSparesLooksAlone(t *testing.T) {
	regime := &Regime{Patterns: []string{"matched"}, Verbatim: true}
	entry := run("a", "login", "--password", "guessed", "token=guessed", "matched", "-preal-value")
	entry.Regime, entry.Secrets = regime, []string{"real-value"}
	const want = "login --password guessed token=guessed [REDACTED] -p[REDACTED]"
	if event, output := entry.event(), regime.Scrub(entry.Action, entry.Secrets); event.Action != want || output != want {
		t.Errorf("the event has %q, and output %q", event.Action, output)
	}
	if output := (*Regime)(nil).Scrub(entry.Action, entry.Secrets); strings.Contains(output, "guessed") {
		t.Errorf("by default, output is %q", output)
	}
}

// Finding each of these matches reads the rest of the text, which would take hours.
func TestCostlyPatternMasksWhatItHasNoTimeFor(t *testing.T) {
	regime := &Regime{Patterns: []string{`a.*z|a`}}
	if masked := regime.Mask("kept "+strings.Repeat("ab", 100_000), nil); !strings.HasPrefix(masked, "kept [REDACTED]b") || !strings.HasSuffix(masked, mask) {
		t.Errorf("it ends in %q", masked[len(masked)-40:])
	}
}
