// Command runeward-init is PID 1 of every sandbox. Only runewardd starts it.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/runeward/runeward/daemon/sandbox/guest"
)

// The main thread's uid is the process's in /proc and to kill(2), so it must
// never be the one that takes the owner's.
func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) > 0 && os.Args[0] == guest.Launcher {
		const notRun = 126 // as a shell says it
		fmt.Fprintln(os.Stderr, "runeward:", guest.Launch(os.Args[1:]))
		os.Exit(notRun)
	}
	if err := guest.Main(); err != nil {
		fmt.Fprintln(os.Stderr, "runeward-init:", err)
		os.Exit(1)
	}
}
