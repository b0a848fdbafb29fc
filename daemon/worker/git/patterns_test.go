package git

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// Git versions differ on whether the stars of "a**/b" cross directories. The manual says that they do not.
var versionDependent = regexp.MustCompile(`^[^*?\[\\]*[^*?\[\\/]\*\*`)

func randomRule(random *rand.Rand) string {
	rule := pick(random, "", "", "", "!", "/", "!/", "**/")
	for range 1 + random.IntN(4) {
		if random.IntN(3) > 0 {
			rule += pick(random, "a", "b", "*", "*", "?", "/", "/", "**", "/**", "**/", ".c")
			continue
		}
		rule += pick(random, "[ab]", "[!a]", "[^b]", "[a-c]", "[c-a]", "[]a]", "[a-]", "[--b]", `[\]-b]`, `[Z-\b]`, "[a/]", "[", "]", "[!]", "[a-b-c]",
			"[[:alpha:]]", "[[:digit:]-a]", "[[:punct:][:space:]]", "[[:nope:]]", "[[:a]", "[[:]", "[[::]]", `\`, `\*`, `\/`, `\ `, " ", "#", `\#`, "!", "é", "\t", "-")
	}
	if rule += pick(random, "", "", "", "/", " ", "\r"); versionDependent.MatchString(strings.TrimPrefix(rule, "!")) {
		return randomRule(random)
	}
	return rule
}

func randomPath(random *rand.Rand) string {
	var names []string
	for range 1 + random.IntN(4) {
		names = append(names, pick(random, "a", "a", "a", "b", "b", "ab", "ba", "a.c", "c", "A", "1", "a ", " ", "*", "]", "[", "-", "#", "!a", "é", `\`, "a\t"))
	}
	return strings.Join(names, "/")
}

func TestPatternsMatchAsGitDoes(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), realTempDir(t)
	runGit(t, dir, "init")
	rules, paths := map[string][]string{}, []string{}
	for i := range 1500 {
		top := fmt.Sprint("case", i)
		for range 1 + random.IntN(3) {
			rules[top] = append(rules[top], randomRule(random))
		}
		write(t, dir, top+"/.gitignore", strings.Join(rules[top], "\n"))
		for range 60 {
			paths = append(paths, top+"/"+randomPath(random))
		}
	}
	check := gitCommand(dir, "check-ignore", "--no-index", "--stdin", "-z")
	check.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
	output, err := check.Output()
	must(t, err)
	ignored := map[string]bool{}
	for path := range strings.SplitSeq(string(output), "\x00") {
		ignored[path] = true
	}
	if len(ignored) < len(paths)/50 {
		t.Fatalf("only %d of %d paths are ignored, which proves little", len(ignored), len(paths))
	}
	for _, path := range paths {
		top, below, _ := strings.Cut(path, "/")
		if got := NewPatterns(rules[top]).Match(below, false); got != ignored[path] {
			t.Fatalf("rules %q, path %q: got %v", rules[top], below, got)
		}
	}
}

func TestPatternsWithManyStarsFinish(t *testing.T) {
	patterns := NewPatterns([]string{strings.Repeat("*a", 100) + "b*", strings.Repeat("**/a/", 100) + "b"})
	for _, path := range []string{strings.Repeat("a", 255), strings.Repeat("a/", 300) + "a"} {
		if patterns.Match(path, false) || !patterns.Match(path+"b", false) && !patterns.Match(path+"/b", false) {
			t.Errorf("wrong answer for %.20s…", path)
		}
	}
}
