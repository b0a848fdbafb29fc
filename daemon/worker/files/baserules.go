package files

import (
	"io"
	"strings"

	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const maxRulesSize = 8 << 20

// rulesOfBase stands in for the rules of a folder that is gone, so that status
// stays readable. Nothing can be committed then, so it can do without the
// index, and without one file's exceptions to another's rules.
func rulesOfBase(base *tree.Node) ignoreRule {
	known := map[string]*git.Patterns{}
	return func(path string, isDir bool) (bool, error) {
		for dir, rest, more := tree.Top, path, true; more; {
			rules, ok := known[dir]
			if !ok {
				lines, err := readLines(base, tree.Join(dir, ".git/info/exclude"), tree.Join(dir, ".gitignore"))
				if err != nil {
					return false, err
				}
				rules = git.NewPatterns(lines)
				known[dir] = rules
			}
			if rules.Match(rest, isDir) {
				return true, nil
			}
			var name string
			name, rest, more = strings.Cut(rest, "/")
			dir = tree.Join(dir, name)
		}
		return false, nil
	}
}

func readLines(top *tree.Node, paths ...string) (lines []string, err error) {
	for _, path := range paths {
		node, err := top.Find(path)
		if err != nil {
			return nil, err
		}
		if !node.IsFile() {
			continue
		}
		file, err := node.Open()
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(io.LimitReader(file, maxRulesSize))
		_ = file.Close()
		if err != nil {
			return nil, err
		}
		lines = append(lines, strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n")...)
	}
	return lines, nil
}
