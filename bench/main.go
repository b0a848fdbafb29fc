// Command bench times Runeward beside its peers and prints a Markdown table.
// docs/performance.md gives the method.
//
// A figure is never that of a failure: every timed process must exit 0, and
// every benchmark checks that the work was done. Nothing is timed before the
// network is cut. The exit code is 1 only if a benchmark could not run.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"

	"github.com/runeward/runeward/integration/harness"
)

// A benchmark gives the rows that come from one set of interleaved rounds.
type benchmark struct {
	name string
	run  func(*lab) []row
}

var benchmarks = []benchmark{
	{"exec-user", func(l *lab) []row { return execRows(l.user, "user") }},
	{"exec-root", func(l *lab) []row { return execRows(l.root, "root") }},
	{"image", imageRows},
	{"new-first", firstNewRows},
	{"new-later", laterNewRows},
	{"status", statusRows},
	{"build-cold", coldBuildRows},
	{"build-warm", warmBuildRows},
	{"witness-build", witnessBuildRows},
	{"witness-host", witnessHostRows},
	{"witness-hooks", witnessHookRows},
	{"download", downloadRows},
	{"inspect-download", inspectedDownloadRows},
	{"inspect-requests", inspectedRequestRows},
	{"inspect-events", inspectedEventRows},
	{"inspect-memory", inspectedMemoryRows},
	{"memory", memoryRows},
	{"stdout", stdoutRows},
	{"ignored", ignoredRows},
	{"diff", diffRows},
	{"rollback", rollbackRows},
	{"sync", syncRows},
	{"step", stepRows},
	{"commit-undo", commitRows},
	{"agent", agentRows},
	{"chronicle", chronicleRows},
	{"judge", judgeRows},
	{"rest-exec", restExecRows},
	{"rest-files", restFileRows},
	{"rest-fork", restForkRows},
	{"mcp", mcpRows},
}

// clients are the verbs by which a benchmark runs this program.
var clients = map[string]func(args []string) error{fetchVerb: fetch, loadVerb: load}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if len(os.Args) > 1 && clients[os.Args[1]] != nil {
		exitOn(clients[os.Args[1]](os.Args[2:]))
		return
	}

	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	only := regexp.MustCompile("")
	flag.TextVar(only, "only", only, fmt.Sprintf("run the benchmarks that match `REGEXP`, of %v", names))
	quick := flag.Bool("quick", false, "run few rounds: enough to see that all works, not to compare")
	flag.Parse()
	chosen := slices.DeleteFunc(benchmarks, func(b benchmark) bool { return !only.MatchString(b.name) })
	switch {
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q; choose benchmarks with -only", flag.Arg(0))
	case len(chosen) == 0:
		log.Fatalf("-only %q matches none of %v", only, names)
	case os.Geteuid() != 0:
		log.Fatal("the benchmarks need root; run `make bench`")
	}

	// This runs again inside the namespaces, where it finds everything in place.
	found, err := findTools()
	exitOn(err)
	exitOn(os.Setenv("RUNEWARD_TEST_BIN", found.bin))
	// The outer process must outlive Ctrl-C too: its death would kill the inner one before it cleans up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	harness.Main("", func() int {
		return harness.Standalone(func(t harness.T) {
			l := &lab{ctx: ctx, quick: *quick, tools: found}
			l.open(t)
			runAll(l, chosen)
		})
	})
}

func runAll(l *lab, chosen []benchmark) {
	footer := describeRun(l)
	var table []row
	for _, b := range chosen {
		if l.ctx.Err() != nil {
			l.Errorf("stopped before %s", b.name)
			break
		}
		start := time.Now()
		rows, ok := l.attempt(b)
		if !ok {
			l.Errorf("%s failed", b.name)
			rows = append(rows, row{work: b.name, verdict: "**failed to run**"})
		}
		table = append(table, rows...)
		log.Printf("%s took %.0f s", b.name, time.Since(start).Seconds())
	}
	printReport(table, footer)
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
