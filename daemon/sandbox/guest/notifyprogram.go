package guest

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
)

// CallInspect takes a Command, and returns the Program that it would start.
const CallInspect = "inspect"

// Program is what a command would find at a path.
type Program struct {
	Path string
	// Errno is why an execve of it is bound to fail.
	Errno uint16
	// Interpreter has the one or two words of a script's #! line.
	Interpreter []string
}

func (s *supervisor) inspect(_ *wire.Conn, command Command) (program Program, err error) {
	err = s.owner.Do(func() error {
		dir := "/"
		if index := slices.IndexFunc(command.Dirs, canEnter); index >= 0 {
			dir = command.Dirs[index]
		}
		path, err := findProgram(command.Argv[0], dir, command.Env)
		if err != nil {
			program.Errno = uint16(unix.ENOENT)
			return nil
		}
		if program.Path = path; !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		interpreter, errno := inspectFile(path)
		program.Interpreter, program.Errno = interpreter, uint16(errno)
		return nil
	})
	return program, err
}

func inspectFile(path string) (interpreter []string, _ unix.Errno) {
	// The links of /proc would lead to init's own program and descriptors.
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
	if errno, _ := errors.AsType[unix.Errno](err); errno == unix.ENOENT || errno == unix.ENOTDIR {
		return nil, errno
	} else if err != nil {
		return nil, 0
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) == nil && (stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Mode&0o111 == 0) {
		return nil, unix.EACCES
	}
	how.Flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	file, err := unix.Openat2(unix.AT_FDCWD, path, how)
	if err != nil {
		return nil, 0 // no interpreter could read it either
	}
	defer unix.Close(file)
	var head [256]byte // as much as the kernel reads
	size, _ := unix.Pread(file, head[:], 0)
	return parseInterpreter(head[:max(size, 0)]), 0
}

// parseInterpreter splits a #! line as the kernel does: all that follows the program is one argument.
func parseInterpreter(head []byte) []string {
	const blanks = " \t"
	rest, isScript := bytes.CutPrefix(head, []byte("#!"))
	if end := bytes.IndexAny(rest, "\n\x00"); end >= 0 {
		rest = rest[:end]
	}
	line := strings.Trim(string(rest), blanks)
	if !isScript || line == "" {
		return nil
	}
	if end := strings.IndexAny(line, blanks); end >= 0 {
		return []string{line[:end], strings.TrimLeft(line[end:], blanks)}
	}
	return []string{line}
}
