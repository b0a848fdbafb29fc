package citadel

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
)

// The rules that a remembered one lifts unless it names another.
const (
	usualPathRule = "manifests-and-lockfiles"
	usualKindRule = "unfamiliar-kinds"
)

// AllowChange previews or stores a rule that lifts one change rule for a path or a kind of file.
func (s *Service) AllowChange(caller Caller, request api.AllowChangeRequest) (result api.AllowResult, err error) {
	rule, err := parseLift(request)
	if err != nil {
		return result, err
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return result, err
	}
	if err := s.checkLift(caller, a, rule); err != nil {
		return result, err
	}
	admitted, err := s.pastHolds(a, rule)
	if err != nil {
		return result, err
	}
	return s.offer(caller, api.AllowResult{Rule: rule, Saved: request.Save, Admitted: admitted})
}

func parseLift(request api.AllowChangeRequest) (api.Rule, error) {
	rule := api.Rule{Folder: request.Folder}
	if (request.Path == "") == (request.Kind == "") {
		return rule, api.Errorf(api.KindRequest, "a rule is for one path or for one kind of file").WithFix("give one of the two")
	}
	if request.Kind != "" {
		rule.Kind, rule.Lifts = api.FileKind(request.Kind), cmp.Or(request.Rule, usualKindRule)
		if written := strings.TrimPrefix(strings.TrimPrefix(request.Kind, "*"), "."); written == "" || len(written) > unix.NAME_MAX || strings.ContainsAny(written, "./*?, ") {
			return rule, api.Errorf(api.KindRequest, "%.80q is not a kind of file", request.Kind).
				WithFix("give one extension, such as sh, or the name of a file that has none, such as Makefile")
		}
		return rule, nil
	}
	rule.Path, rule.Lifts = filepath.Clean(request.Path), cmp.Or(request.Rule, usualPathRule)
	switch {
	case !filepath.IsLocal(rule.Path) || rule.Path == "." || len(rule.Path) > unix.PathMax:
		return rule, api.Errorf(api.KindRequest, "%.200q is not a path inside the folder", request.Path).
			WithFix("give it relative to the folder, as `runeward status` shows it")
	case strings.Contains(rule.Path, "*"):
		return rule, api.Errorf(api.KindRequest, "%.200q is a pattern, and a rule is for one path", request.Path).
			WithFix("allow each path, or put the pattern in a Charter")
	}
	return rule, nil
}

// checkLift looks for the lifted rule among the built-in ones, and in the
// Charters of the rule's folder and of the tasks that it would reach.
func (s *Service) checkLift(caller Caller, a *account, rule api.Rule) error {
	every, err := charter.Builtin(charter.Careful)
	if err != nil {
		return err
	}
	policies := []*policy.Changes{policy.NewChanges(every)}
	if policy.CheckLift(rule, policies...) == nil {
		return nil
	}
	records := []*store.Task{s.recordAt(caller, rule.Folder)}
	for _, c := range a.live() {
		if covers(rule, c.record().Folder.Path) {
			records = append(records, c.record())
		}
	}
	for _, record := range records {
		// A Charter that cannot be read offers no rule to lift.
		if changes, err := s.changePolicy(caller, a, record); err == nil {
			policies = append(policies, changes)
		}
	}
	return policy.CheckLift(rule, policies...)
}

// pastHolds counts the changes that only the lifted rule held. Tries of the same commit count once.
func (s *Service) pastHolds(a *account, rule api.Rule) (count int, err error) {
	for _, c := range a.live() {
		remembered := policy.NewRemembered(c.record().Folder.Path, []api.Rule{rule})
		seen := map[[2]string]bool{}
		err := s.Chronicle.Each(c.id, func(event evidence.Event) bool {
			try := [2]string{event.Meta["reviewed"], event.Meta["held"]}
			if event.Tool == "workspace" && event.Action == "commit" && event.Verdict == string(policy.Ask) && !seen[try] {
				seen[try] = true
				count += countAdmitted(event.Meta["held"], remembered)
			}
			return true
		})
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

func countAdmitted(held string, remembered policy.Remembered) (count int) {
	rules := map[string][]string{}
	for line := range strings.SplitSeq(held, "\n") {
		if rule, subject, found := strings.Cut(line, "\t"); found {
			rules[subject] = append(rules[subject], rule)
		}
	}
	for subject, holding := range rules {
		if !slices.ContainsFunc(holding, func(rule string) bool { return !remembered.Admits(rule, subject) }) {
			count++
		}
	}
	return count
}
