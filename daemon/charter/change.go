package charter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/runeward/runeward/client/api"
)

// ChangeRule judges what a commit would do. It matches a change of which all
// its conditions hold; a list holds if any of its items does.
type ChangeRule struct {
	Name    string  `toml:"name"` // its place, such as change[2], if none is given
	Verdict Verdict `toml:"verdict"`
	Reason  string  `toml:"reason"`
	// Rememberable lets the user's remembered rules lift this one, which asks.
	Rememberable bool `toml:"rememberable"`
	// Fallback confines the rule to what no other rule of the Charter matches.
	Fallback bool `toml:"fallback"`

	Kinds   []api.FactKind `toml:"kinds"` // with fs.* and git.* spelled out
	Changes []api.Change   `toml:"changes"`
	Paths   []string       `toml:"paths"`
	Except  []string       `toml:"except"`
	Entry   api.EntryKind  `toml:"entry"`
	Gains   []Gain         `toml:"gains"`
	// Familiar, unless nil, exempts these kinds of file and those that git tracks.
	Familiar      []string `toml:"familiar"`
	DeletionsOver *int     `toml:"deletions_over"`

	Refs        []string `toml:"refs"`
	FastForward *bool    `toml:"fast_forward"`
	Harmless    *bool    `toml:"harmless"`
	Nested      *bool    `toml:"nested"`
	Repository  *bool    `toml:"repository"`
}

// Gain is a permission that an entry did not have.
type Gain string

// Gains.
const (
	GainExecute    Gain = "execute"
	GainWorldWrite Gain = "world-write"
)

const (
	anyFileFact api.FactKind = "fs.*"
	anyGitFact  api.FactKind = "git.*"

	maxNameBytes   = 64
	maxReasonBytes = 1024
)

var (
	fileFacts = []api.FactKind{api.FactCreate, api.FactModify, api.FactDelete}
	gitFacts  = []api.FactKind{api.FactRef, api.FactConfig, api.FactHook, api.FactStaged, api.FactOther}
)

func (d *document) checkChangeRule(place string, rule *ChangeRule) error {
	err := cmp.Or(
		d.checkVerdict(place+".verdict", &rule.Verdict, Allow, Deny, Ask),
		d.checkName(place+".name", rule.Name),
		d.checkReason(place+".reason", rule.Reason),
		checkList(d, place+".kinds", rule.Kinds, among(slices.Concat(fileFacts, gitFacts, []api.FactKind{anyFileFact, anyGitFact})...)),
		checkList(d, place+".changes", rule.Changes, among(api.Created, api.Modified, api.Deleted)),
		checkList(d, place+".gains", rule.Gains, among(GainExecute, GainWorldWrite)),
		checkList(d, place+".paths", rule.Paths, mendPathGlob),
		checkList(d, place+".except", rule.Except, mendPathGlob),
		checkList(d, place+".refs", rule.Refs, mendRefGlob),
		checkList(d, place+".familiar", rule.Familiar, mendFileKind),
	)
	if err == nil && d.has(place+".entry") {
		err = checkList(d, place+".entry", []api.EntryKind{rule.Entry}, among(api.File, api.Dir, api.Symlink))
	}
	switch {
	case err != nil:
		return err
	case rule.Rememberable && rule.Verdict != Ask:
		return d.invalid(place+".rememberable", "needs a rule that asks").WithFix("remove it, or set verdict = %q", Ask)
	}
	rule.Name = cmp.Or(rule.Name, place)
	for group, members := range map[api.FactKind][]api.FactKind{anyFileFact: fileFacts, anyGitFact: gitFacts} {
		if slices.Contains(rule.Kinds, group) {
			rule.Kinds = append(rule.Kinds, members...)
		}
	}
	slices.Sort(rule.Kinds)
	rule.Kinds = slices.DeleteFunc(slices.Compact(rule.Kinds), func(kind api.FactKind) bool { return kind == anyFileFact || kind == anyGitFact })
	return nil
}

// checkName and checkReason bound the texts that every judgement repeats.
func (d *document) checkName(place, name string) error {
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	}
	if len(name) > maxNameBytes || strings.ContainsFunc(name, foreign) {
		return d.invalid(place, "cannot be %.80q", name).
			WithFix("use up to %d letters, digits, dots, hyphens and underscores", maxNameBytes)
	}
	return nil
}

func (d *document) checkReason(place, reason string) error {
	if len(reason) > maxReasonBytes {
		return d.invalid(place, "is longer than %d bytes", maxReasonBytes).WithFix("shorten it")
	}
	return nil
}

// checkList refuses an item for which mend has a fix. It also refuses an empty
// list, which could mean nothing or everything.
func checkList[Item ~string](d *document, place string, items []Item, mend func(Item) string) error {
	if len(items) == 0 && d.has(place) {
		return d.invalid(place, "is empty").WithFix("list something, or remove the key")
	}
	for _, item := range items {
		if fix := mend(item); fix != "" {
			return d.invalid(place, "cannot hold %.80q", item).WithFix("%s", fix)
		}
	}
	return nil
}

func among[Item ~string](choices ...Item) func(Item) string {
	return func(item Item) string {
		if slices.Contains(choices, item) {
			return ""
		}
		return suggestChoice(item, choices)
	}
}

// mendGlob refuses what looks like a pattern but would silently match nothing.
func mendGlob(glob string) string {
	switch {
	case len(glob) > MaxGlobBytes:
		return fmt.Sprintf("use at most %d bytes", MaxGlobBytes)
	case glob != strings.TrimSpace(glob), strings.ContainsFunc(glob, func(r rune) bool { return r != ' ' && !unicode.IsPrint(r) }):
		return "retype it without invisible characters or spaces around it"
	case strings.Contains(glob, ","):
		return "give each pattern as a string of its own, and write ? to match a comma"
	case strings.Contains(glob, `\`):
		return "separate directories with /"
	}
	return ""
}

func mendPathGlob(glob string) string {
	if strings.HasPrefix(glob, "!") {
		return "list what the rule leaves out under except"
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(glob, "/"), "/"), "/") {
		if name == "" || name == "." || name == ".." || name == "~" {
			return "write a path inside the folder, such as *.sql, docs/ or /Makefile, where the first / is the folder's top"
		}
	}
	return mendGlob(glob)
}

func mendRefGlob(glob string) string {
	if glob != "HEAD" && !strings.HasPrefix(glob, "refs/") && !strings.HasPrefix(glob, "*") {
		return "write HEAD or a ref in full, such as refs/heads/main or refs/tags/*"
	}
	return mendGlob(glob)
}

func mendFileKind(kind string) string {
	if kind == "" || strings.ContainsAny(kind, "./*?") {
		return "write an extension without its dot, or the name of a file that has none"
	}
	return mendGlob(kind)
}
