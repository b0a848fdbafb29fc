package merge

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var rounds = flag.Int("rounds", 200, "random cases for each property")

func gitMergeFile(t *testing.T, dir string, base, task, folder []byte) (merged []byte, clean bool) {
	t.Helper()
	for name, content := range map[string][]byte{"base": base, "task": task, "folder": folder} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	git := exec.Command("git", "merge-file", "-p", "task", "base", "folder")
	git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	merged, err := git.Output()
	// Git exits with the number of conflicts.
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() > 127) {
		t.Fatalf("git merge-file: %v", err)
	}
	return merged, err == nil
}

func TestTextMergesAsGitDoes(t *testing.T) {
	for name, line := range map[string]func(*rand.Rand) string{
		"distinct":   func(r *rand.Rand) string { return fmt.Sprintln(r.Uint64()) },
		"repetitive": func(r *rand.Rand) string { return fmt.Sprintln(r.IntN(3)) },
		"like code": func(r *rand.Rand) string {
			return []string{"\n", "}\r\n", fmt.Sprintln("caf\xe9", r.IntN(20)), fmt.Sprintln(r.Uint64()), fmt.Sprintln(r.Uint64())}[r.IntN(5)]
		},
	} {
		t.Run(name, func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(4, 4)), t.TempDir()
			some := func(most int) (text []string) {
				for range random.IntN(most + 1) {
					text = append(text, line(random))
				}
				return text
			}
			edited := func(text []string) []string {
				for range 1 + random.IntN(3) {
					at, most := random.IntN(len(text)+1), []int{1, 3, 3, 25}[random.IntN(4)]
					text = slices.Concat(text[:at], some(most), text[min(len(text), at+random.IntN(most+1)):])
				}
				return text
			}
			joined := func(text []string) []byte {
				if random.IntN(10) == 0 {
					return []byte(strings.TrimSuffix(strings.Join(text, ""), "\n"))
				}
				return []byte(strings.Join(text, ""))
			}
			cleanMerges := 0
			for range *rounds {
				original := some(120)
				shared := original
				if random.IntN(4) == 0 {
					shared = edited(original)
				}
				base, task, folder := joined(original), joined(edited(shared)), joined(edited(shared))
				got := Files("notes.txt", base, task, folder)
				want, clean := gitMergeFile(t, dir, base, task, folder)
				if clean != (got.Conflicts == nil) || clean && !bytes.Equal(got.Content, want) || clean == HasMarkers(got.Content) {
					t.Errorf("base %q\ntask %q\nfolder %q\ngot %q %q\ngit %q", base, task, folder, got.Conflicts, got.Content, want)
				}
				if clean {
					cleanMerges++
				}
				checkNothingIsLost(t, string(base), string(task), string(folder), string(got.Content))
			}
			if t.Logf("%d of %d merges are clean", cleanMerges, *rounds); cleanMerges == 0 || cleanMerges == *rounds {
				t.Error("the cases are all of one kind")
			}
		})
	}
}

// checkNothingIsLost looks for each new line of either side, apart from its line ending.
func checkNothingIsLost(t *testing.T, base, task, folder, merged string) {
	t.Helper()
	for line := range strings.Lines(task + "\n" + folder) {
		if line = strings.TrimRight(line, "\r\n"); !strings.Contains(base, line) && !strings.Contains(merged, line) {
			t.Fatalf("%q is lost\nbase %q\ntask %q\nfolder %q\nmerged %q", line, base, task, folder, merged)
		}
	}
}
