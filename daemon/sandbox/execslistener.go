package sandbox

import (
	"context"
	"errors"
	"os"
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

// whileWaiting returns a context that also ends when the caller dies.
func (c *heldCall) whileWaiting(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(deathCheck):
				if !c.waits() {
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
