package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// sourceFiles each have two symbols on adjacent lines, so that only a merge by
// symbol can combine an edit of 111, in the first, with one of 222.
var sourceFiles = []struct{ path, content, first string }{
	{"a.go", "package a\n\nfunc one() int { return 111 }\nfunc two() int { return 222 }\n", "function one"},
	{"a.js", "function one() { return 111 }\nfunction two() { return 222 }\n", "function one"},
	{"a.json", "{\n  \"one\": 111,\n  \"two\": 222\n}\n", "key one"},
	{"a.md", "# Top\n## One\n111\n## Two\n222\n", "section Top › One"},
	{"a.py", "class A:\n    def one(self): return 111\n    def two(self): return 222\n", "method A.one"},
	{"a.rs", "fn one() -> u32 { 111 }\nfn two() -> u32 { 222 }\n", "function one"},
	{"a.toml", "[table]\none = 111\ntwo = 222\n", "key table.one"},
	{"a.ts", "type One = 111\ntype Two = 222\n", "type One"},
	{"a.yaml", "top:\n  one: 111\n  two: 222\n", "key top.one"},
}

func writeSourceFiles(s *harness.Session) {
	for _, file := range sourceFiles {
		s.Write(file.path, file.content)
	}
}

func symbolLines(symbols []api.Symbol) (lines []string) {
	for _, symbol := range symbols {
		lines = append(lines, changeSigns[symbol.Change]+symbol.Kind+" "+symbol.Name)
	}
	return lines
}

func TestReviewNamesSymbols(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	writeSourceFiles(s)
	report, status := s.Inside("sed -i s/111/333/ a.*").Stderr, s.Must("status").Stdout
	outline := taskStatus(t, s).Outline
	wantEqual(t, "the outlined files", len(outline), len(sourceFiles))
	for i, file := range sourceFiles {
		wantEqual(t, "the outlined file", outline[i].Path, file.path)
		wantEqual(t, "the symbols of "+file.path, symbolLines(outline[i].Symbols), []string{"~ " + file.first})
		for _, printed := range []string{report, status} {
			if want := "~ " + file.path + " ~ " + file.first; !strings.Contains(strings.Join(strings.Fields(printed), " "), want) {
				t.Errorf("want %q in:\n%s", want, printed)
			}
		}
	}

	s.Inside("sed -i s/two/three/ a.go")
	wantEqual(t, "the symbols after a second edit", symbolLines(taskStatus(t, s).Outline[0].Symbols),
		[]string{"~ function one", "- function two", "+ function three"})
}

func TestStatusShowsOverlapBetweenTasks(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	writeSourceFiles(s)
	first, second, elsewhere := s.NewTask(), s.NewTask(), s.In("../elsewhere")
	writeSourceFiles(elsewhere)
	elsewhere.Inside("sed -i s/111/555/ a.*")
	s.Must("exec", first, "--", "sed", "-i", "s/111/333/", "a.go", "a.py", "a.rs")
	s.Must("exec", second, "--", "sh", "-c", "sed -i s/111/444/ a.go a.js; sed -i s/222/444/ a.py")

	for task, other := range map[string]string{first: second, second: first} {
		wantEqual(t, "the overlap", taskStatus(t, s, task).Overlap, []api.Overlap{
			{Task: other, Path: "a.go", Symbols: []api.Symbol{{Change: api.Modified, Kind: "function", Name: "one"}}},
			{Task: other, Path: "a.py"},
		})
	}
	s.Must("status", first).WantStdout("overlap: task " + second + " also changed a.go (function one)")
	s.Must("rollback", second)
	wantEqual(t, "the overlap after a rollback", taskStatus(t, s, first).Overlap, nil)
}

func TestApprovalCoversOnlyWhatWasReviewed(t *testing.T) {
	_, project := memberProject(t, harness.Options{})
	for i, later := range []string{
		"touch -r go.mod /tmp/time; echo module b > go.mod; touch -r /tmp/time go.mod",
		"chmod 600 go.mod",
		"ln -sf other link",
		"mv notes.txt moved.txt",
		"echo more >> notes.txt",
		"rm old.txt",
		"mkdir empty",
	} {
		s := project.In(fmt.Sprint(i))
		s.Write("old.txt", "old\n")
		original := folderTree(t, s)
		s.Inside("echo module a > go.mod; echo notes > notes.txt; ln -s target link")
		reviewed := approvedCommit(t, s)
		s.Inside(later)
		s.Run(reviewed...).WantCode(3).WantStderr("not those that were reviewed")
		wantEqual(t, "the folder after "+later, folderTree(t, s), original)

		inside := copyTree(t, s)
		s.Must(approvedCommit(t, s)...)
		wantEqual(t, "the folder after a new review", folderTree(t, s), inside)
	}
}

func TestApprovalOfAPartIsNotOneOfTheWhole(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Inside("echo module a > go.mod; echo {} > package.json")
	var held api.CommitResult
	harness.Check(t, json.Unmarshal([]byte(s.Run("commit", "--json", "--", "go.mod").WantCode(3).Stdout), &held))
	s.Run("commit", "--approve", "--reviewed", held.Digest).WantCode(3)
	s.Must("commit", "--approve", "--reviewed", held.Digest, "--", "go.mod")
	wantEqual(t, "the folder", s.Outside("ls").Stdout, "go.mod\n")
	wantChanges(t, s, "+ package.json")
}

func TestPathsNarrowDiffAndCommit(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("src/a.txt", "old\n")
	s.Write("src.txt", "old\n")
	s.Write("gone.txt", "gone\n")
	s.Inside("mkdir -p new/deep; echo new | tee src/a.txt src.txt new/deep/b.txt new/c.txt; rm gone.txt")
	inside := copyTree(t, s)

	s.Must("diff", "--", "src").WantStdout("+++ b/src/a.txt").WantNo("src.txt", "gone.txt")
	s.Run("commit", "--", "src", "absent").WantCode(1).WantStderr("absent", "hint: ")
	s.Run("commit", "--", "../outside").WantCode(1).WantStderr("not in the task's folder")
	s.In("src").Must("commit", "--", ".", "../new/deep/b.txt")
	wantEqual(t, "the folder", s.Outside("grep -r . | LC_ALL=C sort").Stdout, "gone.txt:gone\nnew/deep/b.txt:new\nsrc.txt:old\nsrc/a.txt:new\n")
	wantChanges(t, s, "- gone.txt", "+ new/c.txt", "~ src.txt")
	s.Must("commit")
	wantEqual(t, "the folder after the rest", folderTree(t, s), inside)
}
