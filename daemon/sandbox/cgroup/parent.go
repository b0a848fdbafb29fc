package cgroup

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/opencontainers/cgroups"
)

const daemonLeaf = "daemon"

// vacateOwnGroup returns a group that can hand controllers down, which on
// version 2 is one with no process of its own.
func vacateOwnGroup() (string, error) {
	groups, err := cgroups.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	own := groups[""]
	pids, err := cgroups.GetPids(mountPoint + own)
	if err != nil {
		return "", err
	}
	if len(pids) > 1 || path.Base(own) == daemonLeaf {
		// Started from a shell, whose processes are not ours to move, so the tree goes beside its group.
		return path.Dir(own), checkVacant(filepath.Join(mountPoint, path.Dir(own)))
	}
	leaf := filepath.Join(mountPoint, own, daemonLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return "", fmt.Errorf("make cgroup: %w", err)
	}
	return own, cgroups.WriteCgroupProc(leaf, os.Getpid())
}

func checkVacant(dir string) error {
	// The host's root may hold processes, and alone has no type. A cgroup namespace's root is an ordinary group.
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); os.IsNotExist(err) {
		return nil
	}
	pids, err := cgroups.GetPids(dir)
	if err != nil || len(pids) == 0 {
		return err
	}
	return fmt.Errorf("the cgroup %s holds other processes, so no limits can be set beneath it; "+
		"make runewardd the container's first process, or move them all to a new group such as %[1]s/init and restart it", dir)
}
