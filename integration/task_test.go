package integration

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// memberProject starts a daemon for a parallel test, and returns an ordinary user in an empty folder.
func memberProject(t *testing.T, options harness.Options) (*harness.Daemon, *harness.Session) {
	t.Helper()
	t.Parallel()
	d := harness.Start(t, options)
	return d, d.As(harness.Member).In("project")
}

// strayByte is how --json writes a byte that is not UTF-8.
var strayByte = regexp.MustCompile(`\\udc([89a-f][0-9a-f])`)

// taskStatus runs `status --json`, and gives the paths of its effects their exact bytes.
func taskStatus(t *testing.T, s *harness.Session, args ...string) (status api.Status) {
	t.Helper()
	printed := s.Must(append([]string{"status", "--json"}, args...)...).Stdout
	// The decoder would replace a lone surrogate, so it travels behind a NUL, which no path holds.
	harness.Check(t, json.Unmarshal([]byte(strayByte.ReplaceAllString(printed, `\u0000$1`)), &status))
	for i, effect := range status.Changes.Effects {
		status.Changes.Effects[i].Path, status.Changes.Effects[i].From = exactPath(t, effect.Path), exactPath(t, effect.From)
	}
	return status
}

func exactPath(t *testing.T, escaped string) string {
	t.Helper()
	parts := strings.Split(escaped, "\x00")
	path := []byte(parts[0])
	for _, part := range parts[1:] {
		value, err := strconv.ParseUint(part[:2], 16, 8)
		harness.Check(t, err)
		path = append(append(path, byte(value)), part[2:]...)
	}
	return string(path)
}

var changeSigns = map[api.Change]string{api.Created: "+ ", api.Modified: "~ ", api.Deleted: "- "}

// effectLines writes effects as "+ path", "~ path", "- path" and "» old → new".
func effectLines(effects []api.Effect) (lines []string) {
	for _, effect := range effects {
		if effect.Change == api.Moved {
			lines = append(lines, "» "+effect.From+" → "+effect.Path)
		} else {
			lines = append(lines, changeSigns[effect.Change]+effect.Path)
		}
	}
	return lines
}

// wantChanges ends the test unless the folder's task has exactly these [effectLines].
func wantChanges(t *testing.T, s *harness.Session, lines ...string) {
	t.Helper()
	wantEqual(t, "the task's changes", effectLines(taskStatus(t, s).Changes.Effects), lines)
}

// listedTasks returns the ids that `tasks` prints.
func listedTasks(s *harness.Session, args ...string) (ids []string) {
	var tasks []api.Task
	s.JSON(&tasks, append([]string{"tasks"}, args...)...)
	for _, task := range tasks {
		ids = append(ids, task.ID)
	}
	return ids
}

// copyPath returns what `path` prints.
func copyPath(s *harness.Session, args ...string) string {
	return strings.TrimSuffix(s.Must(append([]string{"path"}, args...)...).Stdout, "\n")
}

// startWorking returns once a command has written work.txt in the folder's task. It does not end by itself.
func startWorking(s *harness.Session) *harness.Job {
	job := s.Start("exec", "--", "sh", "-ec", "echo work >> work.txt; echo under way; exec sleep 86400")
	job.AwaitOutput("under way")
	return job
}

// commitApproved commits, approving whatever waits, and ends the test unless that succeeds.
func commitApproved(t *testing.T, s *harness.Session, args ...string) harness.Result {
	t.Helper()
	return tryCommitApproved(t, s, args...).WantCode(0)
}

// tryCommitApproved returns the outcome of the approval, or of `commit --json` if that was not held.
func tryCommitApproved(t *testing.T, s *harness.Session, args ...string) harness.Result {
	t.Helper()
	first := s.Run(append([]string{"commit", "--json"}, args...)...)
	if first.Code != 3 {
		return first
	}
	var held api.CommitResult
	harness.Check(t, json.Unmarshal([]byte(first.Stdout), &held))
	return s.Run(append([]string{"commit", "--approve", "--reviewed", held.Digest}, args...)...)
}

// approvedCommit returns the arguments of a commit that approves what `status` shows now.
// No held commit comes first, which a failpoint or a broken disk would meet.
func approvedCommit(t *testing.T, s *harness.Session) []string {
	t.Helper()
	if digest := taskStatus(t, s).Digest; digest != "" {
		return []string{"commit", "--approve", "--reviewed", digest}
	}
	return []string{"commit"}
}
