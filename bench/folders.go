package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const largeTreeFiles = 150_000

// folder returns a directory beneath this one. fill runs only for the first benchmark that asks for it.
func (p place) folder(name string, fill func(place)) place {
	dir := p.session.Path(name)
	if !p.filled[dir] {
		p.check(os.RemoveAll(dir))
		fill(p.in(dir))
		p.filled[dir] = true
	}
	return p.in(dir)
}

// copyIn copies the contents of source, as root, and gives them to this place's user.
func (p place) copyIn(source string) {
	p.root.in(p.dir()).output("sh", "-ec", `cp -R --preserve=mode,timestamps "$1/." .; chmod -R u+w .; chown -R "$2:$2" .`,
		"sh", source, fmt.Sprint(p.session.User.UID))
}

// moduleCopy is a small real project.
func (p place) moduleCopy(name string) place {
	return p.folder(name, func(at place) { at.copyIn(p.tools.module) })
}

// furnish gives a home the Go and npm caches that a sandbox has to bring along.
func (p place) furnish() {
	p.in(".npm").copyIn(p.tools.npmPeers + "/cache")
	p.moduleCopy(filepath.Join("go/pkg/mod", filepath.Dir(builtModule), filepath.Base(p.tools.module)))
	// Git must start no background job that would run into a timing.
	p.output("sh", "-ec", `go build unicode/utf8; git config --global gc.auto 0; git config --global maintenance.auto false`)
}

// goTree is Go's own source tree as a repository, packed as a clone is.
func (l *lab) goTree() place {
	return l.user.folder("go-tree", func(at place) {
		at.copyIn(l.tools.goroot)
		// The threshold sends every blob straight into one pack.
		at.output("sh", "-ec", `git init -q; git -c core.bigFileThreshold=1 add -f .; git commit -qm Go; git repack -dq`)
	})
}

// largeTree has ten times as many files, all small.
func (l *lab) largeTree() place {
	return l.user.folder("large-tree", func(at place) {
		var stream bytes.Buffer
		stream.WriteString("commit refs/heads/main\ncommitter bench <bench@bench.test> 0 +0000\ndata 0\n")
		for i := range largeTreeFiles {
			text := fmt.Sprintf("package p%d\n", i)
			fmt.Fprintf(&stream, "M 644 inline d%d/d%d/f%d.go\ndata %d\n%s", i/1500, i/15%100, i%15, len(text), text)
		}
		at.run(&stream, io.Discard, "sh", "-ec", `git init -q -b main; git fast-import --quiet; git reset -q --hard`)
	})
}

// checkout is a clone of this repository, which lasts as long as the benchmark.
func (p place) checkout(suffix string) place {
	dir := p.dir() + "-" + suffix
	p.output("git", "clone", "--quiet", "--no-hardlinks", ".", dir)
	p.Cleanup(func() { p.check(os.RemoveAll(dir)) })
	clone := p.in(dir)
	// Git rereads files that are as new as its index, so the index must be written again later.
	clone.output("sh", "-ec", "sleep 1; git update-index --refresh --force-write-index")
	return clone
}

func (p place) tracked(patterns ...string) []string {
	return strings.Split(strings.TrimRight(p.output(prefixed("git", "ls-files", "-z")(patterns...)...), "\x00"), "\x00")
}

// spread picks count Go files from all over the repository.
func (p place) spread(count int) []string {
	all := p.tracked("*.go")
	if len(all) < count {
		p.Fatalf("%s has %d Go files, fewer than %d", p.dir(), len(all), count)
	}
	picked := make([]string, count)
	for i := range picked {
		picked[i] = all[i*len(all)/count]
	}
	return picked
}

// outside runs a command as it is.
var outside = prefixed()

// appendLine adds a line to each file, in a task or outside.
func (p place) appendLine(launch launcher, line string, files ...string) {
	names := strings.NewReader(strings.Join(files, "\n") + "\n")
	p.run(names, io.Discard, launch("sh", "-ec", `while read -r file; do echo "$1" >>"$file"; done`, "sh", line)...)
}
