package apply

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

// entry describes a file, directory, symlink, pipe or socket.
type entry struct {
	Path  string `cbor:"path"` // from the top of its manifest, which is "."
	Mode  uint32 `cbor:"mode"`
	Size  int64  `cbor:"size,omitempty"`
	Mtime int64  `cbor:"mtime,omitempty"`
	Sum   []byte `cbor:"sum,omitempty"` // of the bytes or the link's target; see content.sum
	// Loose marks what may be discarded whatever it holds by then.
	Loose bool `cbor:"loose,omitempty"`
}

// manifest describes a subtree, parents first. It is empty for an absent one.
type manifest []*entry

func newEntry(path string, stat *unix.Stat_t) *entry {
	return &entry{Path: path, Mode: stat.Mode, Size: stat.Size, Mtime: stat.Mtim.Nano()}
}

// sumNode returns the Sum of a real entry.
func (c *commit) sumNode(n *node) (sum []byte, err error) {
	switch {
	case isLink(n.stat.Mode):
		target, err := n.readlink()
		return sumText(target), err
	case isRegular(n.stat.Mode):
		err = c.read(n, func(file *os.File) (err error) {
			sum, err = contentOf(file, n.stat.Size).sum()
			return err
		})
	}
	return sum, err
}

// rigour says how closely a subtree must match its manifest.
type rigour uint8

const (
	exactly        rigour = iota
	nothingAdded          // entries may be missing, as they are to go anyway
	nothingTouched        // like nothingAdded, and an unchanged size and mtime vouch for the bytes
)

// differences lists where the subtree at top departs from m.
func (c *commit) differences(top *node, m manifest, r rigour) ([]string, error) {
	unseen := make(map[string]*entry, len(m))
	for _, e := range m {
		unseen[e.Path] = e
	}
	var differing []string
	var visit func(at string, n *node) error
	visit = func(at string, n *node) error {
		want := unseen[at]
		delete(unseen, at)
		same, err := c.fits(n, want, r)
		if same && n.isDir() && !want.Loose {
			err = c.eachChild(n, func(name string, child *node) error { return visit(join(at, name), child) })
		}
		if !same || isAny(err, unix.EACCES, unix.EXDEV) {
			differing = append(differing, at)
		}
		return ignore(err, unix.EACCES, unix.EXDEV)
	}
	if err := visit(".", top); err != nil {
		return nil, err
	}
	if r == exactly {
		for at := range unseen {
			differing = append(differing, at)
		}
	}
	return differing, nil
}

func (c *commit) fits(n *node, want *entry, r rigour) (bool, error) {
	switch {
	case want == nil:
		return false, nil
	case want.Loose:
		return n.isDir() == isDir(want.Mode), nil
	case n.stat.Mode != want.Mode:
		return false, nil
	case want.Sum == nil:
		return true, nil
	case n.stat.Size != want.Size:
		return false, nil
	case r == nothingTouched && n.stat.Mtim.Nano() == want.Mtime:
		return true, nil
	}
	sum, err := c.sumNode(n)
	return err == nil && bytes.Equal(sum, want.Sum), err
}

// holds reports whether p is taken, and if so whether by exactly what m describes.
func (c *commit) holds(p place, m manifest) (taken, same bool, err error) {
	n, err := p.find()
	if n == nil {
		return false, false, err
	}
	defer n.close()
	differing, err := c.differences(n, m, exactly)
	return true, err == nil && len(differing) == 0, err
}
