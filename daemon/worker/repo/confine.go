package repo

import (
	"errors"
	"fmt"
	"os"

	seccomp "github.com/elastic/go-seccomp-bpf"
	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	mayRead  = landlock.AccessFSReadFile | landlock.AccessFSReadDir
	mayRun   = mayRead | landlock.AccessFSExecute
	mayWrite = mayRead | landlock.AccessFSWriteFile | landlock.AccessFSTruncate | landlock.AccessFSRefer |
		landlock.AccessFSMakeReg | landlock.AccessFSMakeDir | landlock.AccessFSRemoveFile | landlock.AccessFSRemoveDir
)

// systemAccess is what git needs in order to start.
var systemAccess = map[string]uint64{
	"/usr": mayRun, "/bin": mayRun, "/lib": mayRun, "/lib64": mayRun, "/nix/store": mayRun,
	"/etc/ld.so.cache": landlock.AccessFSReadFile,
	"/dev/urandom":     landlock.AccessFSReadFile,
	"/dev/null":        landlock.AccessFSReadFile | landlock.AccessFSWriteFile,
}

var withoutSockets = seccomp.Filter{
	NoNewPrivs: true,
	Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls:      []seccomp.SyscallGroup{{Action: seccomp.ActionErrno, Names: []string{"socket", "socketpair", "io_uring_setup"}}},
	},
}

// confineThread limits the calling thread, and all that it starts, to the
// system's programs and the given paths. The thread must end afterwards.
func confineThread(access map[string]uint64) error {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return errors.New("git cannot be confined without Landlock; boot with landlock in the lsm= list")
	}
	handled := uint64(landlock.AccessFSRefer - 1)
	if abi >= 2 {
		handled |= landlock.AccessFSRefer
	}
	if abi >= 3 {
		handled |= landlock.AccessFSTruncate
	}
	ruleset, err := landlock.LandlockCreateRuleset(&landlock.RulesetAttr{HandledAccessFS: handled}, 0)
	if err != nil {
		return fmt.Errorf("confine git: %w", err)
	}
	defer unix.Close(ruleset)
	for _, rules := range []map[string]uint64{systemAccess, access} {
		for path, rights := range rules {
			if err := allow(ruleset, path, rights&handled); err != nil {
				return fmt.Errorf("confine git: %w", err)
			}
		}
	}
	// The filter comes first because it sets no_new_privs, which Landlock needs.
	if err = seccomp.LoadFilter(withoutSockets); err == nil {
		err = landlock.LandlockRestrictSelf(ruleset, 0)
	}
	if err != nil {
		return fmt.Errorf("confine git: %w", err)
	}
	return nil
}

// allow passes over a path that is out of reach anyway.
func allow(ruleset int, path string, rights uint64) error {
	file, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: rights, ParentFd: int(file.Fd())}, 0)
}
