package merge

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

type example struct {
	name, path         string
	base, task, folder string
	want               string
	conflicts          []string
	byLines            bool
}

func (e example) check(t *testing.T) {
	t.Helper()
	got := Files(e.path, []byte(e.base), []byte(e.task), []byte(e.folder))
	if string(got.Content) != e.want || !slices.Equal(got.Conflicts, e.conflicts) || (got.ByLines != "") != e.byLines {
		t.Errorf("got %q, conflicts %q, by lines %q\nwant %q, conflicts %q", got.Content, got.Conflicts, got.ByLines, e.want, e.conflicts)
	}
	if HasMarkers(got.Content) != (e.conflicts != nil) {
		t.Errorf("HasMarkers is wrong about %q", got.Content)
	}
}

// checkAsSaved checks the example as it stands, and as Windows editors save it.
func (e example) checkAsSaved(t *testing.T) {
	t.Run(e.name, e.check)
	for _, text := range []*string{&e.base, &e.task, &e.folder, &e.want} {
		*text = byteOrderMark + strings.ReplaceAll(*text, "\n", "\r\n")
	}
	t.Run(e.name+" with CRLF and a BOM", e.check)
}

func marked(task, folder string) string {
	return "<<<<<<< task\n" + task + "=======\n" + folder + ">>>>>>> folder\n"
}

func TestText(t *testing.T) {
	for _, e := range []example{
		{name: "Latin-1 with no final newline", base: "\xe0\nb\nc", task: "\xe9\nb\nc", folder: "\xe0\nb\n\xfc", want: "\xe9\nb\n\xfc"},
		{name: "the same change", base: "a\nb\nc\nd\n", task: "a\nB\nc\nD\n", folder: "a\nB\nc\nd\n", want: "a\nB\nc\nD\n"},
		{
			name: "adjacent lines", base: "a\nb\nc\nd\n", task: "a\nB\nc\nd\n", folder: "a\nb\nC\nd\n",
			want: "a\n" + marked("B\nc\n", "b\nC\n") + "d\n", conflicts: []string{"lines 2-3"},
		},
		{
			name: "a last line with no newline", base: "a\nb", task: "a\nt", folder: "a\nf",
			want: "a\n" + marked("t\n", "f\n"), conflicts: []string{"line 2"},
		},
		{
			name: "source that does not parse", path: "a.go", base: "package a\nfunc (\n\n1\n", task: "package b\nfunc (\n\n1\n",
			folder: "package a\nfunc (\n\n2\n", want: "package b\nfunc (\n\n2\n", byLines: true,
		},
	} {
		e.checkAsSaved(t)
	}
}

func TestWholeFiles(t *testing.T) {
	large := strings.Repeat("x", MaxSize)
	for name, c := range map[string]struct {
		base, task, folder, want []byte
		conflict                 string
	}{
		"created alike":        {nil, []byte("a"), []byte("a"), []byte("a"), ""},
		"created differently":  {nil, []byte("a\nb\n"), []byte("a\n"), []byte("a\n" + marked("b\n", "")), "created on both sides"},
		"created, once empty":  {nil, []byte{}, []byte("a\n"), []byte(marked("", "a\n")), "created on both sides"},
		"emptied":              {[]byte("a"), []byte{}, []byte("a"), []byte{}, ""},
		"binary, changed once": {[]byte("\x00a"), []byte("\x00b"), []byte("\x00a"), []byte("\x00b"), ""},
		"binary":               {[]byte("\x00a"), []byte("\x00b"), []byte("\x00c"), nil, "binary file"},
		"too large":            {[]byte("a"), []byte(large + "b"), []byte("c"), nil, "file over 16 MiB"},
	} {
		got := Files("f", c.base, c.task, c.folder)
		if string(got.Content) != string(c.want) || (got.Content == nil) != (c.want == nil) || strings.Join(got.Conflicts, "") != c.conflict {
			t.Errorf("%s: got %q, %q", name, got.Content, got.Conflicts)
		}
	}
}

func TestForeignMarkersAreText(t *testing.T) {
	if text := "<<<<<<< HEAD\n=======\n>>>>>>> main\nsee <<<<<<< task\n"; HasMarkers([]byte(text)) {
		t.Errorf("%q has none of our markers", text)
	}
}

func TestManyConflictsAreCounted(t *testing.T) {
	const count = 20_000
	for path, format := range map[string]string{"a.txt": "%d\n%d\n", "a.go": "func f%d() {}\nvar _ = %d\n", "a.toml": "k%d = %d\n"} {
		version := func(value int) []byte {
			text := []byte(map[string]string{"a.go": "package a\n"}[path])
			for i := range count {
				text = fmt.Appendf(text, format, i, value*count+i)
			}
			return text
		}
		got := Files(path, version(1), version(2), version(3))
		if want := fmt.Sprint(count-maxNamedConflicts, " more"); got.ByLines != "" || !slices.Contains(got.Conflicts, want) {
			t.Errorf("%s: conflicts %q, by lines %q; want %q", path, got.Conflicts, got.ByLines, want)
		}
	}
}
