package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

const somePatch = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\r\n+\tnew \x1b[2J\xe9\n"

func (w *world) servePatch(patch string, omitted ...api.Effect) {
	w.must(os.WriteFile(w.bin+"/patch", []byte(patch), 0o600))
	w.handle(api.VerbDiff, wire.Handle(func(conn *wire.Conn, _ api.DiffRequest) (api.DiffResult, error) {
		file, err := os.Open(w.bin + "/patch")
		if err != nil {
			return api.DiffResult{}, err
		}
		defer file.Close()
		return api.DiffResult{Files: strings.Count(patch, "diff --git"), Omitted: omitted}, conn.Send(api.EventPatch, nil, file)
	}))
}

func TestDiffOnAPipe(t *testing.T) {
	w := newWorld(t)
	w.servePatch(somePatch, api.Effect{Path: "empty", Change: api.Created, Kind: api.Dir})
	const omitted = `runeward: not in the patch: \+ empty/\n`
	w.expect(`PAGER=false runeward diff --include-ignored -- f | cmp - ../patch`, 0, "", omitted)
	if got := asked[api.DiffRequest](w, api.VerbDiff)[0]; !got.Binary || !got.IncludeIgnored || len(got.Paths) != 1 {
		t.Errorf("asked %+v", got)
	}
	w.expect(`runeward diff --stat`, 0, `\+1 -1  f\n1 file · \+1 -1 lines\n`, omitted)
	w.expect(`runeward diff --json`, 0, anything+`"added": 1,`+anything+`"patch": "diff --git .*\\u001b\[2J\\udce9\\n"\n\}\n`, "")

	w.servePatch(somePatch + strings.Repeat("+more\n", 100_000))
	w.expect(`runeward diff | head -1; echo ${PIPESTATUS[0]}`, 0, `diff --git a/f b/f\n141\n`, "")
	w.expect(`runeward diff >/dev/full`, 1, "", `runeward: output was lost.*\n.*\n`)
	w.servePatch("")
	w.expect(`runeward diff`, 0, "", "")
}

func TestDiffOnATerminal(t *testing.T) {
	w := newWorld(t)
	w.servePatch(somePatch + strings.Repeat("+more\n", 100_000))
	shows := func(script string, status int, texts ...string) {
		t.Helper()
		c := w.console(script)
		for _, text := range texts {
			c.await(text)
		}
		c.end(status)
	}
	shows(`NO_COLOR= PAGER='echo "in $(pwd -P)."; head -6' runeward diff`, 0, "in /.", "\x1b[31m-old\\r\x1b[0m", "\x1b[32m+\tnew \\x1b[2J\\xe9\x1b[0m")
	if asked[api.DiffRequest](w, api.VerbDiff)[0].Binary {
		t.Error("a terminal has no use for binary content")
	}
	shows(`PAGER=no-such-pager runeward diff`, 1, "could not run the pager", "--no-pager")

	w.servePatch(somePatch)
	const pager = `trap "" INT; echo paging; read key </dev/tty; echo "quit with $key"`
	w.must(os.WriteFile(w.bin+"/pager", []byte(pager), 0o644))
	for _, command := range []string{"sh $HOME/pager", "A=b sh $HOME/pager"} {
		c := w.console(`trap : INT; PAGER='` + command + `' runeward diff; echo "back with $?"`)
		c.await("paging")
		c.press("\x03", "^C")
		c.press("q\n", "quit with q", "back with 0")
		c.end(0)
	}
	shows(`PAGER=no-such-pager runeward diff --no-pager`, 0, "\r\n+\tnew \\x1b[2J")
}
