package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func TestStoredReveal(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		sibling := s.In("../sibling")
		sibling.Write("file", "first")
		read := shellScript("cat ../sibling/*")
		wantFailure(t, execute(s, read))

		var reveal api.Reveal
		s.In("sub").JSON(&reveal, "reveal", "add", "../../sibling")
		s.Must("reveal", "add", sibling.Dir, "--folder", s.Dir).WantStdout(reveal.ID)
		d.Restart()
		s.Must("reveal").WantStdout(reveal.ID, sibling.Dir, s.Dir)
		execute(s, read).WantCode(0).WantStdout("first").WantStderr("runeward: revealing " + sibling.Dir + ", read-only").WantNo("home:")
		wantEvent(t, s, "sandbox", "allow", "reveal", sibling.Dir)
		wantFailure(t, execute(s, []string{"touch", "../sibling/new"}))
		wantFailure(t, execute(s.In("../third"), read))
		wantFailure(t, execute(s, read, "--hide", sibling.Dir))

		// The same sandbox goes on, and sees what an editor saves.
		s.Inside("touch /dev/shm/resident; cat ../sibling/file; test ! -e ../sibling/new")
		sibling.Outside("printf second >draft; mv draft file; printf third >new")
		s.Inside("test -e /dev/shm/resident; cat ../sibling/file ../sibling/new").WantStdout("secondthird")

		s.Outside("mv ../sibling ../moved; ln -s moved ../sibling")
		execute(s, shellScript("! cat ../sibling/file ../moved/file")).WantCode(0).WantStderr("not showing " + sibling.Dir + ": it is a link").WantNo("second")
		s.Outside("rm ../sibling; mv ../moved ../sibling")
		execute(s, read).WantStdout("second")
		s.Must("reveal", "remove", reveal.ID)
		wantFailure(t, execute(s, read))
		s.Run("reveal", "remove", reveal.ID).WantCode(1).WantStderr("no entry")
		s.Must("reveal").WantStdout("nothing is revealed")
	})
}

func TestBadRevealIsNotStored(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Outside("mkdir sub ../.ssh ../sibling; ln -s sibling ../link; touch ../file")
	for path, reason := range map[string]string{
		"../link": "a link", "../file": "not a directory", "../absent": "no such directory", ".": "task's folder", "sub": "task's folder",
		"..": "task's own folder", "../.ssh": "credentials", d.StateDir: "Runeward's state", "/proc": "has its own",
	} {
		s.Run("reveal", "add", path).WantCode(1).WantStderr(reason, "hint: ")
	}
	s.Run("tools", "add", s.Home).WantCode(1).WantStderr("your whole home")
	s.Must("reveal", "--json").WantStdout("[]")
	s.Must("tools", "--json").WantStdout("[]")
}

func TestAddedTools(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("../.m2/tool", "shown")
	s.Write("../.m2/settings.xml", "canary")
	read := shellScript("cat ~/.m2/* || :")
	execute(s, read).WantNo("shown")
	s.Must("tools", "add", "~/.m2")
	s.Must("tools").WantStdout(".m2", "all your tasks")
	for _, folder := range []*harness.Session{s, s.In("../other")} {
		execute(folder, read).WantStdout("shown").WantNo("canary", "home:")
	}
	wantFailure(t, execute(s, shellScript("touch ~/.m2/new")))
	s.Must("tools", "remove", "../.m2")
	execute(s, read).WantNo("shown")
}

func TestAdministratorCanForbidStoredReveals(t *testing.T) {
	d, s := memberProject(t, harness.Options{HostConfig: "[holes]\nreveal = true\n"})
	s.Write("../sibling/file", "shown")
	s.Must("reveal", "add", "../sibling")
	execute(s, shellScript("cat ../sibling/file")).WantStdout("shown")

	harness.Check(t, os.WriteFile(d.Config, []byte("[holes]\nreveal = false\n"), 0o644))
	d.Restart()
	wantFailure(t, execute(s, shellScript("cat ../sibling/file"))).WantStderr("administrator does not allow")
	for _, verb := range []string{"reveal", "tools"} {
		s.Run(verb, "add", "../sibling").WantCode(3).WantStderr("administrator does not allow")
	}
}

func TestNewSuggestsReveals(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	wanted := map[string][2]string{
		"crate":  {"crates/a/Cargo.toml", "b = { path = \"../b\" }\nc = { path = \"../../../crate\" }\n# d = { path = \"../../../unused\" }"},
		"node":   {"package.json", `{"dependencies": {"a": "file:../node"}, "scripts": {"x": "cd ../unused"}}`},
		"gomod":  {"go.mod", "replace a.test/a => ../gomod\nreplace a.test/b => ../.ssh\nreplace a.test/c => ../absent\n"},
		"python": {"requirements-dev.txt", "-e ../python[test]\n"},
		"gradle": {"settings.gradle.kts", `includeBuild("../gradle")`},
		"dotnet": {"App.csproj", `<ProjectReference Include="..\dotnet\file" />`},
	}
	s.Outside("mkdir -p ../unused ../.ssh crates/b")
	for dir, manifest := range wanted {
		s.Write("../"+dir+"/file", "hidden")
		s.Write(manifest[0], manifest[1])
	}
	created := s.Must("new")
	lines := strings.Split(strings.TrimSpace(created.Stdout), "\n")
	if !strings.HasPrefix(lines[0], "task ") || len(lines) != 1+len(wanted) {
		t.Errorf("got %v", created)
	}
	for dir, manifest := range wanted {
		created.WantStdout(manifest[0] + " refers to " + s.Path("../"+dir) + ";")
	}
	wantFailure(t, execute(s, shellScript("cat ../node/file")))
	s.Must("reveal", "add", "../node")
	s.Must("new").WantStdout("go.mod").WantNo("package.json")
}
