package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/ebpf/witness"
)

// pinned is one of [Spec.Binaries], as it was when the sandbox started.
type pinned struct {
	file    *os.File // keeps id its own
	id      witness.FileID
	changed unix.Timespec
}

// pinBinaries runs before any command. A path that is missing admits nobody.
func (s *Sandbox) pinBinaries() error {
	if s.witness == nil || len(s.spec.Binaries) == 0 {
		return nil
	}
	s.binaries = map[string]pinned{}
	return s.openInside(slices.Compact(slices.Sorted(slices.Values(s.spec.Binaries))), func(path string, file *os.File) {
		var status unix.Stat_t
		id, err := s.identify(file)
		if err != nil || unix.Fstat(int(file.Fd()), &status) != nil {
			_ = file.Close()
			return
		}
		s.binaries[path] = pinned{file: file, id: id, changed: status.Ctim}
	})
}

func (s *Sandbox) identify(file *os.File) (witness.FileID, error) {
	loaded, err := s.manager.witness()
	if err != nil {
		return 0, err
	}
	return loaded.Identify(file)
}

// intact is false of a binary that has been written to, which keeps its inode.
func (b pinned) intact() bool {
	var status unix.Stat_t
	return b.file != nil && unix.Fstat(int(b.file.Fd()), &status) == nil && status.Ctim == b.changed
}

// Opener names the program that opened a TCP connection, or returns "". From is
// the peer of the accepted socket, and to the original destination.
func (s *Sandbox) Opener(from, to netip.AddrPort) (program string, pid uint32) {
	if s.witness == nil {
		return "", 0
	}
	opener, _ := s.witness.Opener(from, to)
	return opener.Program, opener.PID
}

// HeldOnlyBy reports whether one of binaries, which are among [Spec.Binaries],
// opened a TCP connection, and whether only they hold it now. If not, holder is
// the program at fault, or empty if none is identified.
func (s *Sandbox) HeldOnlyBy(from, to netip.AddrPort, binaries []string) (holder string, ok bool) {
	if s.witness == nil {
		return "", false
	}
	opener, known := s.witness.Opener(from, to)
	admitted := func(id witness.FileID) bool {
		return slices.ContainsFunc(binaries, func(path string) bool { return s.binaries[path].id == id && s.binaries[path].intact() })
	}
	if !known || !admitted(opener.Executable) {
		return opener.Program, false
	}
	holders, err := s.holders(opener.Socket)
	if err != nil || len(holders) == 0 {
		return "", false
	}
	for _, thread := range holders {
		executable, err := os.OpenFile(thread+"/exe", unix.O_PATH, 0)
		if err != nil {
			return "", false
		}
		id, err := s.identify(executable)
		_ = executable.Close()
		if err != nil || !admitted(id) {
			name, _ := os.ReadFile(filepath.Join(thread, "../../comm"))
			return strings.TrimSuffix(string(name), "\n"), false
		}
	}
	return opener.Program, true
}

// holders returns, for each process that has a socket open, the directory in /proc of a thread that does.
func (s *Sandbox) holders(socket uint64) (threads []string, err error) {
	pids, err := cgroups.GetAllPids(s.manager.cgroups.Dir(s.group))
	if err != nil {
		return nil, err
	}
	target := fmt.Sprintf("socket:[%d]", socket)
	for _, pid := range pids {
		thread, err := holdingThread(pid, target)
		if err != nil && !hasEnded(err) {
			return nil, err
		}
		if thread != "" {
			threads = append(threads, thread)
		}
	}
	return threads, nil
}

// descriptorTables names a thread for each table of descriptors that a process has: a thread can have one of its own.
func descriptorTables(pid int) (tids []int, err error) {
	tids, err = listNumbers(fmt.Sprintf("/proc/%d/task", pid))
	return slices.DeleteFunc(tids, func(tid int) bool { return tid != pid && shareDescriptors(pid, tid) }), err
}

func holdingThread(pid int, target string) (string, error) {
	tids, err := descriptorTables(pid)
	for _, tid := range tids {
		thread := fmt.Sprintf("/proc/%d/task/%d", pid, tid)
		descriptors, err := listNumbers(thread + "/fd")
		if err != nil && !hasEnded(err) {
			return "", err
		}
		for _, descriptor := range descriptors {
			if link, _ := os.Readlink(fmt.Sprintf("%s/fd/%d", thread, descriptor)); link == target {
				return thread, nil
			}
		}
	}
	return "", err
}

func shareDescriptors(a, b int) bool {
	const kcmpFiles = 2
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), kcmpFiles, 0, 0, 0)
	return errno == 0 && order == 0
}

func listNumbers(dir string) (numbers []int, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func hasEnded(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }
