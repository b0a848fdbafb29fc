package terminal

import (
	"context"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/terminal/cast"
)

// Replay writes a recording's output to screen, as a command's would be. With timed it keeps the pauses.
func Replay(ctx context.Context, recording io.Reader, screen FD, timed bool) error {
	var to io.Writer = screen
	if screen.IsTerminal() {
		filtered := &screenWriter{fd: screen}
		to = filtered
		defer muteReplies(screen)()
		defer filtered.reset()
	}
	due := time.Now()
	for event, err := range cast.Events(recording) {
		if due = due.Add(event.Delay); timed && err == nil {
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(due)):
			}
		}
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil && event.Kind == cast.Output {
			_, err = io.WriteString(to, event.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// muteReplies keeps the terminal's answers to recorded queries off the screen, and from the shell that reads it next.
func muteReplies(screen FD) (restore func()) {
	saved, err := unix.IoctlGetTermios(int(screen), unix.TCGETS)
	if err != nil || !screen.InForeground() {
		return func() {}
	}
	muted := *saved
	muted.Lflag &^= unix.ECHO
	muted.Oflag &^= unix.ONLCR // a recording has its own carriage returns
	_ = unix.IoctlSetTermios(int(screen), unix.TCSETS, &muted)
	return func() { _ = unix.IoctlSetTermios(int(screen), unix.TCSETSF, saved) }
}
