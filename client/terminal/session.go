package terminal

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

// lastChance is how long an interrupted session still waits for its readers.
const lastChance = time.Second

// Session carries one command's input and output.
type Session struct {
	fds        [3]FD
	isTerminal [3]bool
	stdio      api.Stdio
	screen     FD // where the command's pseudo-terminal is shown

	streams  client.Streams
	outputs  []*output
	copying  sync.WaitGroup
	finished chan struct{}
	raw      rawMode

	// turn is shared by all that copy keys and output, and held alone by a dialog.
	turn         sync.RWMutex
	stderrScreen *screenWriter // what the command draws with where a dialog appears
}

// NewSession inspects the caller's descriptors and changes nothing yet.
func NewSession(stdin, stdout, stderr FD) *Session {
	s := &Session{fds: [3]FD{stdin, stdout, stderr}, finished: make(chan struct{})}
	for i, fd := range s.fds {
		if s.isTerminal[i] = fd.IsTerminal(); s.isTerminal[i] {
			s.stdio.Streams[i] = api.Terminal
		}
	}
	switch merged := stdout.sameFile(stderr); {
	case merged && !s.isTerminal[1]:
		s.stdio.Streams[2] = api.SameAsStdout
	case !merged && s.isTerminal[1]:
		s.stdio.Streams[2] = api.Pipe // one pseudo-terminal cannot feed two real ones
	}
	for _, i := range []int{1, 2, 0} {
		if s.isTerminal[i] {
			s.screen = s.fds[i]
			size := s.size()
			s.stdio.Rows, s.stdio.Cols = size[0], size[1]
			break
		}
	}
	s.raw.fd, s.raw.wanted = stdin, s.isTerminal[0] && s.isTerminal[1]
	return s
}

// Stdio is the shape that the command's descriptors should have.
func (s *Session) Stdio() api.Stdio { return s.stdio }

// IsRaw reports whether the terminal is in raw mode, where a line must end in CR LF.
func (s *Session) IsRaw() bool { return s.raw.active.Load() }

// Attach takes over the streams and starts copying.
func (s *Session) Attach(streams client.Streams) {
	s.streams = streams
	if streams.Terminal != nil {
		s.raw.enter()
		s.stderrScreen = &screenWriter{fd: s.screen, translated: func() bool { return !s.IsRaw() }}
		s.copyOutput(streams.Terminal, s.stderrScreen)
		go s.followTerminal()
	}
	for i := 1; i <= 2; i++ {
		switch pipe := streams.Pipes[i]; {
		case pipe != nil && s.isTerminal[i]:
			s.stderrScreen = &screenWriter{fd: s.fds[i]} // stdout on a terminal is never a pipe
			s.copyOutput(pipe, s.stderrScreen)
		case pipe != nil:
			s.copyOutput(pipe, s.fds[i])
		}
	}
	// Nobody waits for the input goroutine: a read of the caller's stdin cannot be interrupted.
	if s.isTerminal[0] {
		go s.copyKeys()
	} else {
		go s.copyInput()
	}
}

// Finish delivers the output that is already there and restores the terminal.
// Once ctx has ended, it gives up on a reader that takes nothing. Its error
// says that output was lost. Call it once, with or without Attach.
func (s *Session) Finish(ctx context.Context) error {
	close(s.finished)
	defer s.streams.Close()
	defer s.raw.leave()

	for _, out := range s.outputs {
		_ = out.source.SetReadDeadline(time.Unix(1, 0)) // fails only if the copy has ended
	}
	drained := make(chan struct{})
	go func() {
		s.copying.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
		select {
		case <-drained:
		case <-time.After(lastChance):
			return nil
		}
	}
	for _, out := range s.outputs {
		// A reader that has seen enough is the command's business, through SIGPIPE.
		if out.err != nil && !errors.Is(out.err, unix.EPIPE) && out.source != s.streams.Terminal {
			return out.err
		}
	}
	return nil
}

func (s *Session) isFinished() bool {
	select {
	case <-s.finished:
		return true
	default:
		return false
	}
}

// size is that of [api.TerminalInput].
func (s *Session) size() *[4]uint16 {
	size, err := unix.IoctlGetWinsize(int(s.screen), unix.TIOCGWINSZ)
	if err != nil {
		return &[4]uint16{}
	}
	return &[4]uint16{size.Row, size.Col, size.Xpixel, size.Ypixel}
}

// followTerminal passes on each resize, and takes raw mode back after a stop,
// during which the caller's shell has set its own modes.
func (s *Session) followTerminal() {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, unix.SIGWINCH, unix.SIGCONT)
	defer signal.Stop(signals)
	for {
		s.resize()
		select {
		case <-s.finished:
			return
		case caught := <-signals:
			if caught == unix.SIGCONT {
				s.raw.resume()
			}
		}
	}
}

func (s *Session) resize() { _ = s.streams.Send(api.TerminalInput{Size: s.size()}) }

// control lends out a file's descriptor, unless the file is closed.
// File.Fd would switch it to blocking mode.
func control(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
