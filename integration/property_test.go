package integration

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// RUNEWARD_TEST_SEED picks other operations.
func TestStatusAndCommitFollowRandomChanges(t *testing.T) {
	const tasks, rounds, operations = 3, 8, 25
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("RUNEWARD_TEST_SEED"), "1"), 10, 64)
	harness.Check(t, err)
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, project *harness.Session) {
		t.Logf("RUNEWARD_TEST_SEED=%d", seed)
		random := rand.New(rand.NewPCG(seed, uint64(project.User.UID)))
		shuffle := func(count int) string { return fmt.Sprintf("shuffle-files %d %d", random.Uint64(), count) }
		untried := maps.Clone(shuffleOperations)
		for task := range tasks {
			s := project.In(strconv.Itoa(task))
			s.Outside(shuffle(60))
			for round := range rounds {
				t.Logf("task %d, round %d", task, round)
				before := folderTree(t, s)
				for name := range strings.Lines(s.Inside(shuffle(operations)).Stdout) {
					delete(untried, strings.TrimSpace(name))
				}
				inside := copyTree(t, s)
				wantStatusBetween(t, s, before, inside)

				switch round % 4 {
				case 1:
					continue // the next round adds to these changes
				case 2:
					s.Must("rollback")
					wantEqual(t, "the copy after rollback", copyTree(t, s), before)
					s.Must("restore")
					wantEqual(t, "the copy after restore", copyTree(t, s), inside)
				}
				s.Must("commit")
				wantEqual(t, "the folder after commit", folderTree(t, s), inside)
				wantEqual(t, "the copy after commit", copyTree(t, s), inside)
				wantChanges(t, s)
				if round%4 == 3 {
					s.Outside(shuffle(5))
					wantEqual(t, "the copy after it caught up", copyTree(t, s), folderTree(t, s))
				}
			}
		}
		wantEqual(t, "operations that never worked inside", slices.Sorted(maps.Keys(untried)), nil)
	})
}

func wantStatusBetween(t *testing.T, s *harness.Session, folder, inside fileTree) {
	t.Helper()
	wantEqual(t, "the folder before commit", folderTree(t, s), folder)
	status, want := taskStatus(t, s), folder.effectsUntil(inside)
	wantEqual(t, "the status", status.Changes.Effects, want)
	wantEqual(t, "the count of changes", status.Changes.Total(), len(want))
	wantEqual(t, "the paths changed on both sides", status.Drift.Both, nil)
}
