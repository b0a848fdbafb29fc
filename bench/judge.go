package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
)

const (
	judgedRules   = 1000
	judgedActions = 5000 // in a round
)

// ruleForms take a program and a verb. Rules share both, as those of a real Charter do.
var ruleForms = []string{
	"match = '%s %s *'", "match = '*%s/%s.conf'", "match = '*--%s-%s*'", "match_argv = '%s'\nmatch = '* %s*'", "match = '%s * %s v?.*'",
}

var (
	rulePrograms = strings.Fields("ansible apt aws az bazel cargo cmake curl docker dotnet gcloud gem gh git go gradle helm java kubectl make " +
		"mvn mysql node npm openssl pip pnpm podman psql python3 rsync rustup scp ssh systemctl tar terraform vault wget yarn")
	ruleVerbs = strings.Fields("apply attach clean config create delete deploy destroy drain drop exec import install login merge " +
		"prune publish purge push release remove reset restart rollback upgrade")
)

// judgeRows has no peer. Every action is new, and nineteen in twenty pass every rule by.
func judgeRows(l *lab) []row {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(words []string) string { return words[random.IntN(len(words))] }
	var text strings.Builder
	for i := range judgedRules {
		match := fmt.Sprintf(ruleForms[i/len(rulePrograms)%len(ruleForms)], rulePrograms[i%len(rulePrograms)], ruleVerbs[i/len(rulePrograms)])
		fmt.Fprintf(&text, "[[policy]]\ntool = 'shell'\n%s\nverdict = 'deny'\n", match)
	}
	parsed, err := charter.Parse(api.CharterFile{Name: "bench", Path: "bench.toml", Content: []byte(text.String())})
	l.check(err)
	rules, serial := policy.New(policy.NewLayer(parsed)), 0

	timed := func(work string, argvOf func(command string) []string) row {
		actions, denied := make([]policy.Action, judgedActions), func(i int) bool { return i%20 == 0 }
		ours := &contender{
			before: func() {
				for i := range actions {
					verb := pick([]string{"build", "check", "list", "status", "test", "version"})
					if serial++; denied(i) {
						verb = ruleVerbs[0]
					}
					command := fmt.Sprintf("%s %s --config=ci ./internal/release/part%d", pick(rulePrograms), verb, serial)
					actions[i] = policy.Action{Tool: charter.ToolShell, Argv: argvOf(command)}
				}
			},
			run: func() time.Duration {
				start := time.Now()
				for i, action := range actions {
					if decision := rules.Judge(action); denied(i) != (decision.Verdict == policy.Deny) || decision.Rule == policy.RuleError {
						l.Fatalf("%q: %+v", action.Argv, decision)
					}
				}
				return time.Since(start)
			},
		}
		l.race(20, ours)
		each := ours.median() * 1e6 / judgedActions
		return row{work: work, ours: fmt.Sprintf("%.1f µs", each), measured: each}.atMost(50, "50 µs")
	}
	return []row{
		timed("Judge a command by 1,000 rules", strings.Fields),
		timed("Judge a script of three commands by 1,000 rules", func(command string) []string {
			return []string{"sh", "-c", "cd src && " + command + ` 2>&1 | tee "build.log"`}
		}),
	}
}
