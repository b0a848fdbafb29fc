package harness

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Options vary a daemon. The zero value is the shipped defaults.
type Options struct {
	// Failpoint is NAME, NAME:N or NAME:N:stop. It applies to the first start only.
	Failpoint string
	// Env is added to the environment at every start.
	Env []string
	// HostConfig is the content of host.toml. The machine's own is never read.
	HostConfig string
	// StateSize, in bytes, gives the state directory a file system of its own.
	StateSize int64
	// Wrapper is a command that the daemon's is appended to. It must end in an exec.
	Wrapper []string
}

// Daemon is one installation: a state directory, a socket, users' homes and,
// while it runs, a runewardd.
type Daemon struct {
	Dir      string // holds the rest; anyone may read it
	Socket   string
	StateDir string
	Config   string // the path of host.toml

	t       T
	options Options
	cgroup  string   // in the version 2 hierarchy; the daemon starts in it
	trees   []string // the top directories of the cgroups that the daemon made
	process *exec.Cmd
	exited  chan struct{}
}

// Start returns a daemon that is ready. When the test ends it is stopped, and
// the test fails if the kernel still holds anything of it.
func Start(t T, options Options) *Daemon {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	Check(t, err)
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	d := &Daemon{
		Dir: dir, Socket: filepath.Join(dir, "daemon.sock"), StateDir: filepath.Join(dir, "state"),
		Config: filepath.Join(dir, "host.toml"), t: t, options: options,
	}
	Check(t, errors.Join(os.Chmod(dir, 0o755), os.WriteFile(d.Config, []byte(options.HostConfig), 0o644)))
	if options.StateSize > 0 {
		MountDisk(t, d.StateDir, options.StateSize)
	}
	d.cgroup, err = newCgroup("test-" + filepath.Base(dir))
	Check(t, err)
	t.Cleanup(d.close)
	d.RestartAt(options.Failpoint)
	return d
}

// Restart starts the daemon again, with no failpoint. It first stops one that is running.
func (d *Daemon) Restart() {
	d.t.Helper()
	d.RestartAt("")
}

// RestartAt is [Daemon.Restart] with a failpoint, which the workers share.
func (d *Daemon) RestartAt(failpoint string) {
	d.t.Helper()
	d.Stop()
	Check(d.t, d.launch(failpoint))
	Await(d.t, "the daemon to listen", func() bool { return !d.Running() || d.answers() })
	if !d.Running() {
		d.t.Fatalf("the daemon did not start: %v", d.process.ProcessState)
	}
	d.noteTrees()
}

func (d *Daemon) launch(failpoint string) error {
	log, err := os.OpenFile(d.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	group, err := openForStart(d.cgroup)
	if err != nil {
		return err
	}
	defer group.Close()
	argv := append(slices.Clone(d.options.Wrapper), filepath.Join(BinDir(), "runewardd"), "--config", d.Config)
	process := exec.Command(argv[0], argv[1:]...)
	process.Dir = "/"
	process.Env = append([]string{
		"PATH=" + systemPath, "RUNEWARD_SOCKET=" + d.Socket, "RUNEWARD_STATE_DIR=" + d.StateDir, "RUNEWARD_FAILPOINT=" + failpoint,
	}, d.options.Env...)
	process.Stdout, process.Stderr = log, log
	// If this program dies first, the daemon still clears up after itself.
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM, UseCgroupFD: true, CgroupFD: int(group.Fd())}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // the death signal follows the thread that forked
		started <- process.Start()
		_ = process.Wait()
		close(exited)
	}()
	if err := <-started; err != nil {
		return err
	}
	d.process, d.exited = process, exited
	return nil
}

// answers also waits for the socket's mode, which is set after it listens.
func (d *Daemon) answers() bool {
	info, err := os.Stat(d.Socket)
	if err != nil || info.Mode().Perm()&0o111 != 0 {
		return false
	}
	conn, err := net.Dial("unix", d.Socket)
	return err == nil && conn.Close() == nil
}

// PID is that of the latest runewardd.
func (d *Daemon) PID() int { return d.process.Process.Pid }

// Running reports whether the daemon has not yet exited.
func (d *Daemon) Running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return d.process != nil
	}
}

// Stop ends a running daemon as a service manager does, and expects a clean exit.
func (d *Daemon) Stop() {
	d.t.Helper()
	if !d.Running() {
		return
	}
	_ = d.process.Process.Signal(syscall.SIGTERM)
	Await(d.t, "the daemon to stop", func() bool { return !d.Running() })
	if !d.process.ProcessState.Success() {
		d.t.Errorf("the daemon stopped with %v", d.process.ProcessState)
	}
	d.letProcessesEnd() // a worker's children learn of its end by a signal, which nobody waits on
}

// Kill sends SIGKILL to the daemon alone, then acts as [Daemon.AwaitKilled].
func (d *Daemon) Kill() {
	d.t.Helper()
	Check(d.t, d.process.Process.Kill())
	d.AwaitKilled()
}

// AwaitKilled waits until the daemon has died of SIGKILL and all its processes have followed.
func (d *Daemon) AwaitKilled() {
	d.t.Helper()
	Await(d.t, "the daemon to die", func() bool { return !d.Running() })
	if d.process.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		d.t.Fatalf("the daemon ended with %v, want SIGKILL", d.process.ProcessState)
	}
	Await(d.t, "the daemon's processes to die with it", func() bool { return len(d.Processes()) == 0 })
}

func (d *Daemon) logPath() string { return filepath.Join(d.Dir, "daemon.log") }

// Log returns what every run of the daemon has printed so far.
func (d *Daemon) Log() string {
	log, _ := os.ReadFile(d.logPath())
	return string(log)
}

func (d *Daemon) close() {
	defer func() {
		if d.t.Failed() {
			d.t.Logf("daemon log:\n%s", d.Log())
		}
		Check(d.t, d.sweep())
	}()
	if d.process == nil {
		return
	}
	if !d.Running() && !d.process.ProcessState.Success() {
		if state := d.process.ProcessState; state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			d.t.Errorf("the daemon had ended with %v", state)
		}
		d.Restart() // only the next start clears up after a crash
	}
	d.Stop()
	if left := d.KernelObjects(); len(left) > 0 {
		d.t.Errorf("the stopped daemon left:\n%s", strings.Join(left, "\n"))
	}
}

// MountDisk mounts a new ext4 file system of the given size at dir until the
// test ends. It is empty and root's, and has no blocks reserved for root.
func MountDisk(t T, dir string, size int64) {
	t.Helper()
	image, err := os.CreateTemp(scratch, "disk")
	Check(t, err)
	defer os.Remove(image.Name())
	Check(t, errors.Join(image.Truncate(size), image.Close(), os.MkdirAll(dir, 0o755)))
	Check(t, runTool("mkfs.ext4", "-q", "-m0", "-b4096", "-Enodiscard,lazy_journal_init=1", image.Name()))
	Check(t, runTool("mount", "-o", "loop,noinit_itable", image.Name(), dir))
	t.Cleanup(func() {
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			t.Errorf("unmount %s: %v", dir, err)
		}
	})
	Check(t, os.Remove(filepath.Join(dir, "lost+found")))
}
