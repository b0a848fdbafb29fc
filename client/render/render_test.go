package render

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
)

func printed(terminal, colour bool, add func(*Printer)) string {
	var out strings.Builder
	printer := NewPrinter(&out, terminal, colour)
	add(printer)
	printer.Flush()
	return out.String()
}

func expect(t *testing.T, want string, add func(*Printer)) {
	t.Helper()
	if diff := cmp.Diff(want, printed(false, true, add)); diff != "" {
		t.Error(diff)
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"naïve 漢字 \"q\" \ufffd":    "naïve 漢字 \"q\" \ufffd",
		"a\nb\r\t\x1b[2J\x7f":      `a\nb\r\t\x1b[2J\x7f`,
		"\u202egpj.sh\u2066\u200b": `\u202egpj.sh\u2066\u200b`,
		"\xff\xc2 \u009b\u2028z":   `\xff\xc2 \u009b\u2028z`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestStatus(t *testing.T) {
	expect(t, "no changes\n", func(p *Printer) {
		p.Status(api.Status{Changes: api.Changes{Repository: &api.Repository{}}}, api.StatusRequest{})
	})
	expect(t, "no changes\ndrift: none\n", func(p *Printer) { p.Status(api.Status{}, api.StatusRequest{Drift: true}) })
	expect(t, `7 file changes: +3 ~2 -2
+ a\n+ forged
+ a\\n
~ run.sh (mode 644 → 755)
~ lib/ (file → dir)
- src/
… and 2 more; `+"`runeward status 0a1b2c3d --all`"+` lists them
1 ignored by the workspace, staying in the copy unless you commit with --include-ignored
· node_modules/
git: 3 new object files · index changed
drift: 1 path changed both in the task and in the folder
! run.sh
drift: 2 paths changed in the folder since the copy was made
< run.sh
… and 1 more; `+"`runeward status 0a1b2c3d --drift --all`"+` lists them
`, func(p *Printer) {
		p.Status(api.Status{
			Task: api.Task{ID: "0a1b2c3d"},
			Changes: api.Changes{
				Created: 3, Modified: 2, Deleted: 2,
				Effects: []api.Effect{
					{Path: "a\n+ forged", Change: api.Created, Kind: api.File},
					{Path: `a\n`, Change: api.Created, Kind: api.File},
					{Path: "run.sh", Change: api.Modified, Kind: api.File, OldMode: "644", Mode: "755"},
					{Path: "lib", Change: api.Modified, Kind: api.Dir, Was: api.File},
					{Path: "src", Change: api.Deleted, Kind: api.Dir},
				},
				IgnoredCount: 1, Ignored: []api.Effect{{Path: "node_modules", Kind: api.Dir}},
				Repository: &api.Repository{Objects: 3, Index: true},
			},
			Drift: api.Drift{Both: []string{"run.sh"}, Changed: []string{"run.sh"}, ChangedCount: 2},
		}, api.StatusRequest{Drift: true, Limit: ListLimit})
	})
}

func TestReport(t *testing.T) {
	expect(t, "", func(p *Printer) { p.Report(api.ExecResult{Changes: &api.Changes{}}) })
	expect(t, `runeward: stopped: out of memory
net: ok.test:443 · tunneled (package-registries)
net: [2001:db8::1]:80 · refused, nobody to ask (no-rule-lets-it-pass)
  to allow it: runeward rules allow no.test:80
runeward: ended what the command left running: sleep, \x1b[2J
`, func(p *Printer) {
		p.Report(api.ExecResult{Stopped: "out of memory", Leftovers: []string{"sleep", "\x1b[2J"}, Connections: []api.Connection{
			{Host: "ok.test", Port: 443, Outcome: api.Tunneled, Rule: "package-registries"},
			{Host: "2001:db8::1", Port: 80, Outcome: api.Refused, Detail: "nobody to ask", Rule: "no-rule-lets-it-pass", Fix: "runeward rules allow no.test:80"},
		}})
	})
}

func TestErrors(t *testing.T) {
	for want, failure := range map[string]*api.Error{
		"refused (policy, retryable=false, request_id=5f): denied by policy: no\n": {Kind: api.KindPolicy, Cause: "denied by policy: no", RequestID: "5f"},
		"refused (capacity, retryable=true, request_id=5f): full · hint: wait\n":   {Kind: api.KindCapacity, Cause: "full", Fix: "wait", RequestID: "5f"},
		"runeward: changed\n  a\\r\nhint: look\n":                                  {Kind: api.KindConflict, Cause: "changed", Paths: []string{"a\r"}, Fix: "look"},
		"runeward: could not run x: absent\n":                                      {Kind: api.KindNoProgram, Cause: "x: absent"},
	} {
		expect(t, want, func(p *Printer) { p.Error(failure) })
	}
}

func TestColourNeedsATerminalAndConsent(t *testing.T) {
	add := func(p *Printer) { p.Holes(api.Holes{NoSandbox: true}) }
	for _, c := range [][2]bool{{true, true}, {true, false}, {false, true}} {
		if got := printed(c[0], c[1], add); strings.Contains(got, "\x1b[") != (c[0] && c[1]) {
			t.Errorf("terminal %t, allowed %t: %q", c[0], c[1], got)
		}
	}
}

func TestProgress(t *testing.T) {
	add := func(p *Printer) {
		for i, seconds := range []int64{100, 101, 106} {
			p.Progress(api.Progress{Files: int64(i), TotalFiles: 9, Bytes: 1500, TotalBytes: 2e9}, time.Unix(seconds, 0))
		}
		p.Line("done")
	}
	expect(t, "runeward: copying 0 of 9 files, 1.5 kB of 2.0 GB\nruneward: copying 2 of 9 files, 1.5 kB of 2.0 GB\ndone\n", add)
	if got := printed(true, false, add); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, eraseLine+"done\n") {
		t.Errorf("on a terminal: %q", got)
	}
}

func TestJSONKeepsEveryByte(t *testing.T) {
	type sample struct {
		Names []string
		None  []int
		Inner *api.Skipped
		When  time.Time
	}
	value := sample{Names: []string{"a\xffb", `\u0000dc80`, "\x00\u202e\x7f<\U000e0001é"}, Inner: &api.Skipped{Path: "\x80"}, When: time.Unix(0, 0).UTC()}
	got := printed(false, false, func(p *Printer) {
		if err := p.JSON(value); err != nil {
			t.Fatal(err)
		}
	})
	want := `{"Names":["a\udcffb","\\u0000dc80","\u0000\u202e\u007f<\udb40\udc01é"],"None":[],"Inner":{"path":"\udc80","reason":""},"When":"1970-01-01T00:00:00Z"}`
	if compact := strings.Join(strings.Fields(got), ""); compact != want || !json.Valid([]byte(got)) {
		t.Errorf("got  %s\nwant %s", compact, want)
	}
	if value.Names[0] != "a\xffb" || value.Inner.Path != "\x80" {
		t.Error("the value itself was changed")
	}
}
