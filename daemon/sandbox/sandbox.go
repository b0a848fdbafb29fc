package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/runc/libcontainer"
	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/sandbox/network"
	"github.com/runeward/runeward/ebpf/witness"
	"github.com/runeward/runeward/internal/failpoint"
)

// initTimeout bounds the wait for an answer of init's that no command delays.
const initTimeout = 30 * time.Second

// Spec describes a sandbox.
type Spec struct {
	Task     string
	Hostname string
	Owner    identity.Owner
	Network  network.Mode
	Limits   cgroup.Limits // on all of the owner's sandboxes together
	// Binaries are the paths inside that [Sandbox.HeldOnlyBy] may be asked about.
	Binaries []string
	// JudgeExecs holds every execve for the [ExecJudge] of its command.
	JudgeExecs bool
	Walls      Walls
	// Powers lets root in an image install packages. The owner must be shifted.
	Powers bool
	// WritesHost says that the view has a hole through which real files can be written.
	WritesHost bool
	// Furnish returns the view, whose mounts the sandbox takes over, and its
	// writable paths. It runs while the network is being made.
	Furnish func() (view mount.View, writable []string, err error)
}

// Sandbox is a running init, ready for commands.
type Sandbox struct {
	Network *network.Network

	manager   *Manager
	spec      Spec
	name      string
	group     string
	writable  []string // paths inside
	container *libcontainer.Container
	mounts    *os.File // init's mount namespace, while the sandbox is being built
	control   *wire.Conn
	exited    chan struct{} // closed when init has been reaped

	witness     *witness.Sandbox // nil if there is none
	unwitnessed error            // why not, although it has loaded
	overlooking sync.Once
	binaries    map[string]pinned // by path

	execs       sync.Map // *commandExecs, by the name of the leaf
	built       atomic.Bool
	memoryKills atomic.Uint64
	findShm     sync.Once

	mu     sync.Mutex
	leaves int
	spare  []*cgroup.Leaf // empty, and never killed
	closed bool
	shm    *os.File // nil until it is measured
}

// Start builds a sandbox. The caller has checked [Manager.Protections].
func (m *Manager) Start(spec Spec) (*Sandbox, error) {
	s := &Sandbox{manager: m, spec: spec, name: fmt.Sprintf("%s-%d", spec.Task, m.serial.Add(1))}
	s.group = path.Join(s.taskGroup(), s.name)
	if err := m.limitOwner(spec.Owner.Unix().UID, spec.Limits); err != nil {
		return nil, err
	}
	s.joinTask()
	if err := s.build(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.built.Store(true)
	return s, nil
}

// build starts init and assembles its view side by side. Init does nothing
// until it is told to confine itself, by which time it has both.
func (s *Sandbox) build() error {
	makeNetwork := sync.OnceValue(func() (err error) {
		s.Network, err = s.manager.network.Create(s.spec.Network)
		return err
	})
	var tree *os.File
	var writable []string
	var steps errgroup.Group
	steps.Go(func() error {
		if err := makeNetwork(); err != nil {
			return err
		}
		return s.startInit()
	})
	steps.Go(func() (err error) {
		var view mount.View
		if view, writable, err = s.spec.Furnish(); err == nil {
			writable, err = s.furnishWalls(&view, writable)
		}
		err = errors.Join(err, makeNetwork())
		defer view.Close() // a view that failed may hold mounts too
		if err != nil {
			return err
		}
		view.UID, view.GID = s.spec.Owner.HostIDs()
		if tree, err = mount.Assemble(s.Network.Namespace, view); err != nil {
			return fmt.Errorf("assemble the view: %w", err)
		}
		return nil
	})
	err := steps.Wait()
	defer tree.Close()
	defer s.mounts.Close()
	if err != nil {
		return err
	}
	failpoint.Hit("sandbox-started")
	if err := mount.Install(s.mounts, tree); err != nil {
		return fmt.Errorf("install the view: %w", err)
	}
	s.writable = append([]string{sharedMemory}, writable...)
	if err := s.confine(); err != nil {
		return err
	}
	if s.spec.JudgeExecs {
		if err := s.listenToExecs(); err != nil {
			return err
		}
	}
	return s.pinBinaries()
}

func (s *Sandbox) confine() error {
	confinement := guest.Confinement{
		Root: mount.ViewDir, UID: s.spec.Owner.Inside().UID, Powers: s.spec.Powers && s.spec.Owner.Shifted(),
		Writable: s.writable, Landlock: landlockABI() >= minimumLandlock,
	}
	if hasSeccomp() {
		var err error
		if confinement.CommandSeccomp, err = s.commandFilter(); err != nil {
			return err
		}
		confinement.Seccomp = s.manager.filter
	}
	if err := s.addWalls(&confinement); err != nil {
		return err
	}
	uid, _ := s.spec.Owner.HostIDs()
	dir := s.manager.cgroups.Dir(s.group)
	err := errors.Join(
		s.control.SetDeadline(time.Now().Add(initTimeout)),
		s.control.Send(guest.MessageConfine, confinement),
		s.Network.Fence(dir),
		cgroup.Delegate(dir, uid),
	)
	if err != nil {
		return err
	}
	s.attachWitness(dir)
	if _, err := s.control.Await(nil, nil); err != nil {
		return fmt.Errorf("confine init: %w", err)
	}
	return s.control.SetDeadline(time.Time{})
}

// Exited is closed when init has ended, and every process with it.
func (s *Sandbox) Exited() <-chan struct{} { return s.exited }

// Close ends the sandbox's processes and removes it. The network goes last,
// and stays if a process survives, so that nothing ever runs unfenced.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	if s.control != nil {
		_ = s.control.Close()
	}
	for _, leaf := range s.spare {
		_ = leaf.File.Close()
	}
	_ = s.shm.Close()
	for _, binary := range s.binaries {
		_ = binary.file.Close()
	}
	if s.witness != nil {
		_ = s.witness.Close()
	}
	if err := s.destroyContainer(); err != nil {
		return fmt.Errorf("remove sandbox %s: %w", s.name, err)
	}
	if s.Network == nil {
		return s.leaveTask()
	}
	return errors.Join(s.leaveTask(), s.Network.Close())
}
