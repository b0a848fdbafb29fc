package policy

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

const manifests = "manifests-and-lockfiles"

func TestRememberedRuleLiftsOneRuleForOnePath(t *testing.T) {
	link := edit("go.mod")
	link.Entry = api.Symlink
	wantOutcomes(t, changesUnder(t, charter.Balanced), []api.Rule{
		{Path: "go.mod", Lifts: manifests, Folder: "/p/app"},
		{Path: "app/go.sum", Lifts: manifests, Folder: "/p"},
		{Path: "package.json", Lifts: manifests, Folder: "/p/app/web"},
		{Path: "Cargo.toml", Lifts: manifests},
		{Path: "pom.xml", Lifts: manifests, Folder: "/p"},
		{Kind: "lock", Lifts: manifests, Folder: "/p/app2"},
		{Path: ".envrc", Lifts: "automation"},
	}, map[api.Fact]string{
		edit("go.mod"): "allow", edit("go.sum"): "allow", edit("web/package.json"): "allow", edit("Cargo.toml"): "allow",
		edit("sub/go.mod"): "ask " + manifests, edit("package.json"): "ask " + manifests,
		edit("pom.xml"): "ask " + manifests, edit("uv.lock"): "ask " + manifests,
		edit(".envrc"): "ask automation", link: "ask links",
	})
}

func TestChartersNeverYieldToARememberedRule(t *testing.T) {
	own := layer(t, true, `change = [{name = "all", verdict = "require-approval", rememberable = true}]`)
	held := "ask " + own.Charter.Name + ":all"
	wantOutcomes(t, changesUnder(t, charter.Balanced, own), []api.Rule{{Kind: "toml", Lifts: "all"}, {Path: ".git/config", Lifts: "all"}},
		map[api.Fact]string{
			edit("a.toml"): "allow", edit(".runeward/task.toml"): held, edit("a/.RUNEWARD/b.toml"): held,
			{Kind: api.FactConfig, Path: ".git/config"}: held,
		})
}

func TestToRemember(t *testing.T) {
	facts := api.Facts{List: []api.Fact{
		edit("go.mod"), edit("go.mod"), edit("go.sum"), edit("a.sh"), edit("b.SH"), edit("CLAUDE.md"), edit(".runeward/go.mod"),
	}}
	known := NewRemembered("/p", []api.Rule{{Path: "go.sum", Lifts: manifests}})
	for builtin, want := range map[string][]api.Rule{
		charter.Balanced: {{Path: "go.mod", Lifts: manifests}},
		charter.Careful: {
			{Path: "go.mod", Lifts: manifests},
			{Kind: "mod", Lifts: "unfamiliar-kinds"}, {Kind: "sum", Lifts: "unfamiliar-kinds"}, {Kind: "sh", Lifts: "unfamiliar-kinds"},
		},
	} {
		if diff := cmp.Diff(want, changesUnder(t, builtin).ToRemember(facts, known)); diff != "" {
			t.Errorf("%s: %s", builtin, diff)
		}
	}
}

func TestUselessRememberedRulesAreExplained(t *testing.T) {
	careful := changesUnder(t, charter.Careful)
	for rule, want := range map[api.Rule]string{
		{Path: "web/package.json", Lifts: manifests}: "",
		{Kind: "sh", Lifts: "unfamiliar-kinds"}:      "",
		{Path: "requirements.txt", Lifts: manifests}: "add --rule project-files",
		{Path: "example.com", Lifts: manifests}:      "HOST:PORT",
		{Path: ".envrc", Lifts: "automation"}:        "automation cannot be remembered",
		{Path: "go.mod", Lifts: "manifests"}:         "no change rule",
		{Path: ".runeward/a", Lifts: "dot-paths"}:    "what is in .runeward",
	} {
		got := ""
		if err := CheckLift(rule, careful); err != nil {
			got = api.AsError(err).Cause + " | " + api.AsError(err).Fix
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%+v: got %q, want %q", rule, got, want)
		}
	}
}
