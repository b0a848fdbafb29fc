package patch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

type file struct {
	Mode    uint32
	Content string
}

type files map[string]file

func (f files) side(path string) *Side {
	found, ok := f[path]
	if !ok {
		return nil
	}
	return &Side{path, found.Mode, int64(len(found.Content)), strings.NewReader(found.Content)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) create(t *testing.T) (dir string) {
	dir = t.TempDir()
	for name, file := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if file.Mode == modeLink {
			must(t, os.Symlink(file.Content, path))
		} else {
			must(t, os.WriteFile(path, []byte(file.Content), fs.FileMode(file.Mode).Perm()))
		}
	}
	return dir
}

func readFiles(t *testing.T, dir string) files {
	found := files{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case err != nil || info.IsDir():
			return err
		case info.Mode().IsRegular():
			content, err := os.ReadFile(path)
			found[name] = file{(&Side{Mode: unix.S_IFREG | uint32(info.Mode().Perm())}).gitMode(), string(content)}
			return err
		default:
			target, err := os.Readlink(path)
			found[name] = file{modeLink, target}
			return err
		}
	}))
	return found
}

func git(t *testing.T, dir string, input []byte, args ...string) string {
	t.Helper()
	command := exec.Command("git", args...)
	command.Dir, command.Stdin = dir, bytes.NewReader(input)
	command.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v: %s\n%.4000s", args, err, output, input)
	}
	return string(output)
}

// checkApplies applies the patch, and then takes it back.
func checkApplies(t *testing.T, patch []byte, before, after files) {
	t.Helper()
	dir := before.create(t)
	git(t, dir, patch, "apply")
	if diff := cmp.Diff(after, readFiles(t, dir)); diff != "" {
		t.Fatalf("applied:\n%.4000s\n%.4000s", diff, patch)
	}
	git(t, dir, patch, "apply", "-R")
	if diff := cmp.Diff(before, readFiles(t, dir)); diff != "" {
		t.Fatalf("reversed:\n%.4000s\n%.4000s", diff, patch)
	}
}

var oddNames = []string{"plain", "two words", " ends ", "tab\t", "new\nline", `"quote"`, `back\slash`, "é", "\xff\x7f", "-x", "a b/b c", "d/é \r"}

func randomLines(random *rand.Rand, most int) string {
	pieces := []string{"\n", "}\n", "func f() {\n", "dos\r\n", "caf\xe9 \n", "\ufeff", "-- x\n", "++ y\n", "@@ -1 +1 @@\n", "\\ No\n", "\r", "end"}
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func randomFile(random *rand.Rand) file {
	mode := []uint32{modeFile, modeExecutable}[random.IntN(2)]
	switch random.IntN(6) {
	case 0:
		return file{modeLink, oddNames[random.IntN(len(oddNames))]}
	case 1:
		return file{mode, ""}
	case 2:
		content := []byte{0}
		for range random.IntN(300) {
			content = append(content, byte(random.Uint32()))
		}
		return file{mode, string(content)}
	}
	return file{mode, randomLines(random, 80)}
}

func TestGitAppliesRandomChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 100 {
		before, after := files{}, files{}
		var patch bytes.Buffer
		for _, name := range oddNames {
			f, newName := randomFile(random), name
			before[name] = f
			switch action := random.IntN(8); {
			case action == 0:
				after[name] = f
				delete(before, name)
			case action == 1:
			case action == 2:
				newName = "moved/" + name + oddNames[random.IntN(len(oddNames))]
				after[newName] = f
			case action == 3 || f.Mode == modeLink:
				after[name] = randomFile(random)
			case action == 4:
				after[name] = file{f.Mode ^ 0o111, f.Content}
			default:
				for range 1 + random.IntN(3) {
					at := random.IntN(len(f.Content) + 1)
					f.Content = f.Content[:at] + randomLines(random, 3) + f.Content[min(len(f.Content), at+random.IntN(20)):]
				}
				after[name] = f
			}
			must(t, Write(&patch, before.side(name), after.side(newName), true))
		}
		checkApplies(t, patch.Bytes(), before, after)
	}
}

func TestOutputIsGits(t *testing.T) {
	var long strings.Builder
	for i := range 40 {
		fmt.Fprintf(&long, "func f%d() {\n\treturn %d\n}\n", i, i)
	}
	edited := strings.NewReplacer("return 5\n", "panic()\n", "return 7\n", "", "return 30\n", "a\nb\n").Replace(long.String())
	before := files{"a b.go": {modeFile, long.String()}, "gone": {modeFile, "x"}, "mode": {modeFile, "x\n"}, "é": {modeLink, "x"}}
	after := files{"a b.go": {modeFile, edited + "end"}, "mode": {modeExecutable, "x\n"}, "é": {modeFile, "x\n"}}
	var got bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(before)) {
		must(t, Write(&got, before.side(name), after.side(name), false))
	}
	dir := before.create(t)
	git(t, dir, nil, "init")
	git(t, dir, nil, "add", ".")
	if diff := cmp.Diff(git(t, dir, nil, "--work-tree", after.create(t), "diff"), got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestWhatHasNoHunks(t *testing.T) {
	for want, pair := range map[string][2]file{
		"": {{modeFile, "x"}, {unix.S_IFREG | 0o600, "x"}},
		"diff --git a/f b/f\nBinary files a/f and b/f differ\n":  {{modeFile, "x"}, {modeFile, "\x00"}},
		"diff --git a/f b/f\nold mode 100644\nnew mode 100755\n": {{modeFile, "\x00"}, {modeExecutable, "\x00"}},
	} {
		var got strings.Builder
		must(t, Write(&got, files{"f": pair[0]}.side("f"), files{"f": pair[1]}.side("f"), false))
		if got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}

func TestVeryLargeTextIsBinary(t *testing.T) {
	before, after := files{"f": {modeFile, "line\n"}}, files{"f": {modeFile, strings.Repeat("line\n", maxTextSize/5+1)}}
	var patch bytes.Buffer
	must(t, Write(&patch, before.side("f"), after.side("f"), true))
	if !bytes.Contains(patch.Bytes(), []byte("\nGIT binary patch\n")) {
		t.Errorf("not a binary patch: %.200s", patch.Bytes())
	}
	checkApplies(t, patch.Bytes(), before, after)
}

func TestSparseFileIsStreamed(t *testing.T) {
	const size = 256 << 20
	sparse, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	must(t, err)
	defer sparse.Close()
	must(t, sparse.Truncate(size))
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	must(t, Write(io.Discard, nil, &Side{"sparse", modeFile, size, sparse}, true))
	runtime.ReadMemStats(&end)
	if allocated := end.TotalAlloc - start.TotalAlloc; allocated > size/32 {
		t.Errorf("allocated %d bytes for a file of %d", allocated, size)
	}
}

func TestFailures(t *testing.T) {
	for want, side := range map[string]*Side{
		"shrank":                 {"f", modeFile, 10, strings.NewReader("short")},
		"neither a regular file": {Path: "f", Mode: unix.S_IFIFO},
	} {
		if err := Write(io.Discard, nil, side, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	reader, writer := io.Pipe()
	must(t, reader.Close())
	if err := Write(writer, nil, files{"f": {modeFile, "x"}}.side("f"), true); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing to a closed pipe: %v", err)
	}
}
