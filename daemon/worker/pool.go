// Package worker starts the unprivileged processes that do the daemon's risky
// work, and keeps each for as long as it is used.
//
// A worker has no capability, whatever its uid, and dies with the daemon.
// The daemon trusts nothing that a worker says beyond its owner's own affairs.
package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/internal/failpoint"
	"github.com/runeward/runeward/internal/osthread"
)

// Role is a kind of worker. It is also the argument that makes the daemon's program one.
type Role string

// Roles.
const (
	Files Role = "files-worker"
	Proxy Role = "proxy-worker"
	// These are runeward-tools, whose libraries would slow each start of the daemon's program.
	Engine Role = "engine-worker"
	Fetch  Role = "fetch-worker"
	Export Role = "export-worker"
)

// linger is how long an unused worker waits for the next request.
const linger = time.Minute

// Pool holds the running workers.
type Pool struct {
	spawner *osthread.Thread
	tools   string // the path of runeward-tools

	mu      sync.Mutex
	workers map[string]*process
	closed  bool
	reapers sync.WaitGroup
}

type process struct {
	link    *wire.Conn
	command *exec.Cmd
	exited  chan struct{}
	leases  int
	idle    *time.Timer
}

// NewPool returns an empty pool.
func NewPool(tools string) (*Pool, error) {
	spawner, err := osthread.Start(withholdPrivilege)
	if err != nil {
		return nil, fmt.Errorf("prepare to start workers: %w", err)
	}
	return &Pool{spawner: spawner, tools: tools, workers: map[string]*process{}}, nil
}

// withholdPrivilege leaves this thread its capabilities, so that a child can
// change uid, but lets none survive an exec, not even under uid 0.
func withholdPrivilege() error {
	const noRoot, noRootLocked = 1 << 0, 1 << 1
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	return errors.Join(
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Prctl(unix.PR_SET_SECUREBITS, noRoot|noRootLocked, 0, 0, 0),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	)
}

// Lease keeps a worker running until it is released.
type Lease struct {
	*wire.Conn
	pool   *Pool
	key    string
	worker *process
}

// Acquire returns the user's worker for a role. To start one it calls
// resources, if set, for the directories that the worker is given.
func (p *Pool) Acquire(role Role, user identity.User, resources func() ([]*os.File, error)) (*Lease, error) {
	key := string(role) + user.Key()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the daemon is stopping")
	}
	worker := p.workers[key]
	if worker == nil {
		var err error
		if worker, err = p.start(role, user, resources); err != nil {
			return nil, fmt.Errorf("start %s: %w", role, err)
		}
		p.workers[key] = worker
		p.reapers.Go(func() { p.reap(key, worker) })
	}
	worker.leases++
	return &Lease{Conn: worker.link, pool: p, key: key, worker: worker}, nil
}

func newCommand(role Role, user identity.User) *exec.Cmd {
	command := exec.Command("/proc/self/exe", string(role))
	command.Args[0] = "runewardd"
	command.Dir = "/"
	command.Env = append([]string{}, failpoint.Environ()...)
	// Through a pipe: the daemon's own stderr may be an administrator's terminal.
	command.Stderr = struct{ io.Writer }{os.Stderr}
	command.WaitDelay = time.Second
	command.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: user.Groups},
		Setsid:     true,
		Pdeathsig:  syscall.SIGKILL,
	}
	return command
}

func (p *Pool) start(role Role, user identity.User, resources func() ([]*os.File, error)) (*process, error) {
	command := newCommand(role, user)
	link, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	command.ExtraFiles = []*os.File{far}
	defer func() { wire.CloseFiles(command.ExtraFiles) }()
	if resources != nil {
		var dirs []*os.File
		dirs, err = resources()
		command.ExtraFiles = append(command.ExtraFiles, dirs...)
	}
	if err == nil && role != Files && role != Proxy {
		err = p.runTools(command)
	}
	if err == nil {
		err = p.spawner.Do(command.Start)
	}
	if err != nil {
		return nil, errors.Join(err, link.Close())
	}
	return &process{link: link, command: command, exited: make(chan struct{})}, nil
}

// runTools goes by a descriptor, since the worker's uid may be unable to reach the program's path.
func (p *Pool) runTools(command *exec.Cmd) error {
	program, err := os.OpenFile(p.tools, unix.O_PATH, 0)
	if err != nil {
		return fmt.Errorf("%s must lie beside runewardd: %w", api.ToolsProgram, err)
	}
	command.Path, command.Args[0] = fmt.Sprint("/proc/self/fd/", linkFD+len(command.ExtraFiles)), api.ToolsProgram
	command.ExtraFiles = append(command.ExtraFiles, program)
	return nil
}

func (p *Pool) reap(key string, worker *process) {
	_ = worker.command.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retire(key, worker)
	close(worker.exited)
}

// retire needs p.mu.
func (p *Pool) retire(key string, worker *process) {
	if p.workers[key] == worker {
		delete(p.workers, key)
	}
	_ = worker.link.Close()
	_ = worker.command.Process.Kill()
}

// Discard kills a worker that has failed and waits until it is gone, so that
// it cannot still be writing when its successor starts.
func (l *Lease) Discard() {
	l.pool.mu.Lock()
	l.pool.retire(l.key, l.worker)
	l.pool.mu.Unlock()
	<-l.worker.exited
}

// Release ends the lease.
func (l *Lease) Release() {
	p, worker := l.pool, l.worker
	p.mu.Lock()
	defer p.mu.Unlock()
	if worker.leases--; worker.leases > 0 {
		return
	}
	if worker.idle != nil {
		worker.idle.Reset(linger)
		return
	}
	worker.idle = time.AfterFunc(linger, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if worker.leases == 0 {
			p.retire(l.key, worker)
		}
	})
}

// Close ends every worker.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for key, worker := range p.workers {
		p.retire(key, worker)
	}
	p.mu.Unlock()
	p.reapers.Wait()
	p.spawner.Close()
}
