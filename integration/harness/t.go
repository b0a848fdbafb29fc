package harness

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

// patience bounds every wait. It is long enough for an emulated machine.
const patience = 2 * time.Minute

// T is the part of testing.TB that the harness uses. [Standalone] provides one outside tests.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Standalone runs body and its cleanups as a test would, reporting to stderr,
// and returns an exit code.
func Standalone(body func(T)) int {
	t := &standalone{}
	untilFatal(func() { body(t) })
	for len(t.cleanups) > 0 {
		last := t.cleanups[len(t.cleanups)-1]
		t.cleanups = t.cleanups[:len(t.cleanups)-1]
		untilFatal(last)
	}
	if t.Failed() {
		return 1
	}
	return 0
}

func untilFatal(step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	<-done
}

type standalone struct {
	failed   atomic.Bool
	cleanups []func()
}

func (*standalone) Helper()            {}
func (s *standalone) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }
func (s *standalone) Failed() bool     { return s.failed.Load() }

func (*standalone) Logf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, fmt.Sprintf(format, args...))
}

func (s *standalone) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

func (s *standalone) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// Check ends the test if err is not nil.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Await polls until the condition holds, and ends the test if it never does.
func Await(t T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
