package integration

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func TestUserSavesWhileTheTaskEdits(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, project *harness.Session) {
		for saved, committed := range map[string]string{"1 2 user": "task\n2\nuser\n", "user 2 3": ""} {
			s := project.In(saved)
			s.Write("a.txt", "1\n2\n3\n")
			command := s.Command("runeward", "exec", "--", "sh", "-ec", "echo under way; read -r _; ls; cat a.txt; sed -i 1s/.*/task/ a.txt")
			input, err := command.StdinPipe()
			harness.Check(t, err)
			job := s.Spawn(command)
			job.AwaitOutput("under way")
			s.Outside(`printf '%s\n' ` + saved + ` > a.tmp; mv a.tmp a.txt; echo mine > b.txt`)
			edited := folderTree(t, s)
			_, err = input.Write([]byte("\n"))
			harness.Check(t, err)
			wantEqual(t, "the task's view", job.Wait().WantCode(0).Stdout, "under way\na.txt\n1\n2\n3\n")

			if committed == "" {
				s.Run("commit").WantCode(1).WantStderr("a.txt: line 1", "nothing was committed", "sync --markers")
				wantChanges(t, s, "~ a.txt")
			} else {
				s.Must("commit").WantStdout("merged a.txt")
				edited["a.txt"] = treeEntry{Kind: api.File, Mode: 0o644, Content: committed}
				wantEqual(t, "the copy", copyTree(t, s), edited)
			}
			wantEqual(t, "the folder", folderTree(t, s), edited)
		}
	})
}

func TestEditsToDifferentSymbolsCombine(t *testing.T) {
	_, project := memberProject(t, harness.Options{})
	for _, verb := range []string{"commit", "sync"} {
		s := project.In(verb)
		writeSourceFiles(s)
		s.Inside("sed -i s/111/333/ a.*")
		s.Outside("sed -i s/222/444/ a.*")
		s.Must(verb).WantNo("by lines")
		s.Must("commit")
		for _, file := range sourceFiles {
			wantEqual(t, file.path+" after "+verb, s.Read(file.path), strings.NewReplacer("111", "333", "222", "444").Replace(file.content))
		}
	}
}

func TestEditsToOneSymbolConflictOnDistantLines(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("a.go", "package a\n\nfunc one() {\n\tfirst()\n"+strings.Repeat("\tbetween()\n", 10)+"\tlast()\n}\n")
	s.Inside("sed -i s/first/task/ a.go; echo new > other.txt")
	s.Outside("sed -i s/last/user/ a.go; echo new > mine.txt")
	folder, inside := folderTree(t, s), copyTree(t, s)
	for _, verb := range []string{"commit", "sync"} {
		s.Run(verb).WantCode(1).WantStderr("a.go: function one", "hint: ")
		wantEqual(t, "the folder after "+verb, folderTree(t, s), folder)
		wantEqual(t, "the copy after "+verb, copyTree(t, s), inside)
	}
}

func TestUnparsableFileMergesByLines(t *testing.T) {
	_, project := memberProject(t, harness.Options{})
	for _, verb := range []string{"commit", "sync"} {
		s := project.In(verb)
		s.Write("a.go", "package a\n\nvar one = 1\n\nvar two = 2\n")
		s.Inside("sed -i 's/= 1/= = 1/' a.go").WantStderr("no outline: it does not parse (line 3)")
		s.Outside("sed -i s/2/3/ a.go")
		s.Must(verb).WantStdout("a.go (by lines: ", "does not parse (line 3)")
		s.Must("commit")
		wantEqual(t, "the file after "+verb, s.Read("a.go"), "package a\n\nvar one = = 1\n\nvar two = 3\n")
	}
}

func TestModeAndContentMerge(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Outside("echo old | tee a.txt b.txt")
	s.Inside("chmod 600 a.txt; echo task > b.txt")
	s.Outside("echo user > a.txt; chmod 640 b.txt")
	s.Must("commit")
	wantEqual(t, "the files", s.Outside("stat -c %a *; cat *").Stdout, "600\n640\nuser\ntask\n")
}

func TestChangesThatCannotCombine(t *testing.T) {
	_, project := memberProject(t, harness.Options{})
	for name, c := range map[string]struct{ task, user, path string }{
		"edit against deletion":   {"echo task > dir/a.txt", "rm dir/a.txt", "dir/a.txt"},
		"deletion against edit":   {"rm dir/a.txt", "echo user > dir/a.txt", "dir/a.txt"},
		"move against edit":       {"mv dir/a.txt b.txt", "echo user > dir/a.txt", "dir/a.txt"},
		"two creations":           {"echo task > b.txt", "echo user > b.txt", "b.txt"},
		"file against directory":  {"echo task > b.txt", "mkdir b.txt", "b.txt"},
		"two modes":               {"chmod 600 dir/a.txt", "chmod 640 dir/a.txt", "dir/a.txt"},
		"a directory that gained": {"rm -r dir", "echo user > dir/b.txt", "dir"},
		"a directory that went":   {"echo task > dir/a.txt", "rm -r dir", "dir"},
	} {
		t.Run(name, func(t *testing.T) {
			s := project.For(t).In(name)
			s.Write("dir/a.txt", "old\n")
			s.Inside(c.task + "; echo task > harmless.txt")
			s.Outside(c.user + "; echo user > mine.txt")
			folder, inside := folderTree(t, s), copyTree(t, s)
			s.Run("commit").WantCode(1).WantStderr(c.path, "nothing was committed")
			s.Run("sync").WantCode(1).WantStderr(c.path, "nothing was synced")
			wantEqual(t, "the copy", copyTree(t, s), inside)

			// The conflict outlives the new base that a commit of the rest brings.
			s.Must("commit", "--", "harmless.txt")
			s.Run("commit").WantCode(1).WantStderr(c.path, "nothing was committed")
			folder["harmless.txt"] = inside["harmless.txt"]
			wantEqual(t, "the folder", folderTree(t, s), folder)
		})
	}
}
