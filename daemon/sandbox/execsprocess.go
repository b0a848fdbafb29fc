package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxArgvBytes is the most that the kernel passes to a program, pointers included.
	maxArgvBytes = 6 << 20
	pointerSize  = 8
	pageSize     = 4096 // divides every real one
)

// process is the directory in /proc of a thread that waits in execve. What is
// read there counts only if its notification is still valid afterwards.
type process string

func (p process) read(name string, limit int) string {
	file, err := os.Open(string(p) + "/" + name)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, int64(limit)))
	return string(content)
}

// leaf names its command's cgroup, which no process of a sandbox can leave.
func (p process) leaf() string {
	_, rest, _ := strings.Cut("\n"+p.read("cgroup", 1<<16), "\n0::")
	group, _, _ := strings.Cut(rest, "\n")
	return path.Base(group)
}

func (p process) name() string { return strings.TrimSuffix(p.read("comm", 64), "\n") }

// hasArguments is also true of a fork that has yet to execute anything.
func (p process) hasArguments(argv []string) bool {
	joined := strings.Join(argv, "\x00") + "\x00"
	return p.read("cmdline", len(joined)+1) == joined
}

// isToldToEnd reports a pending signal that asks it to. One that it catches does not end its wait.
func (p process) isToldToEnd() bool {
	const endings = (1<<unix.SIGHUP | 1<<unix.SIGINT | 1<<unix.SIGQUIT | 1<<unix.SIGTERM) >> 1
	status := p.read("status", 1<<20)
	signals := func(field string) (set uint64) {
		_, rest, _ := strings.Cut(status, "\n"+field+":")
		_, _ = fmt.Sscanf(rest, "%x", &set)
		return set
	}
	return (signals("SigPnd")|signals("ShdPnd"))&^signals("SigBlk")&endings != 0
}

func (p process) runs(program *os.File) bool {
	own, ownErr := os.Stat(string(p) + "/exe")
	other, err := program.Stat()
	return ownErr == nil && err == nil && os.SameFile(own, other)
}

// target returns where one of its links leads, as the sandbox spells it. Only the link's text is read.
func (p process) target(link string) (string, error) {
	root, rootErr := os.Readlink(string(p) + "/root")
	target, err := os.Readlink(string(p) + "/" + link)
	if inside, ok := strings.CutPrefix(target+"/", strings.TrimSuffix(root, "/")+"/"); ok {
		target = path.Clean("/" + inside)
	}
	return target, errors.Join(rootErr, err)
}

// locate returns the name by which to judge a program, and its absolute path. That is empty if only the caller can reach it.
func (p process) locate(dirFD int32, written string) (name, absolute string, err error) {
	link, rest := "cwd", written
	switch dir, base := path.Split(written); {
	case written == "/proc/self/exe":
		link, rest = "exe", ""
	case dir == "/proc/self/fd/" || dir == "/dev/fd/":
		link, rest = "fd/"+base, ""
	case strings.HasPrefix(written, "/proc/"):
		return written, "", nil
	case path.IsAbs(written):
		return written, written, nil
	case dirFD != unix.AT_FDCWD:
		link = fmt.Sprint("fd/", dirFD)
	}
	target, err := p.target(link)
	absolute, deleted := strings.CutSuffix(target, " (deleted)")
	if rest != "" {
		absolute += "/" + rest
	}
	if name = absolute; link == "cwd" {
		name = written
	}
	if deleted {
		absolute = ""
	}
	return name, absolute, err
}

// readCall reads the path and the arguments of an execve from the caller's memory.
func (p process) readCall(pathAt, argvAt uint64) (written string, argv []string, err error) {
	file, err := os.Open(string(p) + "/mem")
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	m := memory{file: file, room: unix.PathMax}
	if written, err = m.text(pathAt); err != nil {
		return "", nil, err
	}
	for m.room = maxArgvBytes; argvAt != 0; argvAt += pointerSize {
		at, err := m.pointer(argvAt)
		if at == 0 {
			return written, argv, err
		}
		argument, err := m.text(at)
		if err != nil {
			return written, nil, err
		}
		argv = append(argv, argument)
	}
	return written, nil, nil
}

// memory reads a process a page at a time, since the next one may not be mapped.
type memory struct {
	file *os.File
	room int // bytes that may still be read
	// pages holds the latest of the pointers and the latest of the text.
	pages [2]struct {
		start uint64
		data  []byte
	}
}

// from returns the bytes between an address and the end of its page.
func (m *memory) from(at uint64, slot int) ([]byte, error) {
	page, start := &m.pages[slot], at&^(pageSize-1)
	if m.room < 0 {
		return nil, unix.E2BIG
	}
	if page.data == nil || page.start != start {
		page.start, page.data = start, make([]byte, pageSize)
		if _, err := m.file.ReadAt(page.data, int64(start)); err != nil {
			return nil, unix.EFAULT
		}
	}
	return page.data[at-start:], nil
}

func (m *memory) pointer(at uint64) (uint64, error) {
	m.room -= pointerSize
	rest, err := m.from(at, 0)
	if err != nil {
		return 0, err
	}
	if len(rest) < pointerSize {
		return 0, unix.EFAULT // unaligned
	}
	return binary.NativeEndian.Uint64(rest), nil
}

func (m *memory) text(at uint64) (string, error) {
	var text strings.Builder
	for {
		rest, err := m.from(at+uint64(text.Len()), 1)
		if err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(rest, []byte{0})
		text.Write(part)
		if m.room -= len(part); ended {
			return text.String(), nil
		}
	}
}
