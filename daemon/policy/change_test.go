package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

func changesUnder(t testing.TB, builtin string, layers ...Layer) *Changes {
	t.Helper()
	parsed, err := charter.Builtin(builtin)
	if err != nil {
		t.Fatal(err)
	}
	return NewChanges(parsed, layers...)
}

func edit(path string) api.Fact {
	return api.Fact{Kind: api.FactModify, Change: api.Modified, Entry: api.File, Path: path}
}

func ref(name string, change api.Change, forward bool) api.Fact {
	return api.Fact{Kind: api.FactRef, Path: ".git/" + name, Ref: name, Change: change, FastForward: forward}
}

func deletions(count int, like api.Fact) (facts []api.Fact) {
	for i := range count {
		fact := like
		fact.Kind, fact.Change, fact.Path = api.FactDelete, api.Deleted, fmt.Sprint(like.Path, i)
		facts = append(facts, fact)
	}
	return facts
}

// outcome is the verdict, and the rules of the first judgement.
func outcome(ruling api.Ruling) string {
	if len(ruling.Judgements) == 0 {
		return string(ruling.Verdict)
	}
	return string(ruling.Verdict) + " " + strings.Join(ruling.Judgements[0].Rules, " ")
}

func wantOutcomes(t *testing.T, changes *Changes, rules []api.Rule, want map[api.Fact]string) {
	t.Helper()
	for fact, want := range want {
		ruling := changes.Judge(api.Facts{List: []api.Fact{fact}, Repository: true}, NewRemembered("/p/app", rules))
		if got := outcome(ruling); got != want {
			t.Errorf("%+v: got %q, want %q", fact, got, want)
		}
	}
}

func TestBalanced(t *testing.T) {
	wantOutcomes(t, changesUnder(t, charter.Balanced), nil, map[api.Fact]string{
		edit("src/main.go"):                "allow",
		edit(".gitignore"):                 "allow",
		edit("data.bin"):                   "allow",
		edit("caf\xe9/package.json.bak"):   "allow",
		edit("wrapper/gradle/x"):           "allow",
		edit("web/PACKAGE.json"):           "ask manifests-and-lockfiles",
		edit("\u017fetup.py"):              "ask manifests-and-lockfiles",
		edit("requirements-dev.txt"):       "ask project-files",
		edit("a/.GitHub/workflows/ci.yml"): "ask automation",
		edit("a/gradle/wrapper/w.jar"):     "ask automation",
		edit(".gitlab-ci.yml"):             "ask automation",
		edit(".vscode/package.json"):       "ask manifests-and-lockfiles automation",
		edit(".hg/hgrc"):                   "ask other-vcs",
		edit("vendor/.GIT/config"):         "ask nested-repository",

		{Kind: api.FactDelete, Path: "link", Entry: api.Symlink}:                 "ask links",
		{Kind: api.FactCreate, Path: "x", Entry: api.File, GainsExecute: true}:   "ask permissions",
		{Kind: api.FactCreate, Path: "d", Entry: api.Dir, GainsExecute: true}:    "allow",
		{Kind: api.FactModify, Path: "d", Entry: api.Dir, GainsWorldWrite: true}: "ask permissions",

		ref("refs/heads/a/b", api.Created, false):   "allow",
		ref("refs/heads/main", api.Modified, true):  "allow",
		ref("refs/heads/main", api.Modified, false): "ask ask-by-default",
		ref("refs/heads/main", api.Deleted, true):   "ask ask-by-default",
		ref("refs/tags/v1", api.Created, false):     "ask ask-by-default",
		ref("HEAD", api.Modified, true):             "ask ask-by-default",

		{Kind: api.FactRef, Ref: "refs/heads/a", Change: api.Created, Nested: true}:                        "ask nested-repository",
		{Kind: api.FactRef, Ref: "refs/heads/a", Change: api.Created, Path: ".git/modules/s/refs/heads/a"}: "ask ask-by-default",
		{Kind: api.FactConfig, Harmless: true}:                                                             "allow",
		{Kind: api.FactConfig}:                                                                             "ask ask-by-default",
		{Kind: api.FactStaged}:                                                                             "ask ask-by-default",
		{Kind: api.FactHook, Change: api.Deleted}:                                                          "ask ask-by-default",
		{Kind: api.FactHook, Change: api.Created}:                                                          "deny git-hooks",
		{Kind: api.FactHook, Change: api.Modified, Nested: true}:                                           "deny nested-git-hooks",
	})
}

func TestCareful(t *testing.T) {
	careful := changesUnder(t, charter.Careful)
	if !careful.NeedsKinds() || changesUnder(t, charter.Balanced).NeedsKinds() {
		t.Error("only careful needs the kinds that git tracks")
	}
	tracked := edit("b.bin")
	tracked.KindTracked = true
	rules := []api.Rule{{Kind: "sh", Lifts: "unfamiliar-kinds"}, {Path: "main.GO", Lifts: "careful"}}
	wantOutcomes(t, careful, rules, map[api.Fact]string{
		edit("main.GO"):                         "ask careful",
		edit("docs/README"):                     "ask careful",
		edit("run.SH"):                          "ask careful",
		tracked:                                 "ask careful",
		edit("a.bin"):                           "ask careful unfamiliar-kinds",
		edit(".config/a.json"):                  "ask careful dot-paths",
		ref("refs/heads/a", api.Created, false): "ask careful",
		{Kind: api.FactHook, Change: api.Created}: "deny git-hooks",
	})
}

func TestDeletionsCountOnce(t *testing.T) {
	plain, moved, committed := api.Fact{Path: "a/"}, api.Fact{Path: "a/", Moved: true}, api.Fact{Path: "a/", Detail: "in a new commit"}
	for name, c := range map[string]struct {
		facts api.Facts
		want  string
	}{
		"at the limit":        {api.Facts{List: deletions(200, plain), Repository: true}, "allow"},
		"over it":             {api.Facts{List: deletions(201, plain), Repository: true}, "ask mass-delete"},
		"committed too":       {api.Facts{List: append(deletions(200, plain), deletions(200, committed)...), Repository: true}, "allow"},
		"only committed":      {api.Facts{List: deletions(201, committed), Repository: true}, "ask mass-delete"},
		"moved and committed": {api.Facts{List: append(deletions(201, moved), deletions(201, committed)...)}, "allow"},
		"20 without git":      {api.Facts{List: deletions(20, plain)}, "allow"},
		"21 without git":      {api.Facts{List: deletions(21, plain)}, "ask deletes-outside-git"},
	} {
		if got := outcome(changesUnder(t, charter.Balanced).Judge(c.facts, Remembered{})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	tests := changesUnder(t, charter.Balanced, layer(t, false, `change = [{paths = ["tests"], deletions_over = 2, verdict = "deny"}]`))
	for count, want := range map[int]int{2: 0, 3: 3} {
		facts := api.Facts{List: append(deletions(5, plain), deletions(count, api.Fact{Path: "tests/"})...)}
		if got := tests.Judge(facts, Remembered{}); len(got.Judgements) != want {
			t.Errorf("%d deleted tests: got %+v", count, got)
		}
	}
}

func TestRulingPutsDenialsFirstAndSaysEachThingOnce(t *testing.T) {
	committed := func(path string) api.Fact {
		fact := edit(path)
		fact.Detail = "in a new commit"
		return fact
	}
	ruling := changesUnder(t, charter.Balanced).Judge(api.Facts{List: []api.Fact{
		committed("go.mod"), edit("go.mod"), committed(".envrc"), committed(".envrc"), edit("main.go"),
		ref("refs/tags/v1", api.Created, false),
		{Kind: api.FactConfig, Path: ".git/config", Detail: "core.pager"},
		{Kind: api.FactHook, Path: "z/.git/hooks/pre-push", Change: api.Created, Nested: true},
	}}, Remembered{})
	got := []string{string(ruling.Verdict)}
	for _, judgement := range ruling.Judgements {
		got = append(got, string(judgement.Verdict)+" "+judgement.Subject)
	}
	want := []string{
		"deny", "deny z/.git/hooks/pre-push",
		"ask .envrc (in a new commit)", "ask .git/config (core.pager)", "ask go.mod", "ask refs/tags/v1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyATrustedCharterWidens(t *testing.T) {
	const own = `change = [
		{paths = ["/src/", "go.mod"], verdict = "allow"},
		{name = "keys", paths = ["*.pem"], verdict = "deny"},
		{name = "schema", paths = ["*.sql"], verdict = "require-approval", rememberable = true},
	]`
	trusted, ceiling := layer(t, true, own), layer(t, true, own)
	ceiling.Ceiling = true
	name := trusted.Charter.Name
	rules := []api.Rule{{Path: "a.sql", Lifts: "schema"}}
	wantOutcomes(t, changesUnder(t, charter.Careful, trusted), rules, map[api.Fact]string{
		edit("go.mod"): "allow", edit("a.sql"): "allow",
		edit("b.sql"): "ask " + name + ":schema", edit("src/a.pem"): "deny " + name + ":keys", edit("README"): "ask no-rule-lets-it-pass",
	})
	for _, narrowing := range []Layer{layer(t, false, own), ceiling} {
		wantOutcomes(t, changesUnder(t, charter.Balanced, narrowing, layer(t, true, "")), rules, map[api.Fact]string{
			edit("go.mod"): "ask manifests-and-lockfiles", edit("README"): "allow",
			edit("a.sql"): "ask " + name + ":schema", edit("src/a.pem"): "deny " + name + ":keys",
		})
	}
	wantOutcomes(t, changesUnder(t, charter.Balanced, layer(t, false, `change = [{verdict = "allow"}]`), trusted), nil,
		map[api.Fact]string{edit("README"): "ask no-rule-lets-it-pass"})
}

func TestPathPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		narrow, wide  bool
	}{
		{"*.md", "a/b.MD", true, true},
		{"*.md", "b.md/run.sh", false, true},
		{"docs", "a/docs/b", false, true},
		{"docs/", "a/docs/b/c", true, true},
		{"docs/", "docs", true, true},
		{"docs/", "docs2/b", false, false},
		{"/docs/", "a/docs/b", false, false},
		{"/Makefile", "makefile", true, true},
		{"a/*.c", "x/a/b.c", true, true},
		{"a/*.c", "a/x/b.c", false, false},
		{"a/**/b/**/?.c", "a/a/b/x/b/y.c", true, true},
		{"a/**/a", "a", false, false},
		{"**", "a/b", true, true},
		{"[id].tsx", "[id].tsx", true, true},
	} {
		for wide, want := range map[bool]bool{false: c.narrow, true: c.wide} {
			if got := newPathSet([]string{c.pattern}, wide).matches(strings.Split(fold(c.path), "/")); got != want {
				t.Errorf("%s on %s, wide %v: got %v", c.pattern, c.path, wide, got)
			}
		}
	}
}

func TestTooMuchWorkIsDenied(t *testing.T) {
	heavy := layer(t, false, strings.Repeat("[[change]]\nverdict = 'deny'\npaths = ["+strings.Repeat(`"*a*",`, 1000)+"]\n", 30))
	facts := api.Facts{List: deletions(10_000, api.Fact{Path: strings.Repeat("b/", 100)})}
	if got := outcome(changesUnder(t, charter.Balanced, heavy).Judge(facts, Remembered{})); got != "deny policy-error" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkJudgeChanges(b *testing.B) {
	for _, count := range []int{10, 100_000} {
		facts := api.Facts{Repository: true}
		for i := range count {
			facts.List = append(facts.List, edit(fmt.Sprintf("services/billing/internal/part%d/Handler%d.go", i/100, i)))
		}
		for _, builtin := range []string{charter.Balanced, charter.Careful} {
			b.Run(fmt.Sprint(builtin, "/", count), func(b *testing.B) {
				for b.Loop() {
					changesUnder(b, builtin).Judge(facts, Remembered{})
				}
			})
		}
	}
}
