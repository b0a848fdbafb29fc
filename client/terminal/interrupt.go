package terminal

import (
	"context"
	"os"
	"time"

	"github.com/runeward/runeward/client/api"
)

// redrawDelay gives a program the time to notice a size before the true one returns.
const redrawDelay = 100 * time.Millisecond

// CanInterrupt is false in the background, and while a pager has the keyboard.
func (s *Session) CanInterrupt() bool {
	return s.isTerminal[1] && s.fds[0].InForeground() || s.ownsKeyboard()
}

// AwaitKeyboard waits until [Session.CanInterrupt].
func (s *Session) AwaitKeyboard(ctx context.Context) error {
	for !s.CanInterrupt() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(turnInterval):
		}
	}
	return nil
}

// Interrupt waits until it can open a dialog on stdin and stderr. Until that is
// closed, the command gets no key and its output waits. No dialog may be open
// during [Session.Attach] or [Session.Finish].
func (s *Session) Interrupt(ctx context.Context) (*Dialog, error) {
	if err := s.AwaitKeyboard(ctx); err != nil {
		return nil, err
	}
	s.turn.Lock()
	dialog, err := OpenDialog(s.fds[0], s.fds[2])
	if err != nil {
		s.turn.Unlock()
		return nil, err
	}
	dialog.closed = s.turn.Unlock
	if s.stderrScreen == nil { // no command has drawn on it
		return dialog, nil
	}
	display := s.stderrScreen.filter.left
	if os.Getenv("TERM") != "dumb" {
		_, _ = dialog.Write(display.suspend())
	}
	_, _ = dialog.Write([]byte("\n"))
	dialog.closed = func() {
		defer s.turn.Unlock()
		if os.Getenv("TERM") != "dumb" {
			_, _ = dialog.Write(display.resume())
		}
		s.raw.resume()
		s.redraw(display.isFullScreen())
	}
	return dialog, nil
}

// redraw makes a program that manages the screen paint it again. Many ignore
// SIGWINCH unless the size has changed, so for a moment it does.
func (s *Session) redraw(fullScreen bool) {
	size := s.size()
	if columns := &size[1]; s.streams.Terminal != nil && *columns >= 2 {
		*columns--
		_ = s.streams.Send(api.TerminalInput{Size: size, Nudge: true, FullScreen: fullScreen})
		time.AfterFunc(redrawDelay, s.resize)
	}
}
