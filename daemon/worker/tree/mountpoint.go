package tree

import "golang.org/x/sys/unix"

// These bound the search through what a command has made, such as an ignored node_modules.
const (
	maxPointDepth    = 16
	maxPointDirBytes = 4096
)

// IsMountPoint reports whether n only holds the place of a Charter's file: it is
// a socket with no permissions, or a directory with nothing else in it.
func (n *Node) IsMountPoint() bool { return n.isMountPoint(0) }

func (n *Node) isMountPoint(depth int) bool {
	if !n.IsDir() || !n.InUpper() || depth == maxPointDepth || n.Stat.Size > maxPointDirBytes {
		return n != nil && n.Stat.Mode == unix.S_IFSOCK
	}
	names, _ := n.Names() // whoever looks inside reports the error
	for _, name := range names {
		if child, _ := n.Child(name); !child.isMountPoint(depth + 1) {
			return false
		}
	}
	return len(names) > 0
}
