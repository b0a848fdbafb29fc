package render

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func TestGitLines(t *testing.T) {
	a, b := strings.Repeat("a", 40), strings.Repeat("b", 64)
	expect(t, `git: old/.git cannot be read or committed: HEAD is missing
git: HEAD main → x
git: main aaaaaaa → bbbbbbb · fast-forward · 2 commits
git: x created at bbbbbbb · 1 commit
git: lib: main bbbbbbb → aaaaaaa · history rewritten
git: refs/tags/v1 deleted · was aaaaaaa
git: refs/heads/refs/tags/v2 created at aaaaaaa
git: 3 new object files · index changed
git: a\n · unmerged
git: … and 4 more refs and staged paths
git: config core.pager = \x1b[2J, less
git: lib: config user.name unset
git: hook .git/hooks/pre-commit created
git: new/.git/ created
`, func(p *Printer) {
		p.repository(&api.Repository{
			Objects: 3, Index: true, Omitted: 4,
			Broken: []api.Mismatch{{Path: "old/.git", Reason: "HEAD is missing"}},
			Moves: []api.RefMove{
				{Ref: "HEAD", Old: "refs/heads/main", New: "refs/heads/x"},
				{Ref: "refs/heads/main", Old: a, New: b, FastForward: true, Commits: 2},
				{Ref: "refs/heads/x", New: b, Commits: 1},
				{In: "lib", Ref: "refs/heads/main", Old: b, New: a, Rewritten: true},
				{Ref: "refs/tags/v1", Old: a},
				{Ref: "refs/heads/refs/tags/v2", New: a},
			},
			Staged: []api.Mismatch{{Path: "a\n", Reason: "unmerged"}},
			Config: []api.ConfigKey{{Key: "core.pager", Values: []string{"\x1b[2J", "less"}}, {In: "lib", Key: "user.name"}},
			Hooks:  []api.Effect{{Path: ".git/hooks/pre-commit", Change: api.Created, Kind: api.File}},
			Other:  []api.Effect{{Path: "new/.git", Change: api.Created, Kind: api.Dir}},
		})
	})
}
