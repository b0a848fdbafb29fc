// Package patch writes changes to files in the format that `git apply` reads.
//
// Only text of a bounded size is held in memory. All else is streamed.
package patch

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// Side is a regular file or a symbolic link, before or after a change.
type Side struct {
	Path    string
	Mode    uint32 // st_mode
	Size    int64
	Content io.ReaderAt // a link's is its target
}

// The modes that git knows.
const (
	modeAbsent     = 0
	modeFile       = 0o100644
	modeExecutable = 0o100755
	modeLink       = 0o120000
)

// Write writes one file's part of a patch. A nil side is absent. Sides with
// different paths are a rename, and are taken to have the same content. Without
// binary, a binary or very large file is only said to differ. Nothing is written
// for a change that git does not track, such as one to a group's permissions.
func Write(w io.Writer, before, after *Side, binary bool) error {
	for _, s := range []*Side{before, after} {
		if s != nil && s.gitMode() == modeAbsent {
			return fmt.Errorf("a patch cannot hold %q, which is neither a regular file nor a link", s.Path)
		}
	}
	changes := []change{{before, after}}
	if before != nil && after != nil && before.Mode&unix.S_IFMT != after.Mode&unix.S_IFMT {
		changes = []change{{before, nil}, {nil, after}}
	}
	// The buffer keeps the first write error for Flush.
	out := bufio.NewWriter(w)
	for _, c := range changes {
		if err := c.write(out, binary); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (s *Side) gitMode() uint32 {
	switch {
	case s == nil:
		return modeAbsent
	case s.Mode&unix.S_IFMT == unix.S_IFLNK:
		return modeLink
	case s.Mode&unix.S_IFMT != unix.S_IFREG:
		return modeAbsent
	case s.Mode&unix.S_IXUSR != 0:
		return modeExecutable
	}
	return modeFile
}

// change has sides of one type.
type change struct{ before, after *Side }

func (c change) write(out *bufio.Writer, binary bool) error {
	if c.before != nil && c.after != nil && c.before.Path != c.after.Path {
		c.writeHeader(out)
		fmt.Fprintf(out, "similarity index 100%%\nrename from %s\nrename to %s\n", quote(c.before.Path), quote(c.after.Path))
		return nil
	}
	same, err := sameContent(c.before, c.after)
	if err != nil || same && c.before.gitMode() == c.after.gitMode() {
		return err
	}
	c.writeHeader(out)
	if same {
		return nil
	}
	before, beforeIsText, err := c.before.text()
	if err != nil {
		return err
	}
	after, afterIsText, err := c.after.text()
	switch {
	case err != nil:
		return err
	case beforeIsText && afterIsText:
		return c.writeText(out, before, after)
	case binary:
		return c.writeBinary(out)
	}
	fmt.Fprintf(out, "Binary files %s and %s differ\n", c.before.label("a/"), c.after.label("b/"))
	return nil
}

func (c change) writeHeader(out *bufio.Writer) {
	fmt.Fprintf(out, "diff --git %s %s\n", cmp.Or(c.before, c.after).label("a/"), cmp.Or(c.after, c.before).label("b/"))
	switch before, after := c.before.gitMode(), c.after.gitMode(); {
	case before == modeAbsent:
		fmt.Fprintf(out, "new file mode %o\n", after)
	case after == modeAbsent:
		fmt.Fprintf(out, "deleted file mode %o\n", before)
	case before != after:
		fmt.Fprintf(out, "old mode %o\nnew mode %o\n", before, after)
	}
}

// writeIndex names both blobs by the first digits of their ids.
func (c change) writeIndex(out *bufio.Writer, digits int) error {
	before, err := c.before.blobID()
	if err != nil {
		return err
	}
	after, err := c.after.blobID()
	if err != nil {
		return err
	}
	mode := ""
	if c.before.gitMode() == c.after.gitMode() {
		mode = fmt.Sprintf(" %o", c.after.gitMode())
	}
	fmt.Fprintf(out, "index %s..%s%s\n", before[:digits], after[:digits], mode)
	return nil
}
