// Package kerneltest runs a package's tests cut off from the machine.
package kerneltest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

const insideVariable = "RUNEWARD_TEST_ISOLATED"

// Main is a TestMain for packages that touch the kernel. See [Isolate].
func Main(m *testing.M) {
	Isolate()
	os.Exit(m.Run())
}

// Isolate starts this program again in mount and network namespaces of its
// own, with only a loopback link, and returns there. Without root it fails:
// a test that cannot run must not look like one that passed.
func Isolate() {
	if os.Getenv(insideVariable) != "" {
		exitOn(netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}))
		return
	}
	if os.Geteuid() != 0 {
		exitOn(errors.New("these tests need root; run `make test`"))
	}
	runtime.LockOSThread() // the death signal follows the thread that forked
	self, err := os.Executable()
	exitOn(err)
	child := exec.Command(self, os.Args[1:]...)
	child.Env = append(os.Environ(), insideVariable+"=1")
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, // Go also makes every mount private
		Pdeathsig:    syscall.SIGKILL,
	}
	err = child.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	}
	exitOn(err)
	os.Exit(0)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "kerneltest:", err)
		os.Exit(1)
	}
}
