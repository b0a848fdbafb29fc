package guest

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
)

// CallNotify makes every later execve of a command wait for an answer, and
// returns the listener that gives it. It follows every filter that is for all threads.
const CallNotify = "notify"

func (s *supervisor) notify(_ *wire.Conn, request *wire.Message) (any, []*os.File, error) {
	request.Close()
	var listener *os.File
	err := s.owner.Do(func() error {
		program := execFilter()
		filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
		// Only a fatal signal ends the wait. Any other would restart the call, and so repeat its question.
		const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(filter)))
		if errno != 0 {
			return fmt.Errorf("shell rules need seccomp's user notification: %w", errno)
		}
		listener = os.NewFile(fd, "seccomp listener")
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return nil, []*os.File{listener}, nil
}

// execFilter leaves other ABIs to the main filter, which refuses them. The kernel allows no second
// listener while ours is open; the filter also covers the moment between a daemon's crash and the sandbox's end.
func execFilter() []unix.SockFilter {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifSet   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K

		numberOffset, secondArgumentOffset = 0, 24
	)
	return []unix.SockFilter{
		{Code: load, K: numberOffset},
		{Code: ifEqual, K: unix.SYS_EXECVE, Jt: 1},
		{Code: ifEqual, K: unix.SYS_EXECVEAT, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: ifEqual, K: unix.SYS_SECCOMP, Jf: 3},
		{Code: load, K: secondArgumentOffset},
		{Code: ifSet, K: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EBUSY)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
}
