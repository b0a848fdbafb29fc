// Package sandbox builds sandboxes and runs commands in them.
//
// Nothing of a sandbox outlives the daemon but its empty cgroups, which the
// next [NewManager] removes: init exits when the daemon's end of its link
// closes, and its namespaces go with it. A command can start only once the
// view, the fence, Landlock and seccomp are all in place.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/sandbox/network"
	"github.com/runeward/runeward/ebpf/witness"
)

// maxIDMaps bounds those that are kept, since each Charter can name another user.
const maxIDMaps = 256

// Manager holds what all sandboxes share.
type Manager struct {
	Stage *mount.Stage

	runDir  string
	shelf   *mount.Shelf
	program *os.File // init, on the shelf
	filter  []byte
	cgroups *cgroup.Tree
	network *network.Manager
	witness func() (*witness.Witness, error) // waits until it has loaded
	// broken holds, by protection, why no sandbox can be built on this host.
	// The daemon still starts, so that doctor can say so and work can be committed.
	broken map[string]error
	serial atomic.Uint64

	mu     sync.Mutex
	idMaps map[string]*os.File
	limits map[uint32]cgroup.Limits // as last set, by owner

	tasksMu sync.Mutex
	tasks   map[string]*taskGroup // by group
}

// NewManager prepares the host. runDir is the daemon's own, and initProgram is runeward-init.
func NewManager(runDir, initProgram string) (*Manager, error) {
	m := &Manager{
		runDir: runDir, broken: map[string]error{}, idMaps: map[string]*os.File{},
		limits: map[uint32]cgroup.Limits{}, tasks: map[string]*taskGroup{},
	}
	content, err := os.ReadFile(initProgram)
	if err != nil {
		return nil, fmt.Errorf("runeward-init must lie beside runewardd: %w", err)
	}
	if err := errors.Join(os.RemoveAll(m.containersDir()), os.MkdirAll(runDir, 0o700)); err != nil {
		return nil, err
	}
	if m.filter, err = compileFilter(refusedCalls); err != nil {
		return nil, err
	}
	if m.Stage, err = mount.NewStage(); err != nil {
		return nil, err
	}
	m.witness = sync.OnceValues(loadWitness)
	go func() { _, _ = m.witness() }()
	m.shelf = m.Stage.NewShelf()
	if m.program, err = m.shelf.Program(content); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.cgroups, m.broken[protectionCgroups] = cgroup.Open(filepath.Join(runDir, "cgroups"))
	m.network, m.broken[protectionNetwork] = network.NewManager()
	return m, nil
}

func (m *Manager) containersDir() string { return filepath.Join(m.runDir, "containers") }

// Holds reports whether a process is inside one of the sandboxes.
func (m *Manager) Holds(pid int) bool { return m.cgroups != nil && m.cgroups.Holds(pid) }

// Close removes what the sandboxes shared. They must all be closed.
func (m *Manager) Close() error {
	var errs []error
	if m.network != nil {
		errs = append(errs, m.network.Close())
	}
	if loaded, err := m.witness(); err == nil {
		errs = append(errs, loaded.Close())
	}
	if m.cgroups != nil {
		errs = append(errs, m.cgroups.Remove(""))
	}
	for _, idMap := range m.idMaps {
		errs = append(errs, idMap.Close())
	}
	errs = append(errs, m.shelf.Close())
	m.Stage.Close()
	return errors.Join(errs...)
}

// IDMap returns a user namespace that has the given maps. The caller must not close it.
func (m *Manager) IDMap(ids identity.Maps) (*os.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if idMap, ok := m.idMaps[ids.Key()]; ok {
		return idMap, nil
	}
	// Only a process can make a namespace. Init waits for a message that never comes.
	link, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer link.Close()
	defer far.Close()
	holder := exec.Command("/proc/self/fd/4")
	holder.ExtraFiles = []*os.File{far, m.program}
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	holder.SysProcAttr.UidMappings, holder.SysProcAttr.GidMappings = ids.UIDs, ids.GIDs
	if err := holder.Start(); err != nil {
		return nil, fmt.Errorf("make a user namespace: %w", err)
	}
	idMap, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	_ = holder.Process.Kill()
	_ = holder.Wait()
	if err != nil {
		return nil, err
	}
	if len(m.idMaps) == maxIDMaps {
		clear(m.idMaps) // each is closed once nothing refers to it
	}
	m.idMaps[ids.Key()] = idMap
	return idMap, nil
}

// Expect begins, in the background, the slowest wait of a [Manager.Start] that is about to come.
func (m *Manager) Expect() { go cgroup.Prime() }
