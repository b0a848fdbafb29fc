package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// daemonLeaf is where the daemon moves itself on cgroup v2. It cannot remove that group.
	daemonLeaf = "daemon"
)

// newCgroup makes a group such as a service manager would delegate.
func newCgroup(name string) (string, error) {
	groups, err := cgroups.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	own := groups[""]
	dir := filepath.Join(cgroupRoot, "unified", own, name)
	if cgroups.IsCgroup2UnifiedMode() {
		// A group that holds processes, as ours does, cannot hand controllers down.
		dir = filepath.Join(cgroupRoot, filepath.Dir(own), name)
	}
	return dir, os.Mkdir(dir, 0o755)
}

// openForStart returns the group to start a daemon in: its leaf, if an earlier run made one.
func openForStart(dir string) (*os.File, error) {
	if leaf, err := os.Open(filepath.Join(dir, daemonLeaf)); err == nil {
		return leaf, nil
	}
	return os.Open(dir)
}

// noteTrees takes from the daemon's crash note where its groups start in each
// hierarchy, since a version 1 group does not say who made it.
func (d *Daemon) noteTrees() {
	note, _ := os.ReadFile(filepath.Join(d.StateDir, "run", "cgroups")) // absent on a host that lacks cgroups
	d.trees = append(d.trees, strings.Fields(string(note))...)
}

// Process is a live process that the daemon started, or the daemon.
type Process struct {
	PID     int
	Command string // the arguments, joined by spaces
	Stopped bool   // by a signal
}

// Processes lists the daemon, its workers and everything in its sandboxes.
func (d *Daemon) Processes() []Process {
	var pids []int
	for _, dir := range d.allCgroups() {
		members, _ := cgroups.GetPids(dir) // the group may have gone meanwhile
		pids = append(pids, members...)
	}
	slices.Sort(pids)
	var processes []Process
	for _, pid := range slices.Compact(pids) {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil {
			processes = append(processes, Process{
				PID:     pid,
				Command: strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " ")),
				Stopped: strings.Contains(string(status), "\nState:\tT"),
			})
		}
	}
	return processes
}

// Find lists the processes whose command line contains text.
func (d *Daemon) Find(text string) []Process {
	return slices.DeleteFunc(d.Processes(), func(p Process) bool { return !strings.Contains(p.Command, text) })
}

// Cgroups lists the directories of the groups that the daemon made, in every hierarchy.
func (d *Daemon) Cgroups() []string {
	return slices.DeleteFunc(d.allCgroups(), func(dir string) bool {
		return dir == d.cgroup || dir == filepath.Join(d.cgroup, daemonLeaf)
	})
}

func (d *Daemon) allCgroups() (dirs []string) {
	for _, top := range append([]string{d.cgroup}, d.trees...) {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// Mounts lists the mount points beneath the state directory. Those in other
// namespaces last only as long as one of [Daemon.Processes].
func (d *Daemon) Mounts() []string {
	table, err := os.ReadFile("/proc/self/mountinfo")
	Check(d.t, err)
	var points []string
	for line := range strings.Lines(string(table)) {
		if point := strings.Fields(line)[4]; strings.HasPrefix(point, d.StateDir+"/") {
			points = append(points, point)
		}
	}
	return points
}

// KernelObjects describes each of the daemon's processes, mounts and cgroups.
func (d *Daemon) KernelObjects() []string {
	var objects []string
	for _, process := range d.Processes() {
		objects = append(objects, fmt.Sprintf("process %d %s", process.PID, process.Command))
	}
	for _, point := range d.Mounts() {
		objects = append(objects, "mount "+point)
	}
	for _, dir := range d.Cgroups() {
		objects = append(objects, "cgroup "+dir)
	}
	return objects
}

// letProcessesEnd gives processes that have had a fatal signal the time to go.
func (d *Daemon) letProcessesEnd() {
	for deadline := time.Now().Add(patience); len(d.Processes()) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// sweep removes by force what a failed test left, so that the machine stays clean.
func (d *Daemon) sweep() error {
	for _, dir := range d.allCgroups() {
		_ = cgroups.WriteFile(dir, "cgroup.kill", "1") // only version 2 has the file
	}
	var errs []error
	d.letProcessesEnd()
	for _, point := range slices.Backward(d.Mounts()) {
		errs = append(errs, unix.Unmount(point, unix.MNT_DETACH))
	}
	for _, dir := range slices.Backward(d.allCgroups()) {
		errs = append(errs, cgroups.RemovePath(dir))
	}
	return errors.Join(errs...)
}
