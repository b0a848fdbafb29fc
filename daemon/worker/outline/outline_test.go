package outline

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// listing prints each span with its first and last line.
func listing(content string, spans []Span, indent string) (text string) {
	line := func(offset int) int { return 1 + strings.Count(content[:offset], "\n") }
	for _, s := range spans {
		text += fmt.Sprintf("%s%s %s %d-%d\n", indent, s.Kind, s.Name, line(s.Start), line(s.End-1))
		text += listing(content, s.Children, indent+"  ")
	}
	return text
}

func TestSymbolsOfFilesAsPeopleSaveThem(t *testing.T) {
	for _, sample := range samples {
		crlf := strings.ReplaceAll(sample.content, "\n", "\r\n")
		for form, content := range map[string]string{
			"plain":            sample.content,
			"CRLF":             crlf,
			"BOM":              "\ufeff" + sample.content,
			"no final newline": strings.TrimSuffix(sample.content, "\n"),
			"all three":        "\ufeff" + strings.TrimSuffix(crlf, "\r\n"),
		} {
			t.Run(sample.path+"/"+form, func(t *testing.T) {
				t.Parallel()
				for _, path := range []string{sample.path, "dir/" + strings.ToUpper(sample.path)} {
					spans, err := Parse(path, []byte(content))
					if err != nil || !Knows(path) {
						t.Fatalf("%s: known %v, error %v", path, Knows(path), err)
					}
					if diff := cmp.Diff(sample.want, listing(content, spans, "")); diff != "" {
						t.Fatal(diff)
					}
					// In the samples, no outermost symbol shares a line.
					for _, s := range spans {
						before := strings.TrimPrefix(content[:s.Start], "\ufeff")
						if before != "" && !strings.HasSuffix(before, "\n") || s.End < len(content) && content[s.End-1] != '\n' {
							t.Errorf("%s is not whole lines: %q", s.Name, content[s.Start:s.End])
						}
					}
				}
			})
		}
	}
}

// staircase repeats a line, each time indented by one more step.
func staircase(line, step string, count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.Repeat(step, i) + line + "\n")
	}
	return text.String()
}

func TestReasons(t *testing.T) {
	const deep = "it is nested too deeply"
	for _, c := range []struct{ path, content, want string }{
		{"a.txt", "text", "its language is not known"},
		{"a.py", "# caf\xe9\n", "it is not UTF-8"},
		{"a.json", "\x00\x01", "it is binary"},
		{"a.md", strings.Repeat("a", MaxSize+1), "it is larger than 1 MiB"},
		{"a.go", "package p\n//line other.go:90\nfunc (\n", "it does not parse (line 3)"},
		{"a.rs", "fn a() {}\n\nfn b() { let = ; }\n", "it does not parse (line 3)"},
		{"a.py", "a = 1\n\ndef b(:\n  pass\n", "it does not parse (line 3)"},
		{"a.js", "let a\n\nlet b = ) 1\n", "it does not parse (line 3)"},
		{"a.json", "{\n\"a\": 1,\n\"b\": secret\n}", "it does not parse (line 3)"},
		{"a.toml", "a = 1\n\nb = = 2\n", "it does not parse (line 3)"},
		{"a.toml", "a = 1\n\nb = [", "it does not parse (line 3)"},
		{"a.yaml", "a: 1\n\nb: c: d\n", "it does not parse (line 3)"},
		{"a.go", "package p\nvar a = " + strings.Repeat("(", 200_000), deep},
		{"a.rs", strings.Repeat("mod a {", 200) + strings.Repeat("}", 200), deep},
		{"a.py", staircase("if 'a':", " ", 600), deep},
		{"a.py", staircase("if 'a':", " \\\n", 600), deep},
		{"a.ts", "a = " + strings.Repeat("{a:", 200) + "1" + strings.Repeat("}", 200), deep},
		{"a.json", strings.Repeat(`["]", /*]*/`, 50_000), deep},
		{"a.toml", "a = " + strings.Repeat("[", 50_000), deep},
		{"a.yaml", strings.Repeat("[", 50_000), deep},
		{"a.yaml", staircase("a:", " ", 200), deep},
	} {
		_, err := Parse(c.path, []byte(c.content))
		if err == nil || err.Error() != c.want {
			t.Errorf("%s %.40q: got %v, want %s", c.path, c.content, err, c.want)
		}
	}
}

// Unbounded, these overflow tree-sitter's stack, or take it gigabytes or minutes.
func TestCostlyInputIsAbandoned(t *testing.T) {
	for _, c := range []struct{ path, content string }{
		{"a.js", strings.Repeat("{a:", 100_000)},
		{"a.ts", strings.Repeat("a<b,", 10_000)},
		{"a.py", "def a():\n 1\n" + strings.Repeat(" #\n", 300_000)},
	} {
		_, err := Parse(c.path, []byte(c.content))
		if !errors.Is(err, errTooHungry) && !errors.Is(err, errTooSlow) && !errors.Is(err, errSyntax) {
			t.Errorf("%s: got %v", c.path, err)
		}
		if _, err := Parse(c.path, []byte("a = 1\n")); err != nil {
			t.Errorf("%s: the next parse fails: %v", c.path, err)
		}
	}
}

func TestLongNamesAreShortenedAndStayUnique(t *testing.T) {
	long := strings.Repeat("é", 1000)
	content := fmt.Sprintf(`{"%[1]s1%[1]s": {"a": 1}, "%[1]s2%[1]s": {"a": 1}}`, long)
	spans, err := Parse("a.json", []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	if err := checkSpans(spans, 0, len(content), map[string]bool{}); err != nil {
		t.Error(err)
	}
	if name := spans[0].Children[0].Name; len(name) > maxNameSize || !strings.HasSuffix(name, "é.a") {
		t.Errorf("got the name %q", name)
	}
}
