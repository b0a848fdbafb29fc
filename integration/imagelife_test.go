package integration

// What any task can rely on holds in an image too.

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func TestImageTaskOutlivesItsDaemon(t *testing.T) {
	reference := pushShell(t, v1.Config{})
	for first, script := range map[string]string{"path": `grep -q made "$(runeward path)/dir/file"`, "home": "runeward home"} {
		t.Run(first, func(t *testing.T) {
			d, s := memberProject(t, harness.Options{})
			putInImage(s, reference)
			s.NewTask()
			job := s.Start("exec", "--", "sh", "-ec", `for d in /kept ./dir ~/own; do
				mkdir -m 700 $d; echo made >$d/file; chown -R 7:7 $d; done; echo ready; sleep 86400`)
			job.AwaitOutput("ready")
			d.Kill()
			job.Wait()
			harness.Await(t, "the command to end", func() bool { return len(d.Find("86400")) == 0 })
			d.Restart()
			s.Outside(script)
			s.Must("diff").WantStdout("+made")
			s.Must("home").WantStdout("own/file")
			s.Inside("cat /kept/file").WantStdout("made")
		})
	}
}

func TestImageTaskUsesASecret(t *testing.T) {
	world, _, s := inspectingProject(t)
	host := world.Host(t, "api")
	const value = "dummy-93c1d7e0b5a24f68"
	putInImage(s, mock.StartImageRegistry(t, "").Push(t, "curl:1", mock.Image(t, v1.Config{}, mock.ShellLayer(t, "curl"))))
	storeSecret(s, "API_TOKEN", value, host)
	s.NewTask()
	s.Inside(`env; curl -fsS -H "Authorization: Bearer $API_TOKEN" ` + host.SecureURL()).WantNo(value)
	wantEqual(t, "the credential", lastHeader(t, host, "Authorization"), "Bearer "+value)
}

func TestImageRootCountsAsTheTasksDisk(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	putInImage(s, mock.StartImageRegistry(t, "").Push(t, "head:1", mock.Image(t, v1.Config{}, mock.ShellLayer(t, "head"))))
	task := s.NewTask()
	s.Must("limits", "--task", task, "disk=8MB")
	s.Run("exec", "--", "sh", "-c", "head -c 20M /dev/zero >/big; sleep 86400").WantStderr("the disk limit is 8MB")
	s.Inside("rm /big")
	s.Inside("head -c 1M /dev/zero >/small")
}

func TestImageIsEnteredOnATerminal(t *testing.T) {
	reference := mock.StartImageRegistry(t, "").Push(t, "tty:1", mock.Image(t, v1.Config{}, mock.ShellLayer(t, "tty")))
	asUserAndRoot(t, func(_ *testing.T, _ *harness.Daemon, s *harness.Session) {
		for _, user := range []string{"root", "app"} {
			s.Write(s.Home+"/.config/runeward/chosen.toml", imageCharter(reference, "user = '"+user+"'"))
			console := s.Console(s.Command("runeward", "enter", "chosen"))
			console.Type("echo on $(stat -c %U $(tty)) >$(tty); echo $((6*7)) >/dev/stderr; echo $((7*8)) >/dev/tty; exit 5\n", "on "+user, "42", "56")
			console.Wait().WantCode(5).WantNo("job control")
			s.Must("gc")
		}
	})
}
