package evaluator

import (
	"fmt"
	"os"
	"runtime/debug"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/engine"
)

// allowedCalls serve Go's runtime and the sockets that the worker is handed. None names a path or an address to connect to.
var allowedCalls = []string{
	"read", "write", "writev", "pread64", "close", "fcntl", "dup3", "recvmsg", "sendmsg", "getsockopt", "getsockname", "getpeername",
	"epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2", "mmap", "munmap", "madvise", "mprotect", "brk",
	"clone", "clone3", "set_robust_list", "rseq", "futex", "sched_yield", "sched_getaffinity", "exit", "exit_group",
	"nanosleep", "clock_nanosleep", "clock_gettime", "gettimeofday", "restart_syscall", "getrandom", "prctl", "umask",
	"getpid", "gettid", "tgkill", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
}

// confine leaves every thread of this process nothing but computing, in bounded memory.
func confine() error {
	if err := limitMemory(); err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	err = seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true, Flag: seccomp.FilterFlagTSync,
		Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionErrno,
			Syscalls:      []seccomp.SyscallGroup{{Action: seccomp.ActionAllow, Names: allowedCalls}},
		},
	})
	if err != nil {
		return err
	}
	// Or any policy could fill the daemon's log with stack dumps.
	return unix.Dup3(int(null.Fd()), unix.Stderr, 0)
}

// limitMemory bounds the address space beyond what the runtime has reserved.
// A limit on data would let one allocation of any size through.
func limitMemory() error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return err
	}
	most := min(limit.Cur, pages*uint64(os.Getpagesize())+engine.MemoryLimit)
	debug.SetMemoryLimit(engine.MemoryLimit * 3 / 4)
	return unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: most, Max: most})
}
