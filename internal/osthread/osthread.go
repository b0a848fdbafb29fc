// Package osthread runs code on threads that differ from the rest of the
// process, in their namespaces or credentials.
//
// Such a thread never returns to the scheduler's pool. A program that uses
// this package locks its main goroutine to the main thread, which cannot exit.
package osthread

import "runtime"

// Once runs work on a thread that ends with it.
func Once(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- work()
	}()
	return <-done
}

// Thread is a thread that runs one job at a time.
type Thread struct{ jobs chan func() }

// Start makes a thread and runs prepare on it.
func Start(prepare func() error) (*Thread, error) {
	thread := &Thread{jobs: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for job := range thread.jobs {
			job()
		}
	}()
	if err := thread.Do(prepare); err != nil {
		thread.Close()
		return nil, err
	}
	return thread, nil
}

// Do runs work on the thread and waits for it.
func (t *Thread) Do(work func() error) error {
	done := make(chan error, 1)
	t.jobs <- func() { done <- work() }
	return <-done
}

// Close ends the thread. Do must not be called afterwards.
func (t *Thread) Close() { close(t.jobs) }
