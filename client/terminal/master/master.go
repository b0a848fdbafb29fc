// Package master works the master side of a command's terminal, in the client or in a recording's relay.
package master

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// Apply types keys at a terminal, or resizes it.
func Apply(terminal *os.File, input api.TerminalInput) error {
	raw, err := terminal.SyscallConn() // File.Fd would switch it to blocking mode
	if err != nil {
		return err
	}
	keys := input.Keys
	err = raw.Control(func(fd uintptr) {
		if input.Size != nil {
			resize(int(fd), input)
		} else if input.Line {
			keys = prepareLine(int(fd), keys)
		}
	})
	if err == nil && len(keys) > 0 {
		_, err = terminal.Write(keys)
	}
	return err
}

func resize(fd int, input api.TerminalInput) {
	if input.Nudge && !input.FullScreen {
		if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || modes.Lflag&unix.ICANON != 0 {
			return
		}
	}
	_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: input.Size[0], Col: input.Size[1], Xpixel: input.Size[2], Ypixel: input.Size[3]})
}

// prepareLine readies the terminal for a line that another has already edited and echoed.
func prepareLine(fd int, line []byte) []byte {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return line
	}
	if echoes := uint32(unix.ECHO | unix.ECHONL); modes.Lflag&echoes != 0 {
		modes.Lflag &^= echoes
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes) // at worst the line shows twice
	}
	if len(line) == 0 || line[len(line)-1] != '\n' && modes.Lflag&unix.ICANON != 0 {
		line = append(line, modes.Cc[unix.VEOF])
	}
	return line
}
