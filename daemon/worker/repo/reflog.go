package repo

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// maxReplayed bounds the entries that a reftable's log gets, at one process each.
const maxReplayed = 100

// logEntry matches a line of a reflog: two ids, name, address, time and message.
var logEntry = regexp.MustCompile(`^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) ([^<>\x00]*) <([^<>\x00]*)> (\d+ [-+]\d{4})(?:\t([^\x00]*))?$`)

// logEdit replaces the last lines of a reflog. Mostly it only adds some.
type logEdit struct{ Old, New []string }

func logEditBetween(before, after []string) logEdit {
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	return logEdit{slices.Clone(before), slices.Clone(after)}
}

func (e logEdit) applyTo(lines []string) []string {
	if kept := len(lines) - len(e.Old); kept >= 0 && slices.Equal(lines[kept:], e.Old) {
		return slices.Concat(lines[:kept], without(e.New, lines[:kept]))
	}
	lines = without(lines, without(e.Old, e.New))
	return slices.Concat(lines, without(e.New, lines))
}

// without overlooks an entry's old id, which git rewrites when it drops the one before.
func without(lines, others []string) (rest []string) {
	identity := func(line string) string { return line[strings.IndexByte(line, ' ')+1:] }
	unwanted := map[string]int{}
	for _, line := range others {
		unwanted[identity(line)]++
	}
	for _, line := range lines {
		if unwanted[identity(line)]--; unwanted[identity(line)] < 0 {
			rest = append(rest, line)
		}
	}
	return rest
}

// idsInLog returns the objects that well-formed lines name.
func idsInLog(lines ...string) (ids []string) {
	for _, line := range lines {
		ids = append(ids, slices.DeleteFunc(strings.SplitN(line, " ", 3)[:2], func(id string) bool { return !isID(id) })...)
	}
	return ids
}

// addLogs adds the logs of refs to a snapshot of that tree.
func (g gitDir) addLogs(top *tree.Node, refs []string) error {
	common, err := top.Find(g.Common)
	if err != nil {
		return err
	}
	var files []string
	for _, ref := range refs {
		// A directory there holds the logs of refs that this one replaces.
		if node, err := common.Find(g.ofRef("logs/", ref)); err != nil {
			return err
		} else if node != nil {
			files = append(files, g.ofRef("logs/", ref))
		}
	}
	slices.Sort(files)
	nested := func(file string) bool {
		return slices.ContainsFunc(parentsOf(file), func(dir string) bool { _, found := slices.BinarySearch(files, dir); return found })
	}
	return mirror(common, g.aside, slices.DeleteFunc(slices.Compact(slices.Clone(files)), nested)...)
}

// parentsOf lists the directories above a path, nearest first.
func parentsOf(path string) (dirs []string) {
	for end := strings.LastIndexByte(path, '/'); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		dirs = append(dirs, path[:end])
	}
	return dirs
}

// readLog returns a ref's entries, oldest first.
func (g gitDir) readLog(ref string) ([]string, error) {
	if !g.reftable() {
		text, err := readScratch(g.aside(g.ofRef("logs/", ref)))
		return records(text, "\n"), err
	}
	if _, err := g.git("", "reflog", "exists", ref); ref == head || exitedWith(err, 1) {
		return nil, nil // git writes a reftable's HEAD log by itself
	}
	output, err := g.git("", "log", "--walk-reflogs", "--date=raw", "--format=%H %H %gn <%ge> %gD%x09%gs", ref, "--")
	lines := records(output, "\n")
	for i, line := range lines {
		lines[i] = strings.Replace(strings.Replace(line, "> "+ref+"@{", "> ", 1), "}\t", "\t", 1)
	}
	slices.Reverse(lines)
	return lines, err
}

// writeLogs returns what it did, which for a deleted ref is to delete its log.
func (g gitDir) writeLogs(e edit) (map[string]logEdit, error) {
	done, results := map[string]logEdit{}, map[string][]string{}
	for _, ref := range e.loggedRefs() {
		before, err := g.readLog(ref)
		if err != nil {
			return nil, err
		}
		after := e.Logs[ref].applyTo(before)
		if change, moved := e.Refs[ref]; moved && change.New == "" {
			after = nil
		}
		if !slices.Equal(before, after) {
			done[ref], results[ref] = logEditBetween(before, after), after
		}
	}
	if g.reftable() {
		return done, nil
	}
	var err error
	for ref, lines := range results {
		if len(lines) == 0 {
			err = errors.Join(err, os.Remove(g.aside(g.ofRef("logs/", ref))))
		}
	}
	for ref, lines := range results {
		if len(lines) > 0 {
			err = errors.Join(err, replaceFile(g.aside(g.ofRef("logs/", ref)), terminated(lines, "\n")))
		}
	}
	return done, err
}

func (e edit) loggedRefs() []string {
	refs := slices.Concat(sortedKeys(e.Refs), sortedKeys(e.Logs))
	slices.Sort(refs)
	return slices.Compact(refs)
}

// replayLogs moves refs through their new entries, the only way to write a reftable's log.
func (g gitDir) replayLogs(e edit) error {
	if !g.reftable() {
		return nil
	}
	for ref, log := range e.Logs {
		if !isID(e.Refs[ref].New) {
			continue
		}
		lines := log.New[max(len(log.New)-maxReplayed, 0):]
		if ref == stash { // its log is the list of stashes, so it must be exact
			before, err := g.readLog(ref)
			if err == nil {
				_, err = g.git("", "update-ref", "-d", ref)
			}
			if lines = log.applyTo(before); err != nil {
				return err
			}
		}
		for _, line := range lines {
			entry := logEntry.FindStringSubmatch(line)
			if entry == nil {
				continue
			}
			args := []string{"update-ref", "--no-deref", "--create-reflog", ref, entry[2]}
			if entry[6] != "" {
				args = append(args, "-m", entry[6])
			}
			env := []string{"GIT_COMMITTER_NAME=" + entry[3], "GIT_COMMITTER_EMAIL=" + entry[4], "GIT_COMMITTER_DATE=@" + entry[5]}
			if err := g.run(&command{args: args, env: env}); err != nil {
				return err
			}
		}
	}
	return nil
}
