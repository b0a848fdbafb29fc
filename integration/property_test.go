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

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// seededRandom gives each stream its own numbers. RUNEWARD_TEST_SEED picks others.
func seededRandom(t *testing.T, stream uint32) *rand.Rand {
	t.Helper()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("RUNEWARD_TEST_SEED"), "1"), 10, 64)
	harness.Check(t, err)
	t.Logf("RUNEWARD_TEST_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, uint64(stream)))
}

// shuffleScript makes count random changes.
func shuffleScript(random *rand.Rand, count int) string {
	return fmt.Sprintf("shuffle-files %d %d", random.Uint64(), count)
}

func TestStatusAndCommitFollowRandomChanges(t *testing.T) {
	const tasks, rounds, operations = 3, 8, 25
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, project *harness.Session) {
		random := seededRandom(t, project.User.UID)
		untried := maps.Clone(shuffleOperations)
		for task := range tasks {
			s := project.In(strconv.Itoa(task))
			s.Outside(shuffleScript(random, 60))
			for round := range rounds {
				t.Logf("task %d, round %d", task, round)
				before := folderTree(t, s)
				for name := range strings.Lines(s.Inside(shuffleScript(random, operations)).Stdout) {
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
				commitApproved(t, s)
				wantEqual(t, "the folder after commit", folderTree(t, s), inside)
				wantEqual(t, "the copy after commit", copyTree(t, s), inside)
				wantChanges(t, s)
				if round%4 == 3 {
					s.Outside(shuffleScript(random, 5))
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
	status := taskStatus(t, s)
	wantEqual(t, "the status", folder.unfoldMoves(t, inside, status.Changes.Effects), folder.effectsUntil(inside))
	wantEqual(t, "the count of changes", status.Changes.Total(), len(status.Changes.Effects))
	wantEqual(t, "the paths changed on both sides", status.Drift.Both, nil)
}

func TestUndoTakesBackRandomCommits(t *testing.T) {
	const commits, operations = 5, 25
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		random := seededRandom(t, s.User.UID)
		s.Outside(shuffleScript(random, 60))
		history := []fileTree{folderTree(t, s)}
		undo := func() {
			history = history[:len(history)-1]
			s.Must("undo").WantStdout("undid checkpoint")
			wantEqual(t, "the folder after undo", folderTree(t, s), history[len(history)-1])
			wantEqual(t, "the copy after undo", copyTree(t, s), history[len(history)-1])
			wantChanges(t, s)
		}
		for range commits {
			s.Inside(shuffleScript(random, operations))
			inside := copyTree(t, s)
			commit := func() {
				commitApproved(t, s)
				wantEqual(t, "the folder after commit", folderTree(t, s), inside)
				history = append(history, inside)
			}
			commit()
			if random.IntN(2) == 0 {
				undo()
				s.Must("restore")
				wantStatusBetween(t, s, history[len(history)-1], inside)
				commit()
			}
		}
		for range commits {
			undo()
		}
		s.Must("undo").WantStdout("nothing to undo")
	})
}

func TestDiffOfRandomChangesApplies(t *testing.T) {
	const rounds, operations = 12, 20
	d, project := memberProject(t, harness.Options{})
	random := seededRandom(t, 0)
	for round := range rounds {
		t.Logf("round %d", round)
		s := project.In(strconv.Itoa(round))
		s.Outside(shuffleScript(random, 40))
		s.Inside(shuffleScript(random, operations))
		wantEqual(t, "the patched folder", patchedFolder(t, d, s).asGitSeesIt(), copyTree(t, s).asGitSeesIt())
	}
}

// patchedFolder gives the task's diff to `git apply` in a replica of the folder.
func patchedFolder(t *testing.T, d *harness.Daemon, s *harness.Session) fileTree {
	t.Helper()
	// Root's, since a directory may be read-only. Git would not have checked out an empty one.
	replica := d.As(harness.Root).For(t).In("replicas" + s.Dir)
	replica.Write("../changes.patch", s.Must("diff").Stdout)
	replica.Outside("cp -a '" + s.Dir + "/.' .; find . -mindepth 1 -type d -empty -delete; git apply ../changes.patch")
	return folderTree(t, replica)
}

// asGitSeesIt leaves out directories, and all of a mode but the owner's right to execute.
func (before fileTree) asGitSeesIt() fileTree {
	seen := fileTree{}
	for path, entry := range before {
		if entry.Mode &= 0o100; entry.Kind != api.Dir {
			seen[path] = entry
		}
	}
	return seen
}
