package harness

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Session is a user at a prompt, with a clean environment. Its methods return
// changed copies, so one can be shared.
type Session struct {
	User User
	Home string
	Dir  string   // the current directory
	Env  []string // of two entries for one name, the later counts

	t T
}

// As returns a session in the user's home, which is this daemon's alone and
// starts with only a git identity.
func (d *Daemon) As(user User) *Session {
	d.t.Helper()
	home := filepath.Join(d.Dir, "home", user.Name)
	s := &Session{User: user, Home: home, Dir: home, t: d.t, Env: []string{
		"HOME=" + home, "USER=" + user.Name, "LOGNAME=" + user.Name, "LANG=C.UTF-8",
		"PATH=" + BinDir() + ":" + systemPath, "RUNEWARD_SOCKET=" + d.Socket,
	}}
	if _, err := os.Stat(home); err != nil {
		Check(d.t, os.MkdirAll(filepath.Dir(home), 0o755))
		s.Write(".gitconfig", "[user]\n\tname = "+user.Name+"\n\temail = "+user.Name+"@runeward.test\n[init]\n\tdefaultBranch = main\n")
	}
	return s
}

// For returns the session reporting to t, for a subtest that shares a daemon.
func (s Session) For(t T) *Session {
	s.t = t
	return &s
}

// In returns the session in another directory, which it makes if need be.
func (s Session) In(dir string) *Session {
	s.t.Helper()
	s.Dir = s.Path(dir)
	Check(s.t, s.makeDir(s.Dir))
	return &s
}

// With returns the session with more NAME=VALUE variables.
func (s Session) With(variables ...string) *Session {
	s.Env = slices.Concat(s.Env, variables)
	return &s
}

// Path resolves name against the current directory.
func (s Session) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Dir, name)
}

func (s Session) makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(s.makeDir(filepath.Dir(dir)), os.Mkdir(dir, 0o755), s.own(dir))
}

func (s Session) own(path string) error { return os.Lchown(path, int(s.User.UID), int(s.User.UID)) }

// Write makes a file, and its missing parents, that the user owns.
func (s Session) Write(name, content string) {
	s.t.Helper()
	path := s.Path(name)
	Check(s.t, errors.Join(s.makeDir(filepath.Dir(path)), os.WriteFile(path, []byte(content), 0o644), s.own(path)))
}

// Read returns a file's content, read with root's rights.
func (s Session) Read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.Path(name))
	Check(s.t, err)
	return string(content)
}

// Exists reports whether there is an entry, be it a dangling link.
func (s Session) Exists(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return err == nil
}

// Command prepares any program to run as the user, outside a sandbox and with
// no terminal. A bare name is looked for in [BinDir], then on the caller's PATH.
func (s Session) Command(program string, args ...string) *exec.Cmd {
	if ours, err := exec.LookPath(filepath.Join(BinDir(), program)); err == nil {
		program = ours
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = s.Dir, append(slices.Clone(s.Env), "PWD="+s.Dir)
	command.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Credential: &syscall.Credential{Uid: s.User.UID, Gid: s.User.UID, Groups: s.User.Groups},
	}
	return command
}

// Run runs the client to its end, whatever its exit code.
func (s Session) Run(args ...string) Result {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Must runs the client, and ends the test unless it exits with 0.
func (s Session) Must(args ...string) Result {
	s.t.Helper()
	return s.Run(args...).WantCode(0)
}

// Start runs the client in the background.
func (s Session) Start(args ...string) *Job {
	s.t.Helper()
	return s.Spawn(s.Command("runeward", args...))
}

// JSON runs a verb with --json, which must succeed, and decodes its output.
func (s Session) JSON(into any, verb ...string) {
	s.t.Helper()
	Check(s.t, json.Unmarshal([]byte(s.Must(append(slices.Clone(verb), "--json")...).Stdout), into))
}

// NewTask runs `new` and returns the task's id.
func (s Session) NewTask(args ...string) string {
	s.t.Helper()
	return strings.Fields(s.Must(append([]string{"new"}, args...)...).WantStdout("task ").Stdout)[1]
}

// Inside runs a script with `sh -e` in the current directory's task. It must succeed.
func (s Session) Inside(script string) Result {
	s.t.Helper()
	return s.Must("exec", "--", "sh", "-ec", script)
}

// Outside runs a script with `sh -e` on the real files. It must succeed.
func (s Session) Outside(script string) Result {
	s.t.Helper()
	return s.Spawn(s.Command("sh", "-ec", script)).Wait().WantCode(0)
}
