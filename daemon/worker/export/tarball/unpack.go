package tarball

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const stagePrefix = ".runeward-export-"

// unpack stages a stream on the destination's file system, and renames it into place once it is whole and synced.
func unpack(stream io.Reader, destination string, mode fs.FileMode) error {
	exists, err := checkDestination(destination)
	if err != nil {
		return err
	}
	// A directory that exists stays itself: it may be a mount point, or a shell's.
	beside := destination
	if !exists {
		beside = filepath.Dir(destination)
	}
	stage := filepath.Join(beside, stagePrefix+tree.RandomName())
	if err = os.MkdirAll(beside, mode); err == nil {
		err = os.Mkdir(stage, 0o700)
	}
	if err == nil {
		defer os.RemoveAll(stage)
		err = extract(tar.NewReader(bufio.NewReaderSize(endless{stream}, bufferSize)), stage)
	}
	if err == nil && exists {
		err = moveEntries(stage, destination)
	} else if err == nil {
		err = errors.Join(os.Chmod(stage, mode|0o700), moveNew(stage, destination))
	}
	if err != nil {
		return api.Errorf(api.KindEnvironment, "nothing was exported to %s: %v", destination, err).
			WithFix("name a directory that you can write, on a disk with room")
	}
	return syncDisk(destination)
}

func checkDestination(destination string) (exists bool, _ error) {
	const fix = "name a directory that is new or empty"
	info, err := os.Lstat(destination)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err == nil && info.Mode()&fs.ModeSymlink != 0:
		return true, api.Errorf(api.KindRequest, "%s is a symbolic link", destination).WithFix(fix)
	case err == nil && !info.IsDir():
		return true, api.Errorf(api.KindRequest, "%s is not a directory", destination).WithFix(fix)
	}
	entries, err := os.ReadDir(destination)
	if err != nil {
		return true, api.Errorf(api.KindRequest, "cannot export there: %v", err).WithFix(fix)
	}
	if len(entries) > 0 {
		return true, api.Errorf(api.KindRequest, "%s is not empty: it holds %q", destination, entries[0].Name()).WithFix(fix)
	}
	return true, nil
}

// endless keeps a stream that was cut between two entries from passing for a whole one.
type endless struct{ io.Reader }

func (e endless) Read(buffer []byte) (int, error) {
	n, err := e.Reader.Read(buffer)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func extract(archive *tar.Reader, stage string) error {
	top, err := os.OpenFile(stage, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer top.Close()
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return syncDisk(stage)
		}
		if err != nil {
			return err
		}
		if err := create(tree.FolderRoot(top), header, archive); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

// create follows no link, and replaces nothing.
func create(top *tree.Root, header *tar.Header, content io.Reader) error {
	parent, name := filepath.Split(strings.TrimSuffix(header.Name, "/"))
	dir, err := top.Open(parent+".", unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	mode := uint32(header.Mode & 0o777)
	switch header.Typeflag {
	case tar.TypeDir:
		return unix.Mkdirat(dir, name, mode|0o700)
	case tar.TypeSymlink:
		err = unix.Symlinkat(header.Linkname, dir, name)
	case tar.TypeReg:
		err = writeNew(dir, name, mode, content)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return err
	}
	modified := unix.NsecToTimespec(header.ModTime.UnixNano())
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func writeNew(dir int, name string, mode uint32, content io.Reader) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	size, err := io.Copy(sparseWriter{file}, content)
	return errors.Join(err, file.Truncate(size), file.Close())
}

// sparseWriter leaves holes for zeros, so that a file which took no room in the task takes none of the user's.
type sparseWriter struct{ file *os.File }

func (w sparseWriter) Write(data []byte) (int, error) {
	if bytes.Count(data, []byte{0}) < len(data) {
		return w.file.Write(data)
	}
	_, err := w.file.Seek(int64(len(data)), io.SeekCurrent)
	return len(data), err
}

// moveEntries takes back what it has moved if a name has been taken meanwhile.
func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	for i, entry := range entries {
		if err := moveNew(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, moveNew(filepath.Join(to, moved.Name()), filepath.Join(from, moved.Name())))
			}
			return err
		}
	}
	return err
}

func moveNew(from, to string) error {
	return tree.PathError("install", to, unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE))
}

func syncDisk(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return tree.PathError("sync", dir, unix.Syncfs(int(file.Fd())))
}
