// Package guest is PID 1 of a sandbox.
//
// It confines itself before it takes a request, so every command inherits the
// confinement, and it exits when the daemon hangs up, which ends every
// process in the sandbox. It runs under a uid of its own; only the thread
// that starts commands has the owner's.
package guest

import "github.com/runeward/runeward/client/api"

// ControlFD is the descriptor of the link to the daemon.
const ControlFD = 3

// The first message on the link is MessageConfine, which init answers with a
// reply. Each CallStart then runs one command.
const (
	MessageConfine = "confine" // Confinement

	// CallStart carries a Command and the descriptor of its cgroup. Init sends
	// api.EventStarted with the descriptors of api.Started, accepts
	// api.MessageSignal, and replies with the exit code.
	CallStart = "start"

	// CallOpen takes paths, as []string, and returns those that a command could
	// reach, with an O_PATH descriptor for each.
	CallOpen = "open"
)

// Confinement is what init applies to itself.
type Confinement struct {
	// Powers leaves commands a few of root's capabilities, in the sandbox's user namespace.
	Powers bool
	// CommandSeccomp is a second filter, for commands and the thread that starts them.
	CommandSeccomp []byte

	Root     string
	UID      uint32   // of commands
	Writable []string // for Landlock; the rest is read-only
	Landlock bool
	Seccomp  []byte // struct sock_filter instructions; none if the kernel lacks seccomp
	Grants   []Grants
	Profiles [][]byte // filters that [Launcher] adds
}

// Command is a program to run.
type Command struct {
	Argv []string
	Env  []string
	// Dirs are working directories; the first that can be entered is used.
	Dirs  []string
	Umask uint32
	Stdio api.Stdio
	// LargestFile caps each file that it writes, in bytes. Zero is no cap.
	LargestFile uint64
}
