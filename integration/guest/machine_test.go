//go:build guest

package guest

import (
	"cmp"
	"flag"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

var (
	imageDir = flag.String("image", "", "the directory that build-image made")
	payload  = flag.String("payload", "", "the disk that a guest mounts at /payload")
)

const bootTimeout = 3 * time.Minute

// machine is a guest's disk and, while it is on, its QEMU.
type machine struct {
	kernel string // a series, such as 6.1
	dir    string
	qemu   *exec.Cmd
	shell  *rpc.Client
}

// newMachine boots a fresh overlay of the image, until the test ends.
func newMachine(t *testing.T, kernel string) *machine {
	t.Helper()
	if *imageDir == "" || *payload == "" {
		t.Fatal("these tests need an image and a payload; run `make test-guest`")
	}
	m := &machine{kernel: kernel, dir: t.TempDir()}
	create := exec.Command("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(*imageDir, "root.img"), m.file("root.qcow2"))
	if output, err := create.CombinedOutput(); err != nil {
		t.Fatalf("qemu-img: %v\n%s", err, output)
	}
	t.Cleanup(m.cutPower)
	m.boot(t)
	return m
}

func (m *machine) file(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) boot(t *testing.T) {
	t.Helper()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	ours, theirs := os.NewFile(uintptr(ends[0]), "agent"), os.NewFile(uintptr(ends[1]), "agent")
	port, err := net.FileConn(ours)
	must(t, err)
	must(t, ours.Close())

	m.qemu = exec.Command("qemu-system-x86_64", m.arguments()...)
	m.qemu.ExtraFiles, m.qemu.Stderr = []*os.File{theirs}, os.Stderr
	m.qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, m.qemu.Start())
	must(t, theirs.Close())

	must(t, port.SetDeadline(time.Now().Add(bootTimeout)))
	if _, err := port.Read(make([]byte, 1)); err != nil {
		t.Fatalf("the guest did not boot: %v\n%s", err, m.console())
	}
	must(t, port.SetDeadline(time.Time{}))
	m.shell = rpc.NewClient(port)
}

func (m *machine) arguments() []string {
	return []string{
		"-nodefaults", "-display", "none", "-no-reboot", "-nic", "none",
		// KVM is opt-in, since some nested hosts offer it and then hang.
		"-machine", "q35", "-accel", cmp.Or(os.Getenv("RUNEWARD_GUEST_ACCEL"), "tcg"),
		"-cpu", "Westmere", "-smp", "2", "-m", "2G",
		"-kernel", filepath.Join(*imageDir, "vmlinuz-"+m.kernel),
		"-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off no_timer_check",
		"-serial", "file:" + m.file("console"),
		// Writeback honours the guest's flushes, and holds the map of newly written blocks in QEMU until one comes.
		"-drive", "if=none,id=root,format=qcow2,cache=writeback,file=" + m.file("root.qcow2"),
		"-device", "nvme,drive=root,serial=root",
		"-drive", "if=virtio,format=raw,readonly=on,file=" + *payload,
		"-device", "virtio-rng-pci", "-device", "virtio-serial-pci",
		"-chardev", "socket,id=agent,fd=3", "-device", "virtserialport,chardev=agent,name=agent",
	}
}

// cutPower loses all that the guest has not synced.
func (m *machine) cutPower() {
	if m.qemu == nil || m.qemu.Process == nil {
		return
	}
	_ = m.qemu.Process.Kill()
	_ = m.qemu.Wait() // reports the kill
	if m.shell != nil {
		_ = m.shell.Close()
	}
	m.qemu, m.shell = nil, nil
}

func (m *machine) console() []byte {
	text, _ := os.ReadFile(m.file("console")) // only for a failure's report
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
