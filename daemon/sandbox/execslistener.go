package sandbox

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// deathCheck is how often a held process is looked after. The kernel does not announce its end.
const deathCheck = 250 * time.Millisecond

// notification is the kernel's struct seccomp_notif.
type notification struct {
	ID         uint64
	PID, Flags uint32
	Call       int32
	Arch       uint32
	Address    uint64
	Args       [6]uint64
}

// heldCall is a system call that waits for an answer.
type heldCall struct {
	notification
	listener *os.File
}

// serveListener has each call answered in a goroutine of its own. It closes
// the listener, and returns, only when no process is left under its filter.
func serveListener(listener *os.File, answer func(*heldCall) unix.Errno) {
	var answering sync.WaitGroup
	defer listener.Close()
	defer answering.Wait()
	hurry(listener)
	polled := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}}
	for {
		// The runtime's poller would not do: a signal can make this descriptor report an error once.
		if _, err := unix.Poll(polled, -1); err == nil && polled[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return
		} else if err != nil || polled[0].Revents&unix.POLLIN == 0 {
			continue
		}
		call := &heldCall{listener: listener}
		if call.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call.notification)) == nil {
			answering.Go(func() { call.reply(answer(call)) })
		}
	}
}

// hurry takes over the goroutine's thread, and has it run the moment that a call waits. Until a
// call is received any signal fails it with EINTR, which no program expects of execve.
// A host may refuse any step, which only makes that failure less rare.
func hurry(listener *os.File) {
	runtime.LockOSThread()
	lowest := int32(1) // struct sched_param
	if _, _, errno := unix.Syscall(unix.SYS_SCHED_SETSCHEDULER, 0, unix.SCHED_FIFO|unix.SCHED_RESET_ON_FORK, uintptr(unsafe.Pointer(&lowest))); errno != 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -20)
	}
	_ = unix.IoctlSetInt(int(listener.Fd()), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

func (c *heldCall) control(request uintptr, argument unsafe.Pointer) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, c.listener.Fd(), request, uintptr(argument))
		if errno == 0 {
			return nil
		} else if !errors.Is(errno, unix.EINTR) {
			return errno
		}
	}
}

// waits reports whether the caller is still there, and so whether its pid has meant it all along.
func (c *heldCall) waits() bool {
	return c.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.ID)) == nil
}

// whileWaiting returns a context that also ends when the caller dies, or is told to.
func (c *heldCall) whileWaiting(ctx context.Context, caller process) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(deathCheck):
				if !c.waits() || caller.isToldToEnd() {
					cancel()
				}
			}
		}
	})
	return ctx, func() {
		cancel()
		watching.Wait()
	}
}

// reply lets the call go on if errno is zero, and otherwise fails it.
func (c *heldCall) reply(errno unix.Errno) {
	response := struct { // struct seccomp_notif_resp
		ID    uint64
		Value int64
		Error int32
		Flags uint32
	}{ID: c.ID, Error: -int32(errno)}
	if errno == 0 {
		response.Flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_ = c.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) // the caller may have been killed
}
