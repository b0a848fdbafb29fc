package apply

import (
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// loan is a permission that the owner grants itself on an entry for a moment,
// having no capability to override modes. Loans are journalled and nest.
type loan struct {
	// Paths are where the entry may be by the time of a crash, likeliest first.
	Paths []string `cbor:"paths"`
	Mode  uint32   `cbor:"mode"`
	Lent  uint32   `cbor:"lent"`
}

// borrow runs use while the owner has the permissions need on n.
// Someone else's entry stays as it is.
func (c *commit) borrow(n *node, need uint32, use func() error) error {
	return c.borrowAt([]string{n.path}, n, need, use)
}

func (c *commit) borrowAt(paths []string, n *node, need uint32, use func() error) error {
	if n.stat.Mode&need == need || n.stat.Uid != c.owner {
		return use()
	}
	// Reading is always lent: repay needs it to sync.
	l := &loan{Paths: paths, Mode: n.stat.Mode, Lent: n.stat.Mode | need | 0o400}
	if err := c.log(record{Loan: l}); err != nil {
		return err
	}
	open := len(c.loans)
	err := n.chmod(l.Lent)
	if err == nil {
		step("commit-borrowing")
		err = use()
		step("commit-borrowed")
	}
	if failure := l.repay(n); failure != nil || len(c.loans) > open {
		return errors.Join(err, failure) // the journal keeps it open for Settle
	}
	return errors.Join(err, c.log(record{Repaid: true}))
}

// repay restores the mode, unless the user has set another one since.
func (l *loan) repay(n *node) error {
	if err := n.refresh(); err != nil || n.stat.Mode != l.Lent {
		return err
	}
	file, err := n.reader()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := n.chmod(l.Mode); err != nil {
		return err
	}
	return file.Sync()
}

// repayOpenLoans ends the loans that a crash interrupted.
func (c *commit) repayOpenLoans() error {
	for _, l := range slices.Backward(slices.Clone(c.loans)) {
		if err := c.repayWhereFound(l); err != nil {
			return err
		}
		if err := c.log(record{Repaid: true}); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) repayWhereFound(l *loan) error {
	for _, at := range l.Paths {
		n, err := c.resolve(at)
		if isGone(err) {
			continue
		} else if err != nil {
			return err
		}
		if n.stat.Mode&unix.S_IFMT == l.Mode&unix.S_IFMT {
			defer n.close()
			return l.repay(n)
		}
		n.close()
	}
	return nil
}

// resolve pins a path of the folder, however long it is and whatever the
// modes of the directories on the way.
func (c *commit) resolve(at string) (*node, error) {
	if at == "." {
		return newRoot(c.folder.fd)
	}
	n, err := c.folder.open(at)
	if !isAny(err, unix.EACCES, unix.ENAMETOOLONG) {
		return n, err
	}
	err = c.within(path.Dir(at), 0o100, func(parent *node) (err error) {
		n, err = parent.open(path.Base(at))
		return err
	})
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

// resolveDir is resolve for a directory, with nil if there is none at the path.
func (c *commit) resolveDir(at string) (*node, error) {
	n, err := c.resolve(at)
	if isGone(err) || err == nil && !n.isDir() {
		n.close()
		return nil, nil
	}
	return n, err
}

// within runs use on a directory of the folder, with the permissions need on it.
func (c *commit) within(dir string, need uint32, use func(*node) error) error {
	n, err := c.resolve(dir)
	if err != nil {
		return err
	}
	defer n.close()
	if !n.isDir() {
		return pathError("open", dir, unix.ENOTDIR)
	}
	return c.borrow(n, need, func() error { return use(n) })
}

// read runs use on a regular file's content.
func (c *commit) read(n *node, use func(*os.File) error) error {
	return c.borrow(n, 0o400, func() error {
		file, err := n.reader()
		if err != nil {
			return err
		}
		defer file.Close()
		return use(file)
	})
}

// eachChild visits the entries of a directory by name.
func (c *commit) eachChild(dir *node, visit func(name string, child *node) error) error {
	return c.borrow(dir, 0o500, func() error {
		names, err := dir.names()
		for i := 0; i < len(names) && err == nil; i++ {
			var child *node
			if child, err = dir.find(names[i]); child != nil {
				err = visit(names[i], child)
				child.close()
			}
		}
		return err
	})
}

// place is a name in a directory, taken or not.
type place struct {
	dir  *node
	name string
}

func (p place) path() string         { return join(p.dir.path, p.name) }
func (p place) find() (*node, error) { return p.dir.find(p.name) }

// move renames between a slot and a place in the folder, in either direction.
func (c *commit) move(from, to place, flags uint) error {
	slot, outside := from, to
	if to.dir == c.slots {
		slot, outside = to, from
	}
	rename := func() error {
		return pathError("replace", outside.path(), unix.Renameat2(from.dir.fd, from.name, to.dir.fd, to.name, flags))
	}
	err := rename()
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	// A directory that changes parents must be writable, for its "..".
	writable := func(p place, use func() error) error {
		n, err := p.find()
		if err != nil {
			return err
		}
		defer n.close()
		if !n.isDir() {
			return use()
		}
		return c.borrowAt([]string{slot.path(), outside.path()}, n, 0o200, use)
	}
	return writable(from, func() error { return writable(to, rename) })
}
