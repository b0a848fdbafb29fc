package integration

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/harness"
)

// toolchainsDir is where a user's toolchains are, in the home.
const toolchainsDir = "sdk"

// toolchainQuestions print the directory in which each of the machine's toolchains is installed.
var toolchainQuestions = map[string][]string{
	"go":   {"go", "env", "GOROOT"},
	"node": {"node", "-p", "path.join(process.execPath, '../..')"},
	"rust": {"rustc", "--print", "sysroot"},
}

func findToolchain(t *testing.T, name string) string {
	t.Helper()
	question := exec.Command(toolchainQuestions[name][0], toolchainQuestions[name][1:]...)
	// Under sudo, rustup would look in the wrong home.
	question.Env = append(os.Environ(), "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(question.Path, "../../../.rustup")))
	answer, err := question.Output()
	if err != nil {
		t.Fatalf("this test needs %s: %v", question.Args[0], err)
	}
	return strings.TrimSpace(string(answer))
}

// withToolchain installs one of the machine's toolchains in the user's home, by
// a read-only mount. One that is part of the system stays where it is.
func withToolchain(t *testing.T, s *harness.Session, name string) *harness.Session {
	t.Helper()
	source := findToolchain(t, name)
	if source == "/usr" {
		return s
	}
	dir := s.In(filepath.Join(s.Home, toolchainsDir, name)).Dir
	harness.Check(t, unix.Mount(source, dir, "", unix.MS_BIND, ""))
	t.Cleanup(func() { harness.Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	harness.Check(t, unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
	return withOnPath(s, dir+"/bin")
}

func withOnPath(s *harness.Session, dir string) *harness.Session {
	return s.With("PATH=" + dir + ":" + s.Outside(`printf %s "$PATH"`).Stdout)
}

// freezeHome returns a check that nothing in the real home, the project included, has changed since.
func freezeHome(t *testing.T, s *harness.Session) (check func()) {
	list := func() []string {
		return strings.Split(s.In(s.Home).Outside(`find . -xdev -printf '%p %m %s %T@ %C@\n'`).Stdout, "\n")
	}
	before := list()
	return func() {
		t.Helper()
		after := list()
		if !slices.Equal(after, before) {
			t.Errorf("the real home changed: %q", slices.DeleteFunc(after, func(entry string) bool { return slices.Contains(before, entry) }))
		}
	}
}
