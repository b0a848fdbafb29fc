package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/proxy"
	"github.com/runeward/runeward/integration/mock"
	"github.com/runeward/runeward/internal/kerneltest"
)

const (
	roleVariable = "RUNEWARD_TEST_ROLE"
	nobody       = 65534
	patience     = mock.Patience
)

// The test binary also plays the programs around the code under test.
var roles = map[string]func(args []string) error{
	"worker":    playWorker,
	"sandboxed": playSandboxed,
	"daemon":    playDaemon,
}

func TestMain(m *testing.M) {
	if play := roles[os.Getenv(roleVariable)]; play != nil {
		if err := play(os.Args[1:]); err != nil {
			fmt.Print("error: ", err)
			os.Exit(1)
		}
		return
	}
	kerneltest.Main(m)
}

func role(name string, args ...string) *exec.Cmd {
	command := exec.Command("/proc/self/exe", args...)
	command.Env = []string{roleVariable + "=" + name, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	command.SysProcAttr = &syscall.SysProcAttr{}
	return command
}

func playWorker([]string) error {
	if err := syscall.Setuid(nobody); err != nil {
		return err
	}
	daemon, err := wire.FromFD(3)
	if err == nil {
		_, err = daemon.Serve(proxy.Handlers())
	}
	return err
}

// playDaemon holds an open network until it is killed or its input ends.
func playDaemon([]string) error {
	manager, err := NewManager()
	if err != nil {
		return err
	}
	n, err := manager.Create(Open)
	if err != nil {
		return err
	}
	fmt.Println(n.cable.name())
	_, _ = io.Copy(io.Discard, os.Stdin)
	return errors.Join(n.Close(), manager.Close())
}

// playSandboxed takes a resolv.conf and a command: a program, or one of its own.
func playSandboxed(args []string) error {
	if err := errors.Join(unix.Mount(args[0], "/etc/resolv.conf", "", unix.MS_BIND, ""), syscall.Setuid(nobody)); err != nil {
		return err
	}
	switch args = args[1:]; args[0] {
	case "tcp", "udp":
		return mock.Converse(args[0], args[1], args[2])
	case "serve": // on an address, and then connect to another
		listener, err := net.Listen("tcp", args[1])
		if err != nil {
			return err
		}
		mock.Serve(listener, mock.Echo)
		if args[2] != "" {
			return mock.Converse("tcp", args[2], "self")
		}
		fmt.Println("listening")
		_, err = io.Copy(io.Discard, os.Stdin)
		return err
	case "touch": // connect and leave
		_, err := net.Dial("tcp", args[1])
		return err
	case "spray": // a datagram to each of 3,000 ports
		socket, err := net.ListenUDP("udp4", nil)
		for port := 1000; port < 4000 && err == nil; port++ {
			_, _ = socket.WriteToUDP([]byte("x"), &net.UDPAddr{IP: net.ParseIP(args[1]), Port: port})
		}
		return err
	case "syn": // connect, with little patience
		_, err := net.DialTimeout("tcp", args[1], 100*time.Millisecond)
		return err
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, args, []string{"PATH=" + os.Getenv("PATH")})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
