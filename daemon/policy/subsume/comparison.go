package subsume

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
)

// Limits on one proof.
const (
	maxStates       = 50_000 // for one tool
	maxProgramGlobs = 10     // for one tool
	maxSteps        = 1 << 25
)

// effort is what a whole proof has cost so far.
type effort struct{ steps int }

// A comparison walks every kind of action string that two lists of rules can tell apart.
//
// The automaton has the parent's globs, then the child's, then those of commands
// that a default passes over. Each match_argv may hold or not, whatever the string.
type comparison struct {
	automaton
	*effort
	tool          string
	parent, child ruleList
	rules         []placedRule // by glob
	programs      []string
}

func newComparison(tool string, parent, child ruleList, work *effort) *comparison {
	c := &comparison{effort: work, tool: tool, parent: parent, child: child, rules: slices.Concat(parent.rules, child.rules)}
	for _, rule := range c.rules {
		if c.add(rule.Match); rule.MatchArgv != "" && !slices.Contains(c.programs, rule.MatchArgv) {
			c.programs = append(c.programs, rule.MatchArgv)
		}
	}
	if tool == charter.ToolShell {
		for _, glob := range policy.IncidentalGlobs() {
			c.add(glob)
		}
	}
	return c
}

func (c *comparison) run(parentWorkdir, childWorkdir string) *Excess {
	switch {
	case c.parent.always(charter.Allow), c.child.always(charter.Deny):
		return nil
	case len(c.programs) > maxProgramGlobs:
		return excess("policy", "cannot be compared: the rules for %s have more than %d different match_argv", c.tool, maxProgramGlobs)
	}
	start := c.start(0, len(c.starts))
	if found := c.explore(start); found != nil || !strings.HasPrefix(c.tool, "file.") {
		return found
	}
	// A rule may also match the absolute form of a path in the workspace.
	absolute := func(suffix string) state {
		split := len(c.parent.rules)
		return c.settle(c.read(c.start(0, split), parentWorkdir+suffix), c.read(c.start(split, len(c.rules)), childWorkdir+suffix))
	}
	if found := c.judge(reading{written: c.settle(c.read(start, "."), absolute(""))}, "."); found != nil {
		return found
	}
	return c.explore(c.settle(start, absolute("/")))
}

// explore goes breadth first, so that an example is as short as can be.
func (c *comparison) explore(start state) *Excess {
	type visit struct {
		reading
		text string
	}
	first := reading{written: c.prune(start), inProgram: c.tool == charter.ToolShell}
	queue, seen := []visit{{reading: first}}, map[[3]string]bool{first.key(): true}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if found := c.judge(at.reading, at.text); found != nil {
			return found
		}
		for _, next := range c.bytesAfter(at.reading) {
			to := c.advance(at.reading, next)
			if key := to.key(); !seen[key] {
				seen[key], queue = true, append(queue, visit{to, at.text + string([]byte{next})})
			}
			if c.steps += len(at.written) + len(at.bare) + len(at.text); c.steps > maxSteps || len(seen) > maxStates {
				return excess("policy", "cannot be compared: the rules for %s are too intricate", c.tool)
			}
		}
	}
	return nil
}

// A reading is how far a text has come: as written and, for a command, without its program's directory.
type reading struct {
	written, bare state
	inProgram     bool // no space has ended a command's first word
}

func (r reading) key() [3]string {
	return [3]string{r.written.key(), r.bare.key(), strconv.FormatBool(r.inProgram)}
}

func (c *comparison) bytesAfter(r reading) []byte {
	if r.inProgram {
		return c.alphabet(slices.Concat(r.written, r.bare), ' ', '/')
	}
	return c.alphabet(slices.Concat(r.written, r.bare))
}

func (c *comparison) advance(from reading, next byte) reading {
	to := reading{written: c.prune(c.step(from.written, next)), inProgram: from.inProgram && next != ' '}
	if from.inProgram && next == '/' {
		to.bare = c.start(0, len(c.rules))
	} else {
		to.bare = c.step(from.bare, next)
	}
	// Only a match of either form counts, so what the written form tracks need not be tracked twice.
	to.bare = slices.DeleteFunc(c.prune(c.settle(to.written, to.bare)), func(at int32) bool {
		_, tracked := slices.BinarySearch(to.written, at)
		return tracked
	})
	return to
}

// side returns 0 for a glob of the parent's, 1 for the child's and 2 for the rest.
func (c *comparison) side(glob int) int {
	switch {
	case glob < len(c.parent.rules):
		return 0
	case glob < len(c.rules):
		return 1
	default:
		return 2
	}
}

// prune drops the globs that can no longer be the first of their side to match.
func (c *comparison) prune(s state) state {
	decided := [3]int{len(c.starts), len(c.starts), len(c.starts)}
	return slices.DeleteFunc(s, func(at int32) bool {
		glob := c.owner[at]
		side := c.side(glob)
		if c.matchesForever(at) && (side == 2 || c.rules[glob].MatchArgv == "") {
			decided[side] = min(decided[side], glob)
		}
		return glob > decided[side]
	})
}

// judge compares the verdicts on a text, for each set of match_argv globs that might hold.
func (c *comparison) judge(r reading, text string) *Excess {
	written, either := c.matching(r.written), c.matching(c.settle(r.written, r.bare))
	for held := range 1 << len(c.programs) {
		c.steps += 1 + len(either[0]) + len(either[1])
		for _, incidental := range []bool{false, len(written[2]) > 0} {
			deciding := func(side int, list ruleList) placedRule {
				asWritten, asExec := c.first(written[side], held, list, incidental), c.first(either[side], held, list, true)
				if freedom(asExec.Verdict) < freedom(asWritten.Verdict) {
					return asExec
				}
				return asWritten
			}
			parent, child := deciding(0, c.parent), deciding(1, c.child)
			if freedom(child.Verdict) > freedom(parent.Verdict) {
				return excess(child.key(), "may give %s for %s %.80q, where the parent's %s gives %s", child.Verdict, c.tool, text, parent.key(), parent.Verdict)
			}
		}
	}
	return nil
}

// matching lists, by side, the globs that match the text so far.
func (c *comparison) matching(s state) (globs [3][]int) {
	for _, glob := range c.matches(s) {
		globs[c.side(glob)] = append(globs[c.side(glob)], glob)
	}
	return globs
}

func (c *comparison) first(matching []int, held int, list ruleList, incidental bool) placedRule {
	for _, glob := range matching {
		if program := slices.Index(c.programs, c.rules[glob].MatchArgv); program < 0 || held>>program&1 == 1 {
			return c.rules[glob]
		}
	}
	if incidental {
		list.otherwise.Verdict = charter.Allow
	}
	return list.otherwise
}

func (r placedRule) key() string {
	if r.index < 0 {
		return "policy_default"
	}
	return fmt.Sprintf("policy[%d]", r.index)
}
