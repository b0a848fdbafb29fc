package tree

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Paths reads a tree by path. What is absent is [fs.ErrNotExist].
type Paths struct{ Top *Node }

func (p Paths) find(path string) (*Node, error) {
	node, err := p.Top.Find(path)
	if err == nil && node == nil {
		err = PathError("find", path, fs.ErrNotExist)
	}
	return node, err
}

// Lstat describes an entry.
func (p Paths) Lstat(path string) (unix.Stat_t, error) {
	node, err := p.find(path)
	if err != nil {
		return unix.Stat_t{}, err
	}
	return node.Stat, nil
}

// Open opens a regular file for reading.
func (p Paths) Open(path string) (*os.File, error) {
	node, err := p.find(path)
	if err != nil {
		return nil, err
	}
	return node.Open()
}

// Readlink returns the target of a symlink.
func (p Paths) Readlink(path string) (string, error) {
	node, err := p.find(path)
	if err != nil {
		return "", err
	}
	return node.Readlink()
}

// Names returns the sorted names in a directory.
func (p Paths) Names(dir string) (names []string, err error) {
	node, err := p.find(dir)
	if err != nil {
		return nil, err
	}
	err = node.Each(func(name string, _ *Node) error {
		names = append(names, name)
		return nil
	})
	return names, err
}
