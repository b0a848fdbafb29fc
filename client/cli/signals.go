package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// An interactive shell ignores SIGTERM, and would keep its session for ever.
// So it is hung up on after the first delay, and abandoned after the second.
const (
	hangUpDelay  = time.Second
	abandonDelay = 2 * time.Second
)

// signalRelay forwards signals to the command that runs. While none does, a signal aborts the verb.
type signalRelay struct {
	abort    context.CancelCauseFunc
	catching sync.Once
	target   atomic.Pointer[signalTarget]
	last     atomic.Int32 // the signal last forwarded
}

type signalTarget struct {
	send    func(syscall.Signal)
	isShell bool
}

// catch lasts until the program ends. It costs two threads, so a verb that has
// nothing to clean up does without, and exec calls it while the daemon is at work.
func (r *signalRelay) catch() {
	r.catching.Do(func() {
		caught := make(chan os.Signal, 8)
		signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
		if !signal.Ignored(syscall.SIGHUP) { // as under nohup
			signal.Notify(caught, syscall.SIGHUP)
		}
		go func() {
			for each := range caught {
				r.handle(each.(syscall.Signal))
			}
		}()
	})
}

func (r *signalRelay) handle(caught syscall.Signal) {
	target := r.target.Load()
	if target == nil {
		r.abort(signalStatus(caught))
		return
	}
	r.last.Store(int32(caught))
	target.send(caught)
	if target.isShell && (caught == syscall.SIGTERM || caught == syscall.SIGHUP) {
		time.AfterFunc(hangUpDelay, func() { target.send(syscall.SIGHUP) })
		time.AfterFunc(hangUpDelay+abandonDelay, func() { r.abort(signalStatus(caught)) })
	}
}

// release stops forwarding. A signal that killed the command now aborts the
// verb too, which would otherwise wait for a reader that the command no longer does.
func (r *signalRelay) release(exitCode int) {
	r.target.Store(nil)
	if last := syscall.Signal(r.last.Load()); last != 0 && exitCode == int(signalStatus(last)) {
		r.abort(signalStatus(last))
	}
}
