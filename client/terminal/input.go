package terminal

import (
	"errors"
	"io"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// turnInterval is how often we look whether the terminal is ours again.
// No signal says so: a shell's fg sends nothing to a job that is running.
const turnInterval = 100 * time.Millisecond

// copyInput feeds the command's stdin pipe, and closes it at the end of ours.
func (s *Session) copyInput() {
	pipe := s.streams.Pipes[0]
	defer pipe.Close()
	buffer := make([]byte, bufferSize)
	for !s.isFinished() {
		n, err := s.fds[0].Read(buffer)
		if err != nil {
			return
		}
		if _, err := pipe.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// copyKeys feeds the command's terminal from the caller's.
func (s *Session) copyKeys() {
	// Should we lose the foreground just before a read, it fails instead of stopping us.
	signal.Ignore(unix.SIGTTIN)
	keyboard := s.fds[0]
	buffer := make([]byte, 4096, 4097)
	for s.awaitForeground() {
		if hungUp := keyboard.await(unix.POLLIN); hungUp {
			s.streams.HangUp()
			return
		}
		if s.isFinished() {
			return
		}
		if !s.ownsKeyboard() {
			time.Sleep(turnInterval)
			continue
		}
		n, err := s.readKeys(buffer)
		if err != nil && !errors.Is(err, io.EOF) {
			if !errors.Is(err, unix.EAGAIN) && keyboard.InForeground() {
				return
			}
			continue
		}
		if s.streams.Send(api.TerminalInput{Keys: buffer[:n], Line: !s.IsRaw()}) != nil {
			return
		}
	}
}

// readKeys never waits for a key, which may be meant for a dialog that has opened meanwhile.
func (s *Session) readKeys(buffer []byte) (int, error) {
	s.turn.RLock()
	defer s.turn.RUnlock()
	if !s.fds[0].hasInput() {
		return 0, unix.EAGAIN
	}
	return s.fds[0].Read(buffer)
}

// awaitForeground reports false if the session ends first.
func (s *Session) awaitForeground() bool {
	for waited := false; !s.isFinished(); waited = true {
		if s.fds[0].InForeground() {
			s.raw.enter()
			if waited {
				s.resize() // a background job hears of no resize
			}
			return true
		}
		time.Sleep(turnInterval)
	}
	return false
}

// ownsKeyboard is false in the background, and while another program of our
// pipeline, such as a pager, has taken the terminal out of line mode.
func (s *Session) ownsKeyboard() bool {
	if !s.fds[0].InForeground() {
		return false
	}
	if s.IsRaw() {
		return true
	}
	modes, err := unix.IoctlGetTermios(int(s.fds[0]), unix.TCGETS)
	return err == nil && modes.Lflag&unix.ICANON != 0
}
