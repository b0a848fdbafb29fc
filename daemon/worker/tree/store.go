package tree

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// FilesDir is the directory of a layer that overlayfs mounts.
const FilesDir = "tree"

// Store is an owner's layer store, which no path leads to.
type Store struct{ dir *os.File }

// NewStore borrows the store's open directory.
func NewStore(dir *os.File) *Store { return &Store{dir} }

// RandomName returns a name that no other layer has.
func RandomName() string {
	var name [12]byte
	_, _ = rand.Read(name[:]) // never fails
	return hex.EncodeToString(name[:])
}

func checkName(layer string) error {
	if layer == "" || layer[0] == '.' || strings.Contains(layer, "/") {
		return fmt.Errorf("%q is not the name of a layer", layer)
	}
	return nil
}

func (s *Store) open(layer, path string, flags int) (int, error) {
	if err := checkName(layer); err != nil {
		return -1, err
	}
	return FolderRoot(s.dir).Open(layer+path, flags|unix.O_DIRECTORY)
}

// Layer opens a layer's own directory.
func (s *Store) Layer(name string) (*os.File, error) {
	fd, err := s.open(name, "", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// MakeLayer creates and opens an empty layer. [Store.Sync] makes its name durable.
func (s *Store) MakeLayer(name string) (*os.File, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if err := unix.Mkdirat(int(s.dir.Fd()), name, 0o700); err != nil {
		return nil, PathError("make layer", name, err)
	}
	return s.Layer(name)
}

// Sync makes the names of the store's layers durable.
func (s *Store) Sync() error {
	fd, err := FolderRoot(s.dir).Open(Top, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return PathError("sync", "layer store", unix.Fsync(fd))
}

// Free returns how many bytes the owner may still write to the store's disk.
func (s *Store) Free() (int64, error) {
	var disk unix.Statfs_t
	err := unix.Fstatfs(int(s.dir.Fd()), &disk)
	return int64(disk.Bavail) * disk.Bsize, PathError("measure", "layer store", err)
}

// Files opens the files of a layer.
func (s *Store) Files(layer string) (*Root, error) {
	fd, err := s.open(layer, "/"+FilesDir, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	return &Root{fd: fd}, nil
}
