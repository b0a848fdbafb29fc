package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// stdio holds both ends of a command's streams. They are made with the
// command's uid, so that it can reopen them through /dev/stdout.
type stdio struct {
	near [3]*os.File
	far  []*os.File // in the order of api.Started
}

func openStdio(shape api.Stdio) (*stdio, error) {
	streams := &stdio{}
	var master, terminal *os.File
	var err error
	for i, stream := range shape.Streams {
		switch {
		case stream == api.Pipe:
			err = streams.addPipe(i)
		case stream == api.SameAsStdout && i == 2:
			streams.near[i] = streams.near[1]
		case stream == api.Terminal:
			if master == nil {
				master, terminal, err = openTerminal(shape)
			}
			streams.near[i] = terminal
		default:
			err = api.Errorf(api.KindRequest, "descriptor %d cannot be stream kind %d", i, stream)
		}
		if err != nil {
			break
		}
	}
	if master != nil {
		streams.far = append(streams.far, master)
	}
	if err != nil {
		streams.closeNear()
		wire.CloseFiles(streams.far)
		return nil, err
	}
	return streams, nil
}

func (s *stdio) closeNear() { wire.CloseFiles(s.near[:]) }

// addPipe avoids os.Pipe, whose descriptors do not block.
func (s *stdio) addPipe(descriptor int) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return fmt.Errorf("make pipe: %w", err)
	}
	near, far := ends[1], ends[0]
	if descriptor == 0 {
		near, far = far, near
	}
	s.near[descriptor] = os.NewFile(uintptr(near), "pipe")
	s.far = append(s.far, os.NewFile(uintptr(far), "pipe"))
	return nil
}

func openTerminal(shape api.Stdio) (master, terminal *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/pts/ptmx", flags, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	master = os.NewFile(uintptr(fd), "terminal master")
	err = errors.Join(
		unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0),
		unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: shape.Rows, Col: shape.Cols}),
		eraseWholeCharacters(fd),
	)
	if err != nil {
		return master, nil, fmt.Errorf("set up a terminal: %w", err)
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return master, nil, fmt.Errorf("open a terminal's far end: %w", errno)
	}
	return master, os.NewFile(peer, "terminal"), nil
}

// eraseWholeCharacters sets IUTF8, as terminal emulators do and the kernel does not.
func eraseWholeCharacters(master int) error {
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(master, unix.TCSETS, modes)
}
