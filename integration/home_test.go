package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

const bashrc = "export API_TOKEN='canary one'\nalias db='psql postgres://me:canary2@db.test/x'\n. \"$HOME/.absent/env\"\nexport PLAIN=shown\n"

func wantHomeChanges(t *testing.T, s *harness.Session, want ...string) {
	t.Helper()
	var home api.Home
	s.JSON(&home, "home")
	var got []string
	for _, effect := range home.Effects {
		got = append(got, fmt.Sprint(effect.Change, " ", effect.Path))
	}
	wantEqual(t, "the changes in the home", got, want)
}

func TestHomeCatchesAnInstaller(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		const line = "export PATH=\"$HOME/.tool/bin:$PATH\"\n"
		s.Write("../.bashrc", bashrc)
		s.Outside("chmod 600 ~/.bashrc")
		s.Inside("cat ~/.bashrc").WantStdout("API_TOKEN='rwph_", "PLAIN=shown").WantNo("canary", "home:")
		execute(s, shellScript(`printf %s "$1" >>~/.bashrc; mkdir -p ~/.tool/bin; echo 'echo works' >~/.tool/bin/tool
			chmod 4755 ~/.tool/bin/tool; ln -s bin/tool ~/.tool/link`, line)).
			WantCode(0).WantStderr("home: 3 changes", "~ ~/.bashrc (startup file)", "+ ~/.tool/bin/tool")
		s.Must("status").WantStdout("~/.bashrc")
		s.Must("commit").WantStdout("nothing to commit")
		s.Must("home", "diff").WantStdout("+"+line, "+echo works").WantNo("canary", "rwph_")
		s.Must("home", "diff", "~/.bashrc").WantStdout("‹hidden ").WantNo("works")
		wantEqual(t, "the real file", s.Read("../.bashrc"), bashrc)
		if storedAnywhere(d.StateDir, bashrc) {
			t.Error("the state directory holds the real file")
		}

		s.Must("home", "apply", "--all").WantStdout("applied 3 home changes")
		wantEqual(t, "the real file", s.Read("../.bashrc"), bashrc+line)
		s.Outside("stat -c %a ~/.bashrc ~/.tool/bin/tool; sh ~/.tool/link").WantStdout("600\n755\nworks")
		wantEvent(t, s, "home", "allow", "changes", "3")
		s.Inside("cat ~/.bashrc").WantStdout(line).WantNo("canary", "home:")

		s.Must("home", "undo").WantStdout("undid 3 home changes")
		wantEqual(t, "the real file", s.Read("../.bashrc"), bashrc)
		s.Outside("test ! -e ~/.tool")
		wantHomeChanges(t, s, "modified .bashrc", "created .tool/bin/tool", "created .tool/link")
		s.Must("home", "undo").WantStdout("nothing to undo")
		s.Must("home", "apply", s.Path("../.bashrc"))
		wantEqual(t, "the real file", s.Read("../.bashrc"), bashrc+line)

		s.Outside("echo mine >>~/.bashrc")
		s.Run("home", "undo").WantCode(1).WantStderr("~/.bashrc: it has changed since")
		wantEqual(t, "the real file", s.Read("../.bashrc"), bashrc+line+"mine\n")
	})
}

func TestHomeStartupFilesLeaveShellsWorking(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("../.profile", bashrc)
	s.Write("../.bashrc", s.Read("/etc/skel/.bashrc")+bashrc)
	s.Write("../.zshrc", "TOKEN=canary # caf\xe9\n")
	s.Must("new").WantStderr("~/.zshrc is withheld")
	execute(s, []string{"sh", "-lc", "echo $PLAIN $API_TOKEN"}).WantCode(0).WantStdout("shown rwph_")
	execute(s, []string{"bash", "-ic", "echo $PLAIN $HISTSIZE; alias"}).WantCode(0).WantStdout("shown 1000").WantNo("canary", "No such file", "home:")

	s.Inside("test ! -e ~/.zshrc; echo added >>~/.zshrc")
	s.Must("home", "apply", ".zshrc")
	wantEqual(t, "the withheld file", s.Read("../.zshrc"), "TOKEN=canary # caf\xe9\nadded\n")
}

func TestHomeOffersNoNoise(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("../elsewhere/npm/file", "cached")
		s.Write("../.app.json", "{}")
		s.Outside("ln -s elsewhere/npm ~/.npm")
		execute(s, shellScript(`cd; mkdir -p .cache/x go/pkg/mod .claude empty/dirs; mkfifo pipe
			touch .bash_history .cache/x/y go/pkg/mod/z .claude/state .claude.json .zcompdump-1 .npm/new`),
			"--reveal", "../.app.json", "--allow-write", s.In("../out").Dir).WantCode(0).WantNo("home:")
		s.Must("home").WantStdout("no changes")

		s.Inside("mkdir ~/.big; cd ~/.big; touch $(seq 50); chmod 0 . ~").WantStderr("home: 1 change,", "+ ~/.big/\n")
		s.Must("home", "--all").WantStdout("50 changes", "~/.big/50")
		s.Must("home", "discard", "--all")
		s.Inside("test ! -e ~/.big; test -e ~/.bash_history")
		wantHomeChanges(t, s)
	})
}

func TestHomeRefreshesDiscardsAndRestores(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("../.bashrc", "one\n")
	id := s.NewTask()
	s.Inside("true")
	s.Write("../.bashrc", "two\n")
	s.Must("stop")
	s.Inside("cat ~/.bashrc; echo task >>~/.bashrc; rm ~/.gitconfig; echo kept >~/notes").WantStdout("two")

	s.Write("../.bashrc", "three\n")
	s.Must("stop")
	s.Inside("cat ~/.bashrc").WantStdout("two\ntask")
	s.Run("home", "apply", "notes", ".bashrc").WantCode(1).WantStderr("~/.bashrc: your file has changed", "hint: ")
	s.Outside("test ! -e ~/notes")

	s.Must("home", id, "discard", ".bashrc", ".gitconfig").WantStdout("discarded 2")
	wantHomeChanges(t, s, "created notes")
	s.Inside("cat ~/.bashrc; git config user.name").WantStdout("three\n" + s.User.Name)
	s.Must("home", "restore", id).WantStdout("restored 2")
	wantHomeChanges(t, s, "modified .bashrc", "deleted .gitconfig", "created notes")
	s.Inside("cat ~/.bashrc").WantStdout("two\ntask")
	s.Run("home", "apply", ".bashrc").WantCode(1).WantStderr("your file has changed")

	s.Must("rollback")
	s.Must("rm")
	s.Must("gc")
	s.Must("restore")
	s.Must("home", "apply", id, "notes")
	s.Inside("echo more >>~/notes")
	s.Must("home", "apply", "notes")
	s.Inside("rm ~/notes")
	s.Must("home", "apply", "notes")
	s.Outside("test ! -e ~/notes")
	for _, want := range []string{"kept\nmore\n", "kept\n"} {
		s.Must("home", "undo")
		wantEqual(t, "the file after an undo", s.Read("../notes"), want)
	}
}

func TestHomeApplyKeepsWhatTheTaskNeverSaw(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Outside("git config --global http.extraHeader canary; mkdir ~/dotfiles; ln -s dotfiles/bashrc ~/.bashrc")
	s.Write("../dotfiles/bashrc", bashrc)
	s.Write("../.vimrc", "mine")
	s.Write("../.yarnrc.yml", "npmAuthToken: canary\n")
	s.Inside(`git config --global user.name Other; git config --global core.editor ed; echo task | tee ~/.vimrc ~/.yarnrc.yml
		sed -i s/API_TOKEN/MOVED/ ~/.bashrc`)
	s.Run("home", "apply", "--all").WantCode(1).
		WantStderr("~/.vimrc: you have something there", "~/.yarnrc.yml: the task saw only a part", "~/.bashrc: the secret value of API_TOKEN")

	s.Inside(`sed -i 's/export MOVED/API_TOKEN/' ~/.bashrc`)
	s.Must("home", "apply", ".gitconfig", ".bashrc")
	s.Outside("test -L ~/.bashrc; for key in user.name core.editor http.extraHeader; do git config --global $key; done").WantStdout("Other\ned\ncanary")
	wantEqual(t, "the linked file", s.Read("../dotfiles/bashrc"), strings.TrimPrefix(bashrc, "export "))
	s.Inside("rm ~/.gitconfig")
	s.Run("home", "apply", ".gitconfig").WantCode(1).WantStderr("the task saw only a part")
}

func TestHomeApplyOfWhatIsAlreadyThere(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("../.config/app/settings", "same\n")
	s.Inside("test ! -e ~/.config/app; mkdir -p ~/.config/app; echo same >~/.config/app/settings")
	s.Must("home", "apply", ".config")
	wantHomeChanges(t, s)
	s.Must("home", "undo")
	wantHomeChanges(t, s, "created .config/app/settings")
	wantEqual(t, "the user's own file", s.Read("../.config/app/settings"), "same\n")
}

func TestHomeApplyStaysInBounds(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.In("../other").NewTask()
	s.Outside("mkdir -p ~/repository/.git ~/target; ln -s target ~/linked; ln -s /tmp ~/away")
	s.Inside(`cd; mkdir -p .ssh other repository/.git/hooks linked
		touch .ssh/authorized_keys other/file repository/.git/hooks/pre-commit linked/file fine
		ln -s /etc/passwd absolute; ln -s .. up; ln -s . here; ln -s here/.. around; ln -s here/away/x indirect; ln -s .ssh/id key`)
	for path, reason := range map[string]string{
		".ssh": "a place for credentials", "other": "another task's folder", "repository": "a git directory", "linked": "is a link or a file",
		"absolute": "out of your home", "up": "out of your home", "around": "out of your home", "indirect": "out of your home",
		"key": "a place for credentials", "../x": "not a path inside", "/etc/passwd": "not a path inside", "absent": "no change at",
	} {
		s.Run("home", "apply", "./fine", path).WantCode(1).WantStderr(reason, "hint: ")
	}
	s.Run("home", "apply").WantCode(1).WantStderr("either paths or --all")
	s.Run("home", "apply", "--all", ".ssh").WantCode(1).WantStderr("either paths or --all")
	sleeper := startSleeper(s)
	s.Must("home").WantStdout("~/.ssh/authorized_keys (cannot be applied")
	s.Run("home", "apply", "fine").WantCode(1).WantStderr("a command is running")
	s.Must("stop")
	sleeper.Wait()
	s.Outside("test ! -e ~/fine")

	s.Must("home", "discard", "linked")
	s.Must("home", "apply", "--all").WantStdout("applied 2 home changes", "~/key stays in the task")
	s.Outside("cd; test -e fine; test ! -e .ssh; test ! -L up; test ! -e other/file")
}

func TestHomeApplyCannotRedirectSeeds(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("../.bashrc", bashrc)
	s.Write("../.ssh/id", "canary\n")
	s.Write("../notes", "canary\n")
	s.Inside(`cd; mkdir -p .config/git; ln -s ../../.bashrc .config/git/ignore; ln -s notes .condarc; ln -s notes .zshrc
		ln -s .. .config/uv; git config --global core.excludesFile ~/.ssh/id`)
	for _, link := range []string{".config/git/ignore", ".condarc", ".zshrc", ".config/uv"} {
		s.Run("home", "apply", link).WantCode(1).WantStderr("settings that tasks start with")
	}
	s.Must("home", "apply", "--all").WantStdout("applied 1 home change")
	s.Must("home", "discard", "--all")
	s.Inside("cat ~/.bashrc ~/.config/git/ignore ~/.condarc ~/.zshrc || true").WantStdout("PLAIN=shown").WantNo("canary")
}

func TestHomeHidesOnlyTheSuspectLine(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	const original = "alias db='psql \"host=x password=canary\"'\n" + bashrc
	s.Write("../.bashrc", original)
	s.Inside(". ~/.bashrc; echo $PLAIN; cat ~/.bashrc; echo added >>~/.bashrc").WantStdout("shown\ntrue rwph_").WantNo("canary")
	s.Must("home", "apply", "--all")
	wantEqual(t, "the real file", s.Read("../.bashrc"), original+"added\n")
}

func TestCrashDuringHomeApplyAndUndo(t *testing.T) {
	t.Parallel()
	for step, lands := range map[string]bool{
		"commit-staged:1": false, "home-recorded:1": false, "commit-installing:2": false,
		"commit-installed:1": true, "home-settled:1": true, "home-entering:1": true,
	} {
		t.Run(step, func(t *testing.T) {
			d, s := memberProject(t, harness.Options{})
			s.Write("../.bashrc", bashrc)
			s.Inside("echo new | tee -a ~/.bashrc ~/a ~/z")
			wantApplied := func(applied bool) {
				t.Helper()
				if applied {
					s.Outside("cd; tail -qn1 .bashrc a z; ls -A").WantStdout("new\nnew\nnew").WantNo(".runeward-")
					wantHomeChanges(t, s)
					return
				}
				s.Outside("cd; test ! -e a; test ! -e z; cat .bashrc; ls -A").WantStdout(bashrc).WantNo("new", ".runeward-")
				wantHomeChanges(t, s, "modified .bashrc", "created a", "created z")
			}
			crash := func(args ...string) {
				d.RestartAt(step + ":stop")
				job := s.Start(args...)
				awaitFailpoint(t, d, job)
				d.Kill()
				job.Wait().WantCode(1)
				d.Restart()
			}
			crash("home", "apply", "--all")
			wantApplied(lands)
			s.Must("home", "apply", "--all")
			crash("home", "undo")
			wantApplied(!lands)
		})
	}
}
