package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func TestExportCopiesTheWorkspaceAndNothingElse(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		const secret = "sk-live-4f9a1c0e7b2d8e6f5a3c"
		s.Outside("mkdir ../outside old; echo kept >old/kept; echo gone >gone; echo API_TOKEN=" + secret + " >.env")
		id := s.NewTask()
		s.Inside(`rm gone; mv old moved; echo tool >tool; chmod 6755 tool; mkdir closed; echo in >closed/file; chmod 0 closed
			ln -s "$HOME/outside" link; mkfifo pipe; printf x >"$(printf 'odd\377\n.')"; touch -d @1000000000 tool
			truncate -s 4M sparse; printf x >>sparse; truncate -s 8M sparse`)

		var export api.Export
		s.JSON(&export, "export", id, "../new/out")
		s.In("../new/out").Outside(`test "$(cat moved/kept closed/file)" = "$(printf 'kept\nin')"; test "$(stat -c '%a %Y %U' tool)" = "755 1000000000 $USER"
			test -L link; test -f odd*; test ! -e gone -a ! -e old -a ! -e pipe; grep -q rwph_ .env; test -z "$(ls -A "$HOME/outside")"; test "$(ls -A ..)" = out
			test "$(stat -c %s sparse) $(tr -d '\0' <sparse)" = "8388608 x"; test "$(stat -c %b sparse)" -lt 1024`)
		wantEvent(t, s, "workspace", "allow", "digest", export.Digest)

		s.Outside("mkdir -m 700 ../empty; ln -s outside ../linked")
		s.In("../empty").Must("export", id, ".").WantStdout("exported ").WantStderr("placeholders, not your secrets: .env", "left out pipe")
		s.Outside(`test "$(stat -c %a ../empty)" = 700; diff -r --no-dereference ../empty ../new/out; echo mine >../empty/tool`)
		s.Run("export", id, "../empty").WantCode(1).WantStderr("is not empty")
		wantEqual(t, "the user's file", s.Read("../empty/tool"), "mine\n")
		s.Run("export", id, "../linked").WantCode(1).WantStderr("is a symbolic link")
		s.Run("export", id, filepath.Join(d.StateDir, "out")).WantCode(1).WantStderr("outside Runeward's state")
	})
}

func TestExportHasOnlyItsCallersRights(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write(".runeward/box.toml", "")
	s.Must("enter", "box", "--keep", "--", "sh", "-c", "echo made >made")
	var tasks []api.Task
	s.JSON(&tasks, "tasks")
	s.Run("export", tasks[0].ID, filepath.Join(d.Dir, "out")).WantCode(1).WantStderr("nothing was exported", "permission denied")
	s.Must("export", tasks[0].ID, "out")
	wantEqual(t, "the file", s.Read("out/made"), "made\n")
}

func TestExecRulesAndExportReachIntoAnImage(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	image := mock.StartImageRegistry(t, "").Push(t, "box:1", mock.Image(t, v1.Config{}, mock.ShellLayer(t, "unlink")))
	s.Write(".runeward/box.toml", fmt.Sprintf("[host]\nimage = %q\n%s", image, shellRule("unlink", "deny")))
	s.Must("trust")
	s.Must("enter", "box", "--keep", "--", "sh", "-c", `echo made >made; chmod 600 made; chown 1000 made; remove=unlink; $remove made; true`).
		WantStderr("refused command unlink made")
	var tasks []api.Task
	s.JSON(&tasks, "tasks")
	s.Must("export", tasks[0].ID, "out")
	wantEqual(t, "the file of another user inside", s.Read("out/made"), "made\n")
}
