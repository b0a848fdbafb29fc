package tree

import (
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Permissions masks the bits of a mode that chmod sets.
const Permissions = 0o7777

// Node is an entry of a tree; nil stands for none. A directory remembers what
// was looked up in it, so only one goroutine at a time may use it.
type Node struct {
	Stat unix.Stat_t
	root *Root  // the layer that holds it
	path string // where, in that layer

	// layers are the ones that add entries to a directory outside an upper, top first.
	layers []*Root
	// known has such a directory's subdirectories, or all that an upper's holds, whiteouts as nil.
	known map[string]*Node

	// These belong to a directory of an upper.
	upper  *upper
	parent *Node
	below  *Node // the directory of the base that shows through it
}

func (n *Node) is(kind uint32) bool { return n != nil && n.Stat.Mode&unix.S_IFMT == kind }

// IsDir reports whether n is a directory.
func (n *Node) IsDir() bool { return n.is(unix.S_IFDIR) }

// IsFile reports whether n is a regular file.
func (n *Node) IsFile() bool { return n.is(unix.S_IFREG) }

// IsSymlink reports whether n is a symbolic link.
func (n *Node) IsSymlink() bool { return n.is(unix.S_IFLNK) }

// IsSpecial reports whether n is a socket, a FIFO or a device.
func (n *Node) IsSpecial() bool { return n != nil && !n.IsDir() && !n.IsFile() && !n.IsSymlink() }

func (n *Node) isWhiteout() bool { return n.is(unix.S_IFCHR) && n.Stat.Rdev == 0 }

// InUpper reports whether a command may have written n.
func (n *Node) InUpper() bool { return n.root.upper }

// Source returns the root that holds n, and its path there.
func (n *Node) Source() (*Root, string) { return n.root, n.path }

// Open opens a regular file for reading.
func (n *Node) Open() (*os.File, error) { return n.root.OpenFile(n.path) }

// Readlink returns the target of a symlink.
func (n *Node) Readlink() (string, error) { return n.root.Readlink(n.path) }

// Emptied returns a directory like n that holds nothing.
func (n *Node) Emptied() *Node { return &Node{Stat: n.Stat, root: n.root, path: n.path} }

// Stack returns the top directory of layers that bear no marks, given top first.
func Stack(layers ...*Root) (*Node, error) {
	top := &Node{root: layers[0], path: Top, layers: layers}
	return top, PathError("stat", Top, unix.Fstat(top.root.fd, &top.Stat))
}

// Child returns the entry of that name. It has none unless n is a directory.
func (n *Node) Child(name string) (*Node, error) {
	if !n.IsDir() {
		return nil, nil
	}
	if err := n.load(); err != nil {
		return nil, err
	}
	if child, ok := n.known[name]; ok {
		return child, nil
	}
	if n.upper != nil {
		return n.below.Child(name)
	}
	child, err := n.findInLayers(Join(n.path, name))
	if child.IsDir() {
		if n.known == nil {
			n.known = map[string]*Node{}
		}
		n.known[name] = child
	}
	return child, err
}

// findInLayers follows overlayfs: directories merge, and anything else ends the search.
func (n *Node) findInLayers(path string) (*Node, error) {
	var found *Node
	for _, layer := range n.layers {
		entry := &Node{root: layer, path: path}
		err := unix.Fstatat(layer.fd, path, &entry.Stat, unix.AT_SYMLINK_NOFOLLOW)
		switch {
		case Vanished(err) || errors.Is(err, unix.ENAMETOOLONG):
			continue
		case err != nil:
			return nil, PathError("stat", path, err)
		case entry.isWhiteout(), found != nil && !entry.IsDir():
			return found, nil
		case !entry.IsDir():
			return entry, nil
		case found == nil:
			found = entry
		}
		found.layers = append(found.layers, layer)
	}
	return found, nil
}

// Find returns the entry at a path beneath n.
func (n *Node) Find(path string) (_ *Node, err error) {
	for _, name := range Split(path) {
		if n, err = n.Child(name); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// Names returns the sorted names that any of a directory's layers has.
// That includes deleted ones, for which [Node.Child] finds nothing.
func (n *Node) Names() ([]string, error) {
	if !n.IsDir() {
		return nil, nil
	}
	if n.upper != nil {
		own, err := n.ownNames()
		if err != nil {
			return nil, err
		}
		inherited, err := n.below.Names()
		return union(own, inherited), err
	}
	var all []string
	for _, layer := range n.layers {
		dir, err := layer.Open(n.path, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return nil, err
		}
		names, err := ReadNames(dir)
		_ = unix.Close(dir)
		if err != nil {
			return nil, PathError("list", n.path, err)
		}
		all = union(all, names)
	}
	return all, nil
}

// Each calls visit for the entries of a directory, in order of name.
func (n *Node) Each(visit func(name string, child *Node) error) error {
	names, err := n.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		child, err := n.Child(name)
		if err == nil && child != nil {
			err = visit(name, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ownNames lists an upper's directory without what shows through it.
func (n *Node) ownNames() ([]string, error) {
	err := n.load()
	return slices.Sorted(maps.Keys(n.known)), err
}

func union(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
