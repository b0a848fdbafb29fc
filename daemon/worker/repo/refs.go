package repo

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	head         = "HEAD"
	stash        = "refs/stash"
	branchPrefix = "refs/heads/"
	// folderPrefix holds the folder's tips for a task to merge. They never land.
	folderPrefix = "refs/runeward/folder/"
	// symbolic starts the value of a ref that names another. Any other value is an id.
	symbolic = "ref: "
)

func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == "" && strings.Trim(text, "0") != ""
}

// holdsHistory reports whether a ref is one that moves forward by commits.
func holdsHistory(ref string) bool {
	return ref == head || strings.HasPrefix(ref, branchPrefix)
}

// shortName is a ref or a value as people write it.
func shortName(text string) string {
	if isID(text) {
		return text[:7]
	}
	return strings.TrimPrefix(strings.TrimPrefix(text, symbolic), branchPrefix)
}

// checkout is where HEAD stands.
type checkout struct {
	value  string
	commit string // empty on a branch without commits
}

func checkoutOf(refs values) checkout {
	c := checkout{value: refs[head], commit: refs[head]}
	if branch := c.branch(); branch != "" {
		c.commit = refs[branch]
	}
	return c
}

// branch is empty if HEAD is detached.
func (c checkout) branch() string {
	if branch, ok := strings.CutPrefix(c.value, symbolic); ok {
		return branch
	}
	return ""
}

// tips returns the ids of the refs that have the prefix, and of HEAD.
func tips(refs values, prefix string) (ids []string) {
	for name, value := range refs {
		if isID(value) && (name == head || strings.HasPrefix(name, prefix)) {
			ids = append(ids, value)
		}
	}
	return ids
}

// ofRef returns where a ref's file, or with a directory its log, lies in the common directory.
func (l location) ofRef(dir, ref string) string {
	for _, private := range []string{head, "refs/bisect/", "refs/worktree/", "refs/rewritten/"} {
		if strings.HasPrefix(ref, private) {
			return l.own(dir + ref)
		}
	}
	return dir + ref
}

// readRefs also returns git's warnings, each of a ref that it could not read.
func (g gitDir) readRefs() (refs values, warnings []string, err error) {
	list := &command{args: []string{"for-each-ref", "--format=%(refname) %(objectname) %(symref)"}}
	output, err := g.capture(list)
	if failure, ok := errors.AsType[*gitError](err); ok && strings.HasPrefix(failure.complaint, "not a git repository") {
		err = errors.New("HEAD is malformed")
	}
	if err != nil {
		return nil, nil, err
	}
	refs = values{}
	for _, line := range records(output, "\n") {
		switch fields := strings.Split(line, " "); {
		case len(fields) != 3 || !strings.HasPrefix(line, "refs/"): // packed-refs can name any file
			return nil, nil, fmt.Errorf("git lists the malformed ref %q", line)
		case strings.HasPrefix(line, folderPrefix):
		case fields[2] != "":
			refs[fields[0]] = symbolic + fields[2]
		default:
			refs[fields[0]] = fields[1]
		}
	}
	output, err = g.git("", "symbolic-ref", "--quiet", head)
	if output = symbolic + output; exitedWith(err, 1) {
		output, err = g.git("", "rev-parse", "--verify", head)
	}
	refs[head] = strings.TrimSuffix(output, "\n")
	return refs, records(list.complaint.data.String(), "\n"), err
}

// writeRefs deletes first, so that a ref may take the place of a directory of refs.
func (g gitDir) writeRefs(e edit) error {
	var deletions, updates, links []string
	for _, name := range sortedKeys(e.Refs) {
		switch value := e.Refs[name].New; {
		case value == "":
			deletions = append(deletions, "delete "+name)
		case isID(value):
			updates = append(updates, "update "+name+" "+value)
		default:
			links = append(links, name)
		}
	}
	transact := func(lines []string) (err error) {
		if len(lines) > 0 {
			_, err = g.git(terminated(lines, "\n"), "update-ref", "--no-deref", "-m", "runeward", "--stdin")
		}
		return err
	}
	if err := transact(deletions); err != nil {
		return err
	}
	if err := g.replayLogs(e); err != nil {
		return err
	}
	if err := transact(updates); err != nil {
		return err
	}
	for _, name := range links {
		if _, err := g.git("", "symbolic-ref", name, strings.TrimPrefix(e.Refs[name].New, symbolic)); err != nil {
			return err
		}
	}
	return nil
}

// clashes returns the refs that cannot be made because another is their parent or child.
func clashes(now values, changes moves) (names []string) {
	result := now.with(changes)
	for name := range result {
		for i, c := range name {
			if c != '/' || result[name[:i]] == "" {
				continue
			}
			for _, side := range []string{name, name[:i]} {
				if _, changed := changes[side]; changed {
					names = append(names, side)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// descends reports whether a value is a commit that has the ancestor in its history.
func (g gitDir) descends(value, ancestor string) (bool, error) {
	if !isID(value) || !isID(ancestor) {
		return false, nil
	}
	_, err := g.git("", "merge-base", "--is-ancestor", ancestor, value)
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// mergeBases returns the tips of the history that two values share.
func (g gitDir) mergeBases(a, b string) ([]string, error) {
	if !isID(a) || !isID(b) {
		return nil, nil
	}
	output, err := g.git("", "merge-base", "--all", a, b)
	if exitedWith(err, 1) {
		return nil, nil
	}
	return records(output, "\n"), err
}

// outcome is how a ref that the task moved relates to the folder's.
type outcome uint8

const (
	diverged  outcome = iota // the task's value lacks commits of the folder's, or holds some that it has dropped
	ahead                    // the task's value loses nothing of the folder's
	contained                // the folder has it already
)

func (g gitDir) reconcile(ref string, change move, now string) (outcome, error) {
	switch {
	case now == change.New:
		return contained, nil
	case now == change.Old:
		return ahead, nil
	case !holdsHistory(ref):
		return diverged, nil
	}
	var err error
	descends := func(value, ancestor string) (yes bool) {
		if err == nil {
			yes, err = g.descends(value, ancestor)
		}
		return yes
	}
	result := diverged
	switch {
	case descends(change.New, now):
		var inherited []string
		inherited, err = g.mergeBases(change.Old, change.New)
		if !slices.ContainsFunc(inherited, func(id string) bool { return !descends(now, id) }) {
			result = ahead
		}
	case descends(now, change.New) && (change.Old == "" || descends(change.New, change.Old)):
		result = contained
	}
	return result, err
}
