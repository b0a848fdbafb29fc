package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// wantHeld takes lines of verdict, subject and rules.
func wantHeld(t *testing.T, s *harness.Session, want ...string) {
	t.Helper()
	var held []string
	for _, judgement := range taskStatus(t, s).Ruling.Judgements {
		held = append(held, string(judgement.Verdict)+" "+judgement.Subject+": "+strings.Join(judgement.Rules, ", "))
	}
	wantEqual(t, "what is held", held, want)
}

func approveAsShown(t *testing.T, s *harness.Session, options ...string) harness.Result {
	t.Helper()
	return s.Run(append([]string{"commit", "--approve", "--reviewed", taskStatus(t, s).Digest}, options...)...)
}

func rememberedRules(s *harness.Session) (rules []api.Rule) {
	s.JSON(&rules, "rules")
	return rules
}

func TestRulingHoldsUntilApprovedAndRemembers(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("main.go", "package main\n")
	s.Inside("echo more >> main.go; echo {} > Package.json; echo 1 > .envrc; ln -s /etc link; echo 1 > run; chmod +x run")
	wantHeld(t, s, "ask .envrc: automation", "ask Package.json: manifests-and-lockfiles", "ask link: links", "ask run: permissions")
	before := folderTree(t, s)
	s.Run("commit").WantCode(3)
	wantEqual(t, "what a held commit wrote", before.effectsUntil(folderTree(t, s)), nil)

	approveAsShown(t, s, "--remember").WantCode(0)
	rules := rememberedRules(s)
	if len(rules) != 1 || rules[0].Path != "Package.json" || rules[0].Folder != s.Dir {
		t.Fatalf("remembered %+v", rules)
	}
	s.Inside("echo [] > Package.json; echo 2 > .envrc")
	wantHeld(t, s, "ask .envrc: automation")
	s.Must("rules", "forget", rules[0].ID).WantStdout("Package.json")
	wantHeld(t, s, "ask .envrc: automation", "ask Package.json: manifests-and-lockfiles")
}

func TestRulingOnGit(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Outside("mkdir old; for i in $(seq 150); do echo $i > old/$i; done; git init -q; git add .; git commit -qm start")
	s.Inside("git rm -rq old; git commit -qm tidy; git branch topic; git config branch.topic.merge refs/heads/main")
	wantHeld(t, s)
	s.Must("commit")

	s.Inside("git switch -q topic; echo 1 > .envrc; git add .; git commit -qm hidden; git switch -q main; git tag v1")
	wantHeld(t, s, "ask .envrc (in a new commit): automation", "ask refs/tags/v1: ask-by-default")
	s.Inside("mkdir -p .git/hooks; echo true > .git/hooks/pre-commit")
	approveAsShown(t, s).WantCode(3).WantStderr("denied by policy")
	wantEqual(t, "the hook is in the folder", s.Exists(".git/hooks/pre-commit"), false)
}

func TestRulingOnFilesThatGitRuns(t *testing.T) {
	const (
		hook    = " (among git's hooks): run-by-git"
		target  = " (a git hook links to it): run-by-git"
		config  = " (git reads it as config): run-by-git"
		leads   = " (leads to git's hooks or config): run-by-git"
		nested  = ": nested-repository"
		offMain = " (in a new commit)" + nested
		fixture = "git init -q --bare --template= docs; mkdir docs/hooks; echo 1 > docs/hooks/update"
	)
	onBranch := func(script string) string {
		return "git switch -qc topic; " + script + "; git add .; git commit -qm work; git switch -q main"
	}
	for name, c := range map[string]struct {
		setup, folder, task string
		held                []string
	}{
		"hooksPath": {
			setup: "git config core.hooksPath .githooks; mkdir .githooks; echo 1 > .githooks/pre-commit",
			task:  "echo 2 > .githooks/pre-commit; echo 2 > .githooks.md", held: []string{".githooks/pre-commit" + hook},
		},
		"global hooksPath that is not there yet": {
			setup: "git config --global core.hooksPath tools/hooks",
			task:  "mkdir -p tools/hooks; echo 1 > tools/hooks/pre-push; echo 1 > tools/other",
			held:  []string{"tools" + leads, "tools/hooks" + hook, "tools/hooks/pre-push" + hook},
		},
		"hooksPath at the top": {
			setup: "git config core.hooksPath .", task: "echo 1 > pre-commit; echo 2 > pc", held: []string{"pre-commit" + hook},
		},
		"hooksPath of an inner repository": {
			setup: "git init -q lib; cd lib; git config core.hooksPath h; mkdir h",
			task:  "echo 1 > lib/h/pre-commit; echo 1 > lib/code", held: []string{"lib/h/pre-commit" + hook},
		},
		"linked hook": {setup: "ln -s ../../pc .git/hooks/pre-commit", task: "echo 2 > pc", held: []string{"pc" + target}},
		"chain of links to nothing, and a loop": {
			setup: "ln -s ../../via/new .git/hooks/pre-commit; ln -s sub via; ln -s pre-push .git/hooks/pre-push",
			task:  "echo 1 > sub/new; echo 2 > pc", held: []string{"sub/new" + target},
		},
		"linked directory of hooks": {
			setup: "rm -r .git/hooks; ln -s ../sub .git/hooks", task: "echo 1 > sub/pre-commit", held: []string{"sub/pre-commit" + hook},
		},
		"include": {
			setup: "git config include.path ../.gitconfig",
			task:  "git config -f .gitconfig core.fsmonitor true", held: []string{".gitconfig" + config},
		},
		"includeIf, and what that names": {
			setup: "git config includeIf.onbranch:x.path ../sub/a; printf '[include]\\npath=a\\npath=b\\n[core]\\nhooksPath=pc\\n' > sub/a",
			task:  "echo > sub/b; echo 2 > pc", held: []string{"pc" + hook, "sub/b" + config},
		},
		"subdirectory": {
			setup: "git config core.hooksPath sub/h; mkdir sub/h; git config include.path ../sub/c", folder: "sub",
			task: "echo 1 > h/pre-commit; echo > c; echo 1 > other", held: []string{"c" + config, "h/pre-commit" + hook},
		},
		"linked worktree": {
			setup: "git worktree add -q ../linked; git config core.hooksPath sub; ln -s ../../pc .git/hooks/pre-commit", folder: "../linked",
			task: "echo 1 > sub/pre-commit; echo 2 > pc; echo 1 > other", held: []string{"pc" + target, "sub/pre-commit" + hook},
		},
		"hook in a new commit": {
			setup: "git config core.hooksPath sub", task: onBranch("echo 1 > sub/pre-commit"),
			held: []string{"sub/pre-commit (among git's hooks, in a new commit): run-by-git"},
		},
		"bare repository, completed": {
			setup: "mkdir -p docs/objects docs/refs; touch docs/config",
			task:  "echo ref: refs/heads/main > docs/HEAD; echo 2 > pc", held: []string{"docs/HEAD" + nested},
		},
		"bare repository, by commondir": {
			task: "echo 1 > sub/HEAD; echo ../x > sub/commondir", held: []string{"sub/HEAD" + nested, "sub/commondir" + nested},
		},
		"what a commondir names": {
			setup: "mkdir sub/objects sub/refs", task: "echo > sub/config; echo > sub/objects/code", held: []string{"sub/config" + nested},
		},
		"bare fixture": {
			setup: fixture, task: "git config -f docs/config core.fsmonitor true; echo 2 > docs/hooks/update",
			held: []string{"docs/config" + nested, "docs/hooks/update" + nested},
		},
		"bare repository in a new commit": {
			task: onBranch("mkdir sub/objects sub/refs; touch sub/HEAD sub/objects/x sub/refs/x"),
			held: []string{"sub/HEAD" + offMain, "sub/objects/x" + offMain, "sub/refs/x" + offMain},
		},
		"HEAD alone in a new commit": {task: onBranch("touch sub/HEAD"), held: []string{"sub/HEAD" + offMain}},
	} {
		t.Run(name, func(t *testing.T) {
			_, s := memberProject(t, harness.Options{})
			s.Outside("git init -q; mkdir -p sub .git/hooks; echo 1 > pc; echo 1 > sub/file; git add .; git commit -qm start; " + c.setup)
			s = s.In(c.folder)
			s.Inside(c.task)
			for i := range c.held {
				c.held[i] = "ask " + c.held[i]
			}
			wantHeld(t, s, c.held...)
			s.Run("commit").WantCode(3)
			approveAsShown(t, s, "--remember").WantCode(0)
			wantEqual(t, "the remembered rules", len(rememberedRules(s)), 0)
		})
	}
}

func TestRulingOnBareRepositorySplitWithTheFolder(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Inside("mkdir -p docs/objects; echo ref: refs/heads/main > docs/HEAD")
	s.Must("commit")
	s.Inside("git config -f docs/config core.fsmonitor true")
	wantHeld(t, s)
	s.Outside("mkdir docs/refs")
	wantHeld(t, s, "ask docs/config: nested-repository")
	s.Must("status").WantStdout("config and hooks git obeys")
}

func TestRulingOnIncludeYieldsToNoRememberedRule(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Outside("git init -q; git config include.path ../setup.cfg")
	s.Must("rules", "allow", "setup.cfg", "--yes")
	s.Run("rules", "allow", "setup.cfg", "--rule", "run-by-git", "--yes").WantCode(1).WantStderr("cannot be remembered")
	s.Inside("git config -f setup.cfg core.fsmonitor true")
	wantHeld(t, s, "ask setup.cfg (git reads it as config): run-by-git")
	s.Must("status").WantStdout("outside the sandbox")
}

func TestRulingAllowPreviewsBeforeItSaves(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write("web/package.json", "{}\n")
	s.Inside("echo [] > web/package.json; echo a > requirements.txt")
	s.Run("commit").WantCode(3)
	s.Run("commit").WantCode(3)

	s.Must("rules", "allow", "./web/package.json").WantStdout("admitted 1 held change").WantStderr("not saved")
	s.Must("rules", "allow", "package.json").WantStdout("admitted 0 held changes")
	for arguments, complaint := range map[string]string{
		"requirements.txt":         "--rule project-files",
		"../go.mod":                "not a path inside the folder",
		"*/go.mod":                 "is a pattern",
		".envrc --rule automation": "cannot be remembered",
		".runeward/go.mod":         "what is in .runeward",
		"example.test":             "HOST:PORT",
		"--kind tar.gz":            "not a kind of file",
		"go.mod --kind sh":         "contradict",
	} {
		s.Run(strings.Fields("rules allow --yes " + arguments)...).WantCode(1).WantStderr(complaint)
	}
	wantEqual(t, "the rules", len(rememberedRules(s)), 0)

	d.As(harness.Other).Must("rules", "allow", "web/package.json", "--everywhere", "--yes")
	s.Must("rules", "allow", "requirements.txt", "--rule", "project-files", "--everywhere", "--yes")
	wantHeld(t, s, "ask web/package.json: manifests-and-lockfiles")
	for range 2 {
		s.In("web").Must("rules", "allow", "package.json", "--yes")
	}
	wantEqual(t, "the rules", len(rememberedRules(s)), 2)
	s.Must("rules").WantStdout("requirements.txt (project-files)", "everywhere")
	s.Must("commit")
}

func TestRulingUnderCareful(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Outside("echo 1 > a.tf; git init -q; git add .")
	s.Inside("echo 1 > b.tf; echo 1 > c.sh; echo 1 > .d.json")
	s.Must("policy", "--text", "careful").WantStdout(`name = "dot-paths"`)
	s.Run("policy", "strict").WantCode(1).WantStderr("unknown verb", "balanced | careful")
	wantHeld(t, s)

	s.Must("policy", "careful").WantStdout("policy: careful")
	d.Restart()
	d.As(harness.Other).Must("policy").WantStdout("policy: balanced")
	wantHeld(t, s, "ask .d.json: careful, dot-paths", "ask b.tf: careful", "ask c.sh: careful, unfamiliar-kinds")
	s.Must("rules", "allow", "--kind", ".SH", "--yes").WantStdout("files of kind sh")
	wantHeld(t, s, "ask .d.json: careful, dot-paths", "ask b.tf: careful", "ask c.sh: careful")
	s.Must("policy", "balanced")
	s.Must("commit")
}

func TestRulingByOwnCharter(t *testing.T) {
	const charter = ".runeward/task.toml"
	d, s := memberProject(t, harness.Options{})
	s.Write(charter, `change = [
		{paths = ["go.mod", "*.pem"], verdict = "allow"},
		{name = "schema", paths = ["*.sql"], verdict = "require-approval", rememberable = true},
	]`)
	s.Inside("echo 1 > go.mod; echo 2 > a.sql; echo 3 > a.pem; echo 4 > notes")
	s.Must("policy").WantStdout("policy: balanced", "narrowed by "+s.Path(charter))
	wantHeld(t, s, "ask a.sql: task:schema", "ask go.mod: manifests-and-lockfiles")

	s.Must("trust")
	s.Must("policy").WantStdout("policy: custom", s.Path(charter))
	s.Run("policy", "careful").WantCode(1).WantStderr(charter, "replace the built-in")
	s.Must("rules", "allow", "a.sql", "--rule", "schema", "--yes")
	wantHeld(t, s, "ask notes: no-rule-lets-it-pass")

	d.Stop()
	ceiling := `change = [{name = "keys", paths = ["*.pem"], verdict = "deny"}, {paths = ["notes"], verdict = "allow"}]`
	harness.Check(t, os.WriteFile(filepath.Join(d.Dir, "ceiling.toml"), []byte(ceiling), 0o644))
	harness.Check(t, os.WriteFile(d.Config, []byte(`ceiling = "ceiling.toml"`), 0o644))
	d.Restart()
	wantHeld(t, s, "deny a.pem: ceiling:keys", "ask notes: no-rule-lets-it-pass")

	s.Outside("runeward policy --text balanced > " + charter + "; runeward trust task")
	wantHeld(t, s, "deny a.pem: ceiling:keys", "ask go.mod: task:manifests-and-lockfiles")
}

func TestRulingDeniesWhatItCannotJudge(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write("file", "real\n")
	task := s.NewTask()
	s.Inside("touch work")
	s.Write(".runeward/task.toml", "[[change]]\npath = ['x']\n")
	wantHeld(t, s, "deny every change: policy-error")
	s.Must("status").WantStdout("work", "task.toml:2", "did you mean")
	approveAsShown(t, s).WantCode(1).WantStderr("task.toml:2")
	wantEqual(t, "the work is in the folder", s.Exists("work"), false)

	home := d.As(harness.Member)
	home.Outside("mv project elsewhere")
	home.Must("status", task).WantStdout("work", "policy-error", "moved or deleted")
}
