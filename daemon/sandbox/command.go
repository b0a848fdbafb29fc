package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/sandbox/guest"
)

const (
	leafPrefix     = "command-"
	maxSpareLeaves = 32
	// leftoverInterval is how often a command's leftovers are looked for.
	leftoverInterval = 250 * time.Millisecond
)

// ErrEnded means that the sandbox ended under a command.
var ErrEnded = errors.New("the sandbox ended")

// Command is a program that runs in a sandbox.
type Command struct {
	sandbox  *Sandbox
	exchange *wire.Conn
	leaf     *cgroup.Leaf
	endWatch func()
	endExecs func()
	aborted  atomic.Bool
}

// Run starts a command and returns it with the descriptors of [api.Started].
// Judge is nil unless [Spec.JudgeExecs] is set. The caller must call [Command.Wait].
func (s *Sandbox) Run(request guest.Command, observer Observer, judge ExecJudge) (*Command, []*os.File, error) {
	leaf, err := s.takeLeaf()
	if err != nil {
		return nil, nil, err
	}
	command := &Command{sandbox: s, leaf: leaf, endWatch: s.watch(leaf, observer), endExecs: s.judgeExecs(leaf, request.Argv, judge)}
	var streams []*os.File
	if command.exchange, err = s.control.Open(guest.CallStart, request, leaf.File); err == nil {
		started := errors.New("started")
		_, err = command.exchange.Await(nil, func(event *wire.Message) error {
			streams = event.Files
			return started
		})
		if errors.Is(err, started) {
			return command, streams, nil
		}
		_ = command.exchange.Close()
	}
	_ = command.clear(command.isEmpty())
	if _, told := errors.AsType[*api.Error](err); !told {
		err = errors.Join(ErrEnded, err)
	}
	return nil, nil, err
}

func (s *Sandbox) takeLeaf() (*cgroup.Leaf, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrEnded
	}
	if last := len(s.spare) - 1; last >= 0 {
		leaf := s.spare[last]
		s.spare = s.spare[:last]
		return leaf, nil
	}
	s.leaves++
	uid, _ := s.spec.Owner.HostIDs()
	return cgroup.NewLeaf(filepath.Join(s.manager.cgroups.Dir(s.group), fmt.Sprint(leafPrefix, s.leaves)), uid)
}

// Signal sends a signal to the command's process group.
func (c *Command) Signal(number int) error { return c.exchange.Send(api.MessageSignal, number) }

// Abort makes Wait kill the command. It may be called at any time.
func (c *Command) Abort() {
	c.aborted.Store(true)
	_ = c.exchange.Close()
}

// Activity samples what the command's processes have done.
func (c *Command) Activity() cgroup.Activity { return c.leaf.Activity() }

// Exit is how a command ended.
type Exit struct {
	Code int
	// Leftovers names what still ran when the command exited.
	Leftovers []string
}

// Wait returns once the command and all that it started have ended.
// It returns ErrEnded, with a code for SIGKILL, if the sandbox ended first.
// With no outlived it kills the leftovers. Otherwise, if there are any, it calls that and waits for them.
func (c *Command) Wait(outlived func(exitCode int)) (Exit, error) {
	exit := Exit{Code: 128 + 9}
	_, waitErr := c.exchange.Await(&exit.Code, nil)
	_ = c.exchange.Close()
	programs, err := c.leaf.Programs()
	empty := err == nil && len(programs) == 0
	if waitErr == nil {
		exit.Leftovers = programs
	}
	if len(exit.Leftovers) > 0 && outlived != nil && !c.aborted.Load() {
		outlived(exit.Code)
		empty = c.awaitLeftovers()
	}
	err = c.clear(empty)
	if errors.Is(waitErr, io.ErrUnexpectedEOF) {
		err = errors.Join(ErrEnded, err)
	}
	return exit, err
}

// awaitLeftovers reports whether they have ended by themselves.
func (c *Command) awaitLeftovers() bool {
	for ticks := time.Tick(leftoverInterval); !c.aborted.Load(); {
		select {
		case <-c.sandbox.exited:
			return false
		case <-ticks:
			if c.isEmpty() {
				return true
			}
		}
	}
	return false
}

func (c *Command) isEmpty() bool {
	programs, err := c.leaf.Programs()
	return err == nil && len(programs) == 0
}

// clear empties the command's cgroup and gives it up.
func (c *Command) clear(empty bool) error {
	c.endExecs()
	if empty {
		c.endWatch() // before the next command can have the leaf
		if c.sandbox.keepSpare(c.leaf) {
			return nil
		}
	} else {
		defer c.endWatch()
	}
	err := c.leaf.Kill()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // it went with the sandbox
	}
	return errors.Join(err, c.leaf.Remove())
}

func (s *Sandbox) keepSpare(leaf *cgroup.Leaf) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.spare) >= maxSpareLeaves {
		return false
	}
	s.spare = append(s.spare, leaf)
	return true
}
