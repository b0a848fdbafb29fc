package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
)

// taskGroup holds every sandbox of one task, and goes with the last. Its fields belong to Manager.tasksMu.
type taskGroup struct {
	sandboxes []*Sandbox
	limits    cgroup.Limits // as last set
}

func ownerGroup(uid uint32) string { return fmt.Sprintf("user-%d", uid) }

// A tenant's tasks lie in its patron's group, under the one allowance.
func (s *Sandbox) taskGroup() string {
	return path.Join(ownerGroup(s.spec.Owner.Unix().UID), s.spec.Task)
}

// joinTask makes no group: that comes about with the sandbox's own.
func (s *Sandbox) joinTask() {
	m := s.manager
	m.tasksMu.Lock()
	defer m.tasksMu.Unlock()
	if m.tasks[s.taskGroup()] == nil {
		m.tasks[s.taskGroup()] = &taskGroup{}
	}
	task := m.tasks[s.taskGroup()]
	task.sandboxes = append(task.sandboxes, s)
}

func (s *Sandbox) leaveTask() error {
	m, task := s.manager, s.taskGroup()
	m.tasksMu.Lock()
	defer m.tasksMu.Unlock()
	group := m.tasks[task]
	group.sandboxes = slices.DeleteFunc(group.sandboxes, func(other *Sandbox) bool { return other == s })
	if len(group.sandboxes) > 0 {
		return nil
	}
	delete(m.tasks, task)
	return m.cgroups.Remove(task)
}

// siblings lists the task's sandboxes that are built, this one included.
func (s *Sandbox) siblings() []*Sandbox {
	m := s.manager
	m.tasksMu.Lock()
	defer m.tasksMu.Unlock()
	task := m.tasks[s.taskGroup()]
	if task == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(task.sandboxes), func(each *Sandbox) bool { return !each.built.Load() })
}

// CheckLimits refuses limits that this host cannot enforce.
func (m *Manager) CheckLimits(limits cgroup.Limits) error {
	for controller, wanted := range map[string]bool{"cpu": limits.CPUs > 0, "memory": limits.Memory > 0} {
		if wanted && (m.cgroups == nil || !m.cgroups.CanLimit(controller)) {
			return api.Errorf(api.KindIsolation, "this host cannot enforce a %s limit: that cgroup controller does not reach the daemon", controller).
				WithFix("run the daemon as a systemd service with Delegate=yes, or lift the limit")
		}
	}
	return nil
}

// LimitTask caps all sandboxes of this one's task together.
func (s *Sandbox) LimitTask(limits cgroup.Limits) error {
	m := s.manager
	m.tasksMu.Lock()
	defer m.tasksMu.Unlock()
	task := m.tasks[s.taskGroup()]
	if task == nil || task.limits == limits {
		return nil
	}
	if err := m.CheckLimits(limits); err != nil {
		return err
	}
	// A failure may leave some of them set, which no later limits must be taken to equal.
	task.limits = cgroup.Limits{Memory: -1}
	if err := m.cgroups.Limit(s.taskGroup(), limits); err != nil {
		return err
	}
	task.limits = limits
	return nil
}

// TaskMemory returns how much memory the task's sandboxes have now, and have had at most, if the kernel tells.
func (s *Sandbox) TaskMemory() (now, peak int64) { return s.manager.cgroups.Memory(s.taskGroup()) }

// PauseTask holds every command of the task still until resume is called.
func (s *Sandbox) PauseTask() (resume func()) {
	// Init goes on, or the sandbox would outlive a daemon that died meanwhile.
	return s.manager.cgroups.Freeze(path.Join(s.taskGroup(), "*", leafPrefix+"*"))
}

// LimitAll caps all sandboxes together.
func (m *Manager) LimitAll(limits cgroup.Limits) error {
	if m.cgroups == nil {
		return nil
	}
	return m.cgroups.Limit("", limits)
}

// LimitOwners gives new limits to the owners who have had a sandbox.
func (m *Manager) LimitOwners(limits func(uid uint32) cgroup.Limits) (err error) {
	m.mu.Lock()
	owners := slices.Collect(maps.Keys(m.limits))
	m.mu.Unlock()
	for _, uid := range owners {
		err = errors.Join(err, m.limitOwner(uid, limits(uid)))
	}
	return err
}

func (m *Manager) limitOwner(uid uint32, limits cgroup.Limits) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, ok := m.limits[uid]; ok && known == limits {
		return nil
	}
	if err := m.cgroups.Limit(ownerGroup(uid), limits); err != nil {
		return err
	}
	m.limits[uid] = limits
	return nil
}
