package integration

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// savedForms turn plain text into what editors write.
var savedForms = map[string]func(string) string{
	"CRLF":             func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"mixed endings":    func(text string) string { return strings.Replace(text, "\n", "\r\n", 2) },
	"BOM":              func(text string) string { return "\ufeff" + text },
	"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
	"Latin-1":          func(text string) string { return strings.ReplaceAll(text, "é", "\xe9") },
}

func TestTextKeepsItsBytes(t *testing.T) {
	const text = "first = 'é 111'\n\n# café\nbetween = 0\n\nlast = 'é 222'\n"
	names := []string{"a.py", "a.txt"} // by symbol and by line
	d, project := memberProject(t, harness.Options{})
	for form, save := range savedForms {
		t.Run(form, func(t *testing.T) {
			s := project.For(t).In(form)
			wantFiles := func(when, first, last string) {
				t.Helper()
				for _, name := range names {
					wantEqual(t, name+" "+when, s.Read(name), save(strings.NewReplacer("111", first, "222", last).Replace(text)))
				}
			}
			for _, name := range names {
				s.Write(name, save(text))
			}
			s.Inside("sed -i s/222/333/ a.*")
			wantEqual(t, "the patched folder", patchedFolder(t, d, s), copyTree(t, s))
			s.Outside("sed -i s/111/444/ a.*")
			s.Must("commit").WantStdout("merged a.py", "merged a.txt")
			wantFiles("after a merging commit", "444", "333")
			s.Must("undo")
			wantFiles("after undo", "444", "222")

			s.Inside("sed -i s/444/555/ a.*")
			s.Outside("sed -i s/222/666/ a.*")
			s.Must("sync").WantStdout("~ a.py", "~ a.txt")
			s.Must("commit")
			wantFiles("after sync and commit", "555", "666")

			s.Inside("sed -i s/666/777/ a.*")
			s.Outside("sed -i s/666/888/ a.*")
			s.Run("commit").WantCode(1).WantStderr("a.py: ", "a.txt: ")
			s.Must("sync", "--markers")
			s.Run("commit").WantCode(1).WantStderr("not settled")
			wantFiles("after a conflict", "555", "888")
		})
	}
}

// RUNEWARD_TEST_MIB sets the size of the large files, which must be too large to merge.
func TestUnmergeableFilesKeepTheirBytes(t *testing.T) {
	mib, err := strconv.Atoi(cmp.Or(os.Getenv("RUNEWARD_TEST_MIB"), "17"))
	harness.Check(t, err)
	_, project := memberProject(t, harness.Options{})
	for name, c := range map[string]struct {
		fill, reason string
		size         int
	}{
		"binary": {`yes line | tr l '\0' | head -c %d > file.txt`, "binary file", 4096},
		"sparse": {"truncate -s %d file.txt", "too large", mib << 20},
		"dense":  {"yes a line of text | head -c %d > file.txt", "too large", mib << 20},
	} {
		t.Run(name, func(t *testing.T) {
			s, replica := project.For(t).In(name), project.For(t).In(name+"-replica")
			writeAt := func(offset int) string {
				return fmt.Sprintf("printf edit | dd of=file.txt bs=1 seek=%d conv=notrunc status=none", offset)
			}
			wantSame := func(file string) { replica.Outside("cmp file.txt " + file) }
			s.Outside(fmt.Sprintf(c.fill, c.size))
			replica.Outside(fmt.Sprintf(c.fill, c.size))
			s.Inside(writeAt(c.size / 2)).WantStderr("~ file.txt")

			s.Outside("runeward diff > ../changes.patch")
			replica.Outside("git apply ../changes.patch")
			wantSame(copyPath(s, "file.txt"))
			s.Must("commit")
			wantSame(s.Path("file.txt"))
			if name == "sparse" {
				s.Outside(`test "$(stat -c %b file.txt)" -lt 1024`)
			}
			s.Must("undo")
			replica.Outside("git apply --reverse ../changes.patch")
			wantSame(s.Path("file.txt"))

			s.Must("restore")
			s.Outside(writeAt(0))
			replica.Outside(writeAt(0))
			for _, verb := range []string{"commit", "sync"} {
				s.Run(verb).WantCode(1).WantStderr("file.txt: ", c.reason)
			}
			s.Must("sync", "--markers")
			wantSame(s.Path("file.txt"))
			wantSame(copyPath(s, "file.txt.runeward-folder"))
		})
	}
}
