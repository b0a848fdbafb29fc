package worker

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
)

const (
	linkFD          = 3
	firstResourceFD = 4
)

// Resource is one of the directories that the pool gave this worker. Its name is its path.
func Resource(index int) *os.File {
	fd := firstResourceFD + index
	unix.CloseOnExec(fd)
	path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	return os.NewFile(uintptr(fd), path)
}

// Serve is a worker's main loop. It returns when the daemon hangs up.
func Serve(handlers map[string]wire.Handler) error {
	_ = os.WriteFile("/proc/self/comm", []byte("runewardd"), 0) // else ps shows "exe"
	// Other processes of the same uid must not trace it or take its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid tracing: %w", err)
	}
	unix.Umask(0)
	return Answer(handlers)
}

// Answer serves the process that started this one, until it hangs up.
func Answer(handlers map[string]wire.Handler) error {
	link, err := wire.FromFD(linkFD)
	if err != nil {
		return fmt.Errorf("only Runeward starts a worker: %w", err)
	}
	_, err = link.Serve(handlers)
	return err
}
