package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/sandbox/guest"
)

// MaxExecs is how many of a command's execs are judged at once. The rest wait their turn.
const MaxExecs = 64

// Exec is a program that a process is about to execute. Another thread of that
// process could still change it, so judging it guards against mistakes alone.
type Exec struct {
	Path string
	Argv []string
	// Interpreter is the command line that the kernel makes of a script's.
	Interpreter []string
	// Unreadable says why Path and Argv are not all there.
	Unreadable error

	PID    uint32
	Dir    string
	Caller string // the name of the program that asks
	// Direct says that the caller is the command's first process, or a fork of it.
	Direct bool
}

// ExecJudge reports whether an exec may go on. It may block until ctx ends, and is called concurrently.
type ExecJudge func(ctx context.Context, exec Exec) bool

// commandExecs are the execs of one command.
type commandExecs struct {
	judge    ExecJudge
	argv     []string
	ctx      context.Context // ends with the command
	turns    chan struct{}
	launched atomic.Bool  // init's fork has become the command
	judging  sync.RWMutex // shared by the calls of judge
}

// listenToExecs precedes the first command.
func (s *Sandbox) listenToExecs() error {
	exchange, err := s.control.Open(guest.CallNotify, nil)
	if err != nil {
		return err
	}
	defer exchange.Close()
	_ = exchange.SetDeadline(time.Now().Add(initTimeout))
	files, err := exchange.Await(nil, nil)
	if err != nil || len(files) != 1 {
		wire.CloseFiles(files)
		return cmp.Or(err, errors.New("init's answer is malformed"))
	}
	go serveListener(files[0], s.answerExec)
	return nil
}

// judgeExecs puts a leaf's execs to judge until end is called.
func (s *Sandbox) judgeExecs(leaf *cgroup.Leaf, argv []string, judge ExecJudge) (end func()) {
	if judge == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	name, execs := filepath.Base(leaf.File.Name()), &commandExecs{judge: judge, argv: argv, ctx: ctx, turns: make(chan struct{}, MaxExecs)}
	s.execs.Store(name, execs)
	return func() {
		s.execs.Delete(name)
		cancel()
		execs.judging.Lock()
		defer execs.judging.Unlock()
	}
}

// answerExec refuses with EPERM, which unlike EACCES ends the C library's search of the PATH.
func (s *Sandbox) answerExec(call *heldCall) unix.Errno {
	caller := process(fmt.Sprint("/proc/", call.PID))
	found, _ := s.execs.Load(caller.leaf())
	execs, known := found.(*commandExecs)
	if !known {
		return unix.EPERM
	}
	// The command itself has been judged, and init can answer nothing until it has started.
	if !execs.launched.Load() && caller.runs(s.manager.program) {
		return 0
	}
	execs.launched.Store(true)
	execs.turns <- struct{}{}
	defer func() { <-execs.turns }()

	exec, errno := s.readExec(call, caller)
	if errno != 0 {
		return errno
	}
	exec.Direct = caller.hasArguments(execs.argv)
	execs.judging.RLock()
	defer execs.judging.RUnlock()
	ctx, cancel := call.whileWaiting(execs.ctx, caller)
	defer cancel()
	if ctx.Err() != nil || !call.waits() || !execs.judge(ctx, exec) {
		return unix.EPERM
	}
	return 0
}

// readExec gives the errno of an exec that cannot succeed, such as most of a search of the PATH.
// Failing it here, and not in the kernel, keeps a program that appears meanwhile from running unjudged.
func (s *Sandbox) readExec(call *heldCall, caller process) (exec Exec, _ unix.Errno) {
	dirFD, args := int32(unix.AT_FDCWD), call.Args[:]
	if call.Call == unix.SYS_EXECVEAT {
		dirFD, args = int32(args[0]), args[1:]
	}
	exec = Exec{PID: call.PID, Caller: caller.name()}
	exec.Dir, _ = caller.target("cwd")
	if exec.Path, exec.Argv, exec.Unreadable = caller.readCall(args[0], args[1]); errors.Is(exec.Unreadable, unix.E2BIG) {
		return exec, unix.E2BIG
	} else if exec.Unreadable != nil {
		return exec, 0
	}
	var absolute string
	if exec.Path, absolute, exec.Unreadable = caller.locate(dirFD, exec.Path); len(exec.Argv) == 0 {
		exec.Argv = []string{exec.Path}
	}
	if exec.Unreadable != nil || absolute == "" {
		return exec, 0
	}
	program, err := s.inspect(guest.Command{Argv: []string{absolute}})
	exec.Interpreter, exec.Unreadable = interpreted(program, exec.Path, exec.Argv), err
	return exec, unix.Errno(program.Errno)
}

// Interpreter returns the command line that the kernel would make of a command that is a script.
func (s *Sandbox) Interpreter(command guest.Command) ([]string, error) {
	program, err := s.inspect(command)
	return interpreted(program, program.Path, command.Argv), err
}

func interpreted(program guest.Program, path string, argv []string) []string {
	if program.Interpreter == nil {
		return nil
	}
	return slices.Concat(program.Interpreter, []string{path}, argv[1:])
}

// inspect has init look, so that root opens no path of the sandbox's.
func (s *Sandbox) inspect(command guest.Command) (program guest.Program, err error) {
	exchange, err := s.control.Open(guest.CallInspect, command)
	if err != nil {
		return program, err
	}
	defer exchange.Close()
	_ = exchange.SetDeadline(time.Now().Add(initTimeout))
	_, err = exchange.Await(&program, nil)
	return program, err
}
