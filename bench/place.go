package main

import (
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/runeward/runeward/integration/harness"
)

// A place is a user in a directory.
type place struct {
	*lab
	session *harness.Session
}

func (p place) dir() string { return p.session.Dir }

// in makes the directory if need be.
func (p place) in(dir string) place { return place{p.lab, p.session.For(p.T).In(dir)} }

// run times a whole process, from before the fork until it is reaped and its
// output is read. Its stdout and stderr are pipes. It must exit 0.
func (p place) run(stdin io.Reader, stdout io.Writer, argv ...string) time.Duration {
	if p.ctx.Err() != nil {
		p.Fatalf("interrupted")
	}
	var stderr strings.Builder
	cmd := p.session.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	took := time.Since(start)
	if err != nil {
		p.Fatalf("%q in %s: %v\n%s", argv, p.dir(), err, stderr.String())
	}
	return took
}

func (p place) time(argv ...string) time.Duration { return p.run(nil, io.Discard, argv...) }

func (p place) output(argv ...string) string {
	var stdout strings.Builder
	p.run(nil, &stdout, argv...)
	return strings.TrimSpace(stdout.String())
}

// expect times a process that must print want.
func (p place) expect(want string, argv ...string) time.Duration {
	var stdout strings.Builder
	took := p.run(nil, &stdout, argv...)
	if !strings.Contains(stdout.String(), want) {
		p.Fatalf("%q did not print %q:\n%s", argv, want, stdout.String())
	}
	return took
}

func (p place) contender(name string, argv ...string) *contender {
	return &contender{name: name, run: func() time.Duration { return p.time(argv...) }}
}

func (p place) newTask() string { return p.taskID(p.output("runeward", "new")) }

func (p place) awakeTask() string {
	id := p.newTask()
	p.output(inTask(id)("true")...)
	return id
}

var taskLine = regexp.MustCompile(`^task ([0-9a-f]+) `)

func (l *lab) taskID(printed string) string {
	match := taskLine.FindStringSubmatch(printed)
	if match == nil {
		l.Fatalf("new named no task: %q", printed)
	}
	return match[1]
}
