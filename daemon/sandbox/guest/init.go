package guest

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/internal/osthread"
)

type supervisor struct {
	owner    *osthread.Thread // has the uid of commands
	opener   *osthread.Thread // likewise
	profiles [][]byte

	mu      sync.Mutex // held from a fork until its pid is in exits
	exits   map[int]chan<- unix.WaitStatus
	spawned chan struct{}
}

// Main serves the daemon until it hangs up.
func Main() error {
	control, err := wire.FromFD(ControlFD)
	if err != nil {
		return err
	}
	message, err := control.Receive()
	if err != nil {
		return fmt.Errorf("only runewardd starts this program: %w", err)
	}
	var confinement Confinement
	if err := message.Decode(&confinement); err != nil {
		return err
	}
	// Go's own handlers would exit on these. Catching rather than ignoring
	// them also gives commands the default dispositions.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT,
		unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS)

	owner, opener, err := confine(confinement)
	if err := errors.Join(err, control.Reply(nil, err)); err != nil {
		return err
	}
	s := &supervisor{owner: owner, opener: opener, profiles: confinement.Profiles, exits: map[int]chan<- unix.WaitStatus{}, spawned: make(chan struct{}, 1)}
	go s.reap()
	_, err = control.Serve(map[string]wire.Handler{CallStart: s.run, CallOpen: s.open, CallFile: s.file, CallNotify: s.notify, CallInspect: wire.Handle(s.inspect)})
	return err
}

// reap collects every child, orphans included, for the life of the process.
func (s *supervisor) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			<-s.spawned
		}
		if err != nil {
			continue
		}
		s.mu.Lock()
		// A child that asked to be traced reports its stops too.
		if exit, ok := s.exits[pid]; ok && !status.Stopped() {
			delete(s.exits, pid)
			exit <- status
		}
		s.mu.Unlock()
	}
}

func (s *supervisor) run(exchange *wire.Conn, request *wire.Message) (any, []*os.File, error) {
	defer request.Close()
	var command Command
	if err := request.Decode(&command); err != nil {
		return nil, nil, err
	}
	if len(request.Files) != 1 || len(command.Argv) == 0 {
		return nil, nil, errors.New("a command needs a program and a cgroup")
	}
	exit := make(chan unix.WaitStatus, 1)
	var pid int
	var streams *stdio
	err := s.owner.Do(func() (err error) {
		if streams, err = openStdio(command.Stdio); err != nil {
			return err
		}
		defer streams.closeNear()
		s.mu.Lock()
		defer s.mu.Unlock()
		if pid, err = spawn(command, streams, request.Files[0], s.profiles); err != nil {
			wire.CloseFiles(streams.far)
			return err
		}
		s.exits[pid] = exit
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	select {
	case s.spawned <- struct{}{}:
	default:
	}
	err = exchange.Send(api.EventStarted, nil, streams.far...)
	wire.CloseFiles(streams.far)
	if err != nil {
		return nil, nil, err
	}
	go s.forwardSignals(exchange, pid)

	status := <-exit
	if status.Signaled() {
		return 128 + int(status.Signal()), nil, nil
	}
	return status.ExitStatus(), nil, nil
}

// forwardSignals returns when the exchange is closed.
func (s *supervisor) forwardSignals(exchange *wire.Conn, pid int) {
	for {
		message, err := exchange.Receive()
		if err != nil {
			return
		}
		var number unix.Signal
		if message.Decode(&number) != nil {
			continue
		}
		_ = s.owner.Do(func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if _, running := s.exits[pid]; !running {
				return nil
			}
			return unix.Kill(-pid, number)
		})
	}
}
