package guest

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

const (
	// CallFile takes a FileRequest, and returns where its path leads if that is
	// through a link, in which case nothing was done. Otherwise it returns "".
	CallFile = "file"
	// MessagePiece carries a Piece: from init what it reads, and to init what it writes, up to an empty one.
	MessagePiece = "piece"
	// PieceSize keeps init small, since it counts against the task's memory.
	PieceSize = 256 << 10

	maxLinks = 40
)

// FileRequest is a file tool's work.
type FileRequest struct {
	Tool  api.CallTool
	Root  string
	Path  string // clean, and beneath Root
	Query string
}

// Piece is part of a file tool's text.
type Piece struct {
	Path string // of the file that a search found it in
	Text []byte
}

// fileTool needs no program of the sandbox's. It opens files as a command would, and through no link.
type fileTool struct {
	*supervisor
	FileRequest
	exchange *wire.Conn
	root     int
}

func (s *supervisor) file(exchange *wire.Conn, request *wire.Message) (any, []*os.File, error) {
	request.Close()
	t := &fileTool{supervisor: s, exchange: exchange}
	if err := request.Decode(&t.FileRequest); err != nil {
		return nil, nil, err
	}
	target, err := t.work()
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = api.Errorf(api.KindRequest, "%s of %q failed: %v", t.Tool, t.Path, errno)
	}
	return target, nil, err
}

func (t *fileTool) work() (target string, err error) {
	if err := t.opener.Do(func() (err error) {
		t.root, err = unix.Open(t.Root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		return err
	}); err != nil {
		return "", err
	}
	defer unix.Close(t.root)
	if err := t.opener.Do(func() (err error) { target, err = t.resolve(); return err }); err != nil || target != t.Path {
		return target, err
	}
	switch t.Tool {
	case api.CallRead:
		return "", t.read()
	case api.CallWrite:
		return "", t.write()
	case api.CallList:
		return "", t.list()
	case api.CallSearch:
		return "", t.search()
	}
	return "", api.Errorf(api.KindRequest, "%q is no file tool", t.Tool)
}

// resolve follows the links in the path, whose end need not exist. It never looks outside the root.
func (t *fileTool) resolve() (string, error) {
	outside := api.Errorf(api.KindRequest, "%q leads out of the workspace through a link", t.Path).WithFix("name a path inside %s", t.Root)
	resolved, rest, buffer := ".", t.Path, make([]byte, unix.PathMax)
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == ".." && resolved == "." {
			return "", outside
		}
		next := path.Join(resolved, name)
		size, err := unix.Readlinkat(t.root, next, buffer)
		if err != nil {
			resolved = next // opening it says what is wrong, if anything
			continue
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		if rest = string(buffer[:size]) + "/" + rest; path.IsAbs(rest) {
			var inside bool
			if rest, inside = strings.CutPrefix(rest, strings.TrimSuffix(t.Root, "/")+"/"); !inside {
				return "", outside
			}
			resolved = "."
		}
	}
	return resolved, nil
}

// openAt must run on the opener's thread. It does not wait for a FIFO's other end.
func (t *fileTool) openAt(name string, flags uint64) (int, error) {
	how := &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	if flags&unix.O_PATH == 0 {
		how.Flags |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	if flags&unix.O_CREAT != 0 {
		how.Mode = 0o666
	}
	return unix.Openat2(t.root, name, how)
}

func (t *fileTool) openFile(name string, flags uint64) (file *os.File, status unix.Stat_t, err error) {
	err = t.opener.Do(func() error {
		if flags&unix.O_CREAT != 0 {
			t.mu.Lock() // each command sets the umask too
			defer t.mu.Unlock()
			unix.Umask(0o022)
			if err := t.makeDirs(path.Dir(name)); err != nil {
				return err
			}
		}
		fd, err := t.openAt(name, flags)
		if err != nil {
			return err
		}
		// The kernel shows init more of itself in /proc than it shows a command.
		var system unix.Statfs_t
		if err := errors.Join(unix.Fstat(fd, &status), unix.Fstatfs(fd, &system)); err != nil || system.Type == unix.PROC_SUPER_MAGIC {
			return errors.Join(err, unix.EACCES, unix.Close(fd))
		}
		file = os.NewFile(uintptr(fd), name)
		return nil
	})
	return file, status, err
}

func (t *fileTool) makeDirs(dir string) error {
	made := "."
	for name := range strings.SplitSeq(dir, "/") {
		parent, err := t.openAt(made, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		err = unix.Mkdirat(parent, name, 0o777)
		if _ = unix.Close(parent); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
		made = path.Join(made, name)
	}
	return nil
}

func (t *fileTool) openRegular(flags uint64) (*os.File, error) {
	file, status, err := t.openFile(t.Path, flags)
	switch kind := status.Mode & unix.S_IFMT; {
	case err == nil && kind == unix.S_IFREG:
		return file, nil
	case err != nil && !errors.Is(err, unix.ENXIO):
		return nil, err
	case kind == unix.S_IFDIR:
		return nil, errors.Join(unix.EISDIR, file.Close())
	}
	_ = file.Close()
	return nil, api.Errorf(api.KindRequest, "%q is not a regular file", t.Path).WithFix("use a shell command on it")
}

func (t *fileTool) read() error {
	file, err := t.openRegular(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	output := t.output("")
	if _, err := output.ReadFrom(file); err != nil {
		return err
	}
	return output.Flush()
}

func (t *fileTool) write() error {
	file, err := t.openRegular(unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		var piece Piece
		message, err := t.exchange.Receive()
		if err == nil {
			err = message.Decode(&piece)
		}
		if err != nil || len(piece.Text) == 0 {
			return errors.Join(err, file.Close())
		}
		if _, err := file.Write(piece.Text); err != nil {
			return err
		}
	}
}

// output sends what is written to it in pieces, up to a Flush.
func (t *fileTool) output(foundIn string) *bufio.Writer {
	return bufio.NewWriterSize(pieceWriter{t.exchange, foundIn}, PieceSize)
}

type pieceWriter struct {
	exchange *wire.Conn
	path     string
}

func (w pieceWriter) Write(text []byte) (int, error) {
	if err := w.exchange.Send(MessagePiece, Piece{Path: w.path, Text: text}); err != nil {
		return 0, io.ErrClosedPipe
	}
	return len(text), nil
}
