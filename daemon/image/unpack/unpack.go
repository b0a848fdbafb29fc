// Package unpack applies one layer of an image.
//
// It runs as root of a user namespace, and changes root to an overlay of the
// layers so far before it reads a byte. So every path and link means what it
// will mean in the sandbox, none leads out, and the kernel writes the whiteouts.
package unpack

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/fetch"
)

const (
	whiteoutPrefix = ".wh."
	// reservedPrefix starts the opaque marker, and the names of aufs's own files.
	reservedPrefix = whiteoutPrefix + whiteoutPrefix
	opaqueMarker   = reservedPrefix + ".opq"

	maxDepth     = 256
	blockBytes   = 4096
	maxPadding   = 16 << 20
	namePerEntry = 256 // bytes of a path that count as one more entry, which bounds memory
)

// Handlers answer [fetch.CallUnpack], once.
func Handlers() map[string]wire.Handler {
	return map[string]wire.Handler{fetch.CallUnpack: func(_ *wire.Conn, request *wire.Message) (any, []*os.File, error) {
		defer request.Close()
		l := &layer{own: map[string]bool{"/": true}, dirTimes: map[string][]unix.Timespec{}}
		if err := request.Decode(&l.left); err != nil || len(request.Files) != 2 {
			return nil, nil, errors.Join(errors.New("malformed request"), err)
		}
		if err := request.Files[0].Chdir(); err != nil {
			return nil, nil, err
		}
		if err := unix.Chroot("."); err != nil {
			return nil, nil, fmt.Errorf("change root to the layer: %w", err)
		}
		stream, err := wire.Pollable(request.Files[1], "layer")
		if err != nil {
			return nil, nil, err
		}
		defer stream.Close()
		err = l.apply(bufio.NewReaderSize(stream, 1<<16))
		return l.left, nil, err
	}}
}

type layer struct {
	left     fetch.Bounds
	own      map[string]bool // what this layer has made, and the directories above
	dirTimes map[string][]unix.Timespec
}

func (l *layer) apply(stream io.Reader) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return refuse(fmt.Errorf("not a whole tar archive: %w", err))
		}
		if err := l.add(header, archive); err != nil {
			return refuse(fmt.Errorf("%.200q: %w", header.Name, err))
		}
	}
	for dir, times := range l.dirTimes {
		_ = setTimes(dir, times) // a later entry may have removed it
	}
	// The diff id covers what follows the archive's end too.
	if _, err := io.CopyN(io.Discard, stream, maxPadding); !errors.Is(err, io.EOF) {
		return refuse(errors.New("data follows the end of its archive"))
	}
	return nil
}

func refuse(err error) error {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fetch.ErrNoRoom()
	}
	return api.Errorf(api.KindRequest, "%.600v", err).WithFix("name another image, or build this one again")
}

// take counts one entry against the bounds, before it is written.
func (l *layer) take(name string, bytes int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs("/", &disk); err != nil {
		return err
	}
	if bytes > min(l.left.Bytes, int64(disk.Bavail)*disk.Bsize-l.left.Reserve) {
		return fetch.ErrNoRoom()
	}
	l.left.Bytes -= (bytes + blockBytes - 1) / blockBytes * blockBytes
	if l.left.Entries -= 1 + int64(len(name))/namePerEntry; l.left.Entries < 0 {
		return errors.New("the image has too many files")
	}
	return nil
}

// locate resolves every link in a name but the last.
func locate(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", errors.New("the path climbs out of the image")
	}
	dir, err := securejoin.SecureJoin("/", path.Dir(name))
	if strings.Count(dir, "/") > maxDepth {
		return "", fmt.Errorf("the path is more than %d directories deep", maxDepth)
	}
	return path.Join(dir, path.Base(name)), err
}

func (l *layer) add(header *tar.Header, content io.Reader) error {
	if err := l.take(header.Name, header.Size); err != nil {
		return err
	}
	target, err := locate(header.Name)
	if err != nil || target == "/" || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	dir, base := path.Dir(target), path.Base(target)
	hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix)
	switch {
	case base == opaqueMarker:
		if err := l.claim(dir); err != nil {
			return err
		}
		return l.hideChildren(dir)
	case strings.Contains(target, "/"+reservedPrefix):
		return nil
	case isWhiteout && (hidden == "" || hidden == "." || hidden == ".."):
		return errors.New("the whiteout names no file")
	case isWhiteout:
		return l.hide(path.Join(dir, hidden))
	}
	if err := l.claim(dir); err != nil {
		return err
	}
	l.own[target] = true
	return l.create(target, header, content)
}

// claim makes a directory that the archive leaves out. One of a lower layer stays as it is.
func (l *layer) claim(dir string) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && l.own[dir] {
		return nil
	}
	if err := l.claim(path.Dir(dir)); err != nil {
		return err
	}
	if err := l.take(dir, blockBytes); err != nil {
		return err
	}
	l.own[dir] = true
	return os.MkdirAll(dir, 0o755)
}

// hide removes what lower layers have at a path. A whiteout never applies to its own layer, whatever their order.
func (l *layer) hide(target string) error {
	info, err := os.Lstat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR):
		return nil
	case err != nil:
		return err
	case !l.own[target]:
		// Each directory above it is copied up.
		if err := l.claim(path.Dir(target)); err != nil {
			return err
		}
		return os.RemoveAll(target)
	case info.IsDir():
		return l.hideChildren(target)
	}
	return nil
}

func (l *layer) hideChildren(dir string) error {
	children, err := os.ReadDir(dir)
	for _, child := range children {
		if err == nil {
			err = l.hide(path.Join(dir, child.Name()))
		}
	}
	return err
}
