package apply

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// copier copies displaced subtrees, into a checkpoint or out of one, with their modes and times.
type copier struct {
	*commit // lends access to the originals
	// linking shares inodes where it can, and with them owners, hard links and extended attributes.
	linking bool
	step    string
	written []string
}

func (c *copier) copy(from, to place) error {
	step(c.step)
	n, err := from.find()
	if n == nil {
		return err
	}
	defer n.close()
	c.written = append(c.written, to.path())
	if c.linking && !n.isDir() {
		err := unix.Linkat(from.dir.fd, from.name, to.dir.fd, to.name, 0)
		if !isAny(err, unix.EPERM, unix.EMLINK, unix.EXDEV) {
			return pathError("create", to.path(), err)
		}
	}
	stat := n.stat
	switch {
	case isDir(stat.Mode):
		return c.copyDir(n, to)
	case isRegular(stat.Mode):
		return c.read(n, func(file *os.File) error { return makeFile(to, contentOf(file, stat.Size), &stat, nil) })
	case isLink(stat.Mode):
		target, err := n.readlink()
		if err != nil {
			return err
		}
		return makeSpecial(to, target, &stat, nil)
	}
	return makeSpecial(to, "", &stat, nil)
}

func (c *copier) copyDir(from *node, to place) error {
	stat := from.stat
	dir, err := to.dir.mkdir(to.name)
	if err != nil {
		return err
	}
	defer dir.close()
	err = c.borrow(from, 0o500, func() error {
		names, err := from.names()
		if err == nil && !c.linking {
			names, err = c.copyPlainFiles(from, dir, names)
		}
		for i := 0; i < len(names) && err == nil; i++ {
			err = c.copy(place{from, names[i]}, place{dir, names[i]})
		}
		if err != nil || !c.linking {
			return err
		}
		return copyAttributes(from, dir)
	})
	if err != nil {
		return err
	}
	return dir.finish(&stat, nil)
}

// copyPlainFiles returns the names that are not those of plain files.
func (c *copier) copyPlainFiles(from, to *node, names []string) (rest []string, _ error) {
	copied := make([]bool, len(names))
	err := tree.InParallel(len(names), func(i int) error {
		if stat, err := from.lstat(names[i]); err != nil || !isRegular(stat.Mode) {
			return nil //nolint:nilerr // left to the general code; opening a pipe would wake its writer
		}
		file := from.openPlain(names[i])
		defer file.close()
		if copied[i] = file != nil; file == nil {
			return nil
		}
		return makeFile(place{to, names[i]}, file.content(), &file.stat, nil)
	})
	step(c.step)
	for i, name := range names {
		if copied[i] {
			c.written = append(c.written, join(to.path, name))
		} else {
			rest = append(rest, name)
		}
	}
	return rest, err
}

// maxAttribute is the kernel's limit for a value, and for a list of names.
const maxAttribute = 64 << 10

// copyAttributes gives a directory the extended attributes of another, as far as the owner may.
func copyAttributes(from, to *node) error {
	buffer := buffers.Get().(*block)
	defer buffers.Put(buffer)
	wanted, errFrom := from.attributeNames(buffer)
	inherited, errTo := to.attributeNames(buffer)
	err := errors.Join(errFrom, errTo)
	for _, name := range inherited {
		if err == nil && !slices.Contains(wanted, name) {
			err = ignore(unix.Removexattr(to.link(), name), unix.EPERM, unix.EACCES)
		}
	}
	// ACLs come after user attributes, for which they may take away the write access.
	for _, name := range slices.Backward(wanted) {
		size, failure := unix.Getxattr(from.link(), name, buffer[:maxAttribute])
		if failure == nil {
			failure = unix.Setxattr(to.link(), name, buffer[:size], 0)
		}
		err = errors.Join(err, ignore(failure, unix.EPERM, unix.EACCES, unix.EOPNOTSUPP))
	}
	return pathError("set the attributes of", to.path, err)
}

func (n *node) attributeNames(buffer *block) ([]string, error) {
	size, err := unix.Listxattr(n.link(), buffer[:maxAttribute])
	if err != nil {
		return nil, ignore(err, unix.EOPNOTSUPP)
	}
	return slices.Sorted(strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 })), nil
}
