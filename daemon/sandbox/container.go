package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // enters namespaces before Go starts threads
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// Bootstrap is what the daemon's program must run when libcontainer starts it
// with the one argument "init". It becomes runeward-init and does not return.
func Bootstrap() { libcontainer.Init() }

func (s *Sandbox) containerConfig() *configs.Config {
	capabilities := guest.StartCapabilities(s.spec.Powers)
	const procFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	config := &configs.Config{
		Rootfs:          mount.Root,
		RootPropagation: unix.MS_PRIVATE | unix.MS_REC,
		Hostname:        s.spec.Hostname,
		NoNewPrivileges: true,
		AppArmorProfile: s.spec.Walls.AppArmor,
		Cgroups:         s.manager.cgroups.Config(s.group),
		Namespaces: configs.Namespaces{
			{Type: configs.NEWNS}, {Type: configs.NEWPID}, {Type: configs.NEWIPC},
			{Type: configs.NEWUTS}, {Type: configs.NEWCGROUP},
			{Type: configs.NEWNET, Path: fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.Network.Namespace.Fd())},
		},
		Capabilities: &configs.Capabilities{
			Bounding: capabilities, Effective: capabilities, Permitted: capabilities,
			Inheritable: capabilities, Ambient: capabilities,
		},
		Mounts: []*configs.Mount{
			{Device: "proc", Source: "proc", Destination: "/proc", Flags: procFlags},
			// This stops libcontainer from making devices, which the view brings.
			{Device: "bind", Source: mount.Root + "/dev", Destination: "/dev", Flags: unix.MS_BIND},
		},
	}
	if owner := s.spec.Owner; owner.Shifted() {
		config.Namespaces.Add(configs.NEWUSER, "")
		for _, ids := range []syscall.SysProcIDMap{owner.NamespaceMap(), owner.InitMap()} {
			config.UIDMappings = append(config.UIDMappings, configs.IDMap{ContainerID: int64(ids.ContainerID), HostID: int64(ids.HostID), Size: int64(ids.Size)})
		}
		config.GIDMappings = config.UIDMappings[:1]
	}
	return config
}

func (s *Sandbox) startInit() error {
	program, err := s.manager.Stage.Clone(s.manager.program, mount.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer program.Close()
	var link *os.File
	if s.control, link, err = wire.Pair(); err != nil {
		return err
	}
	defer link.Close()
	return mount.WithBareRoot(program, func() error { return s.startContainer(link) })
}

func (s *Sandbox) startContainer(link *os.File) error {
	container, err := libcontainer.Create(s.manager.containersDir(), s.name, s.containerConfig())
	if err != nil {
		return err
	}
	s.container = container
	inside := s.spec.Owner.Inside()
	process := &libcontainer.Process{
		Init:       true,
		Args:       []string{mount.InitPath},
		Env:        []string{"HOME=/", "GOMAXPROCS=1", "GOGC=25"},
		UID:        int(s.spec.Owner.InitUID()),
		GID:        int(inside.GID),
		ExtraFiles: []*os.File{link},
	}
	for _, gid := range inside.Groups {
		process.AdditionalGroups = append(process.AdditionalGroups, int(gid))
	}
	if err := container.Start(process); err != nil {
		return err
	}
	// Before the wait below can reap init, and its pid can mean another process.
	pid, err := process.Pid()
	if err == nil {
		s.mounts, err = os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	}
	s.exited = make(chan struct{})
	go func() {
		defer close(s.exited)
		_, _ = process.Wait()
	}()
	if err != nil {
		return err
	}
	return container.Exec()
}

// RanOutOfMemory reports whether a memory limit has ended a process since the last call.
func (s *Sandbox) RanOutOfMemory() bool {
	kills := s.manager.cgroups.OutOfMemoryKills(s.group)
	return kills > s.memoryKills.Swap(kills)
}

func (s *Sandbox) destroyContainer() error {
	if s.container == nil {
		return nil
	}
	err := s.manager.cgroups.Remove(s.group)
	if err == nil && s.exited != nil {
		<-s.exited
	}
	return errors.Join(err, s.container.Destroy())
}
