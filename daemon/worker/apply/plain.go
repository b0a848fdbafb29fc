package apply

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// Most changes replace a plain file: a regular one that is readable without a
// loan. Those are checked on all processors. Such a check can only pass a file;
// whatever it does not pass is judged by the general code, one entry at a time.
// Nothing that runs in [tree.InParallel] may take a loan or a step.

// openPlain opens a plain file for reading, and returns nil for anything else.
func (n *node) openPlain(at string) *node {
	file, _ := n.openWith(at, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if file != nil && !isRegular(file.stat.Mode) {
		file.close()
		return nil
	}
	return file
}

// content is for a node that is open for reading.
func (n *node) content() content { return content{n.fd, n.path, n.stat.Size} }

// untouched is a real file that is as in the base, and not as in the copy.
type untouched struct {
	old   *entry
	group uint32
}

// findUntouched marks the branches at which the folder has such a file.
func (p *planner) findUntouched(root *branch) error {
	var files []*branch
	err := root.walk(func(b *branch) error {
		if !b.listed || len(b.children) > 0 || partOf(b.path) != git.Outside {
			return nil
		}
		err := p.lookUp(b)
		if isRegular(b.base.mode()) {
			files = append(files, b)
		}
		return err
	})
	if err != nil {
		return err
	}
	return tree.InParallel(len(files), func(i int) error {
		files[i].untouched = p.asUntouched(files[i])
		return nil
	})
}

func (p *planner) asUntouched(b *branch) *untouched {
	current := p.folder.openPlain(b.path)
	defer current.close()
	resembles := func(v *version) bool {
		return sameMode(v.mode(), current.stat.Mode) && v.stat.Size == current.stat.Size
	}
	if current == nil || !resembles(b.base) {
		return nil
	}
	var others []content
	for _, v := range []*version{b.base, b.want} {
		if resembles(v) {
			file, err := v.open()
			if err != nil {
				return nil
			}
			defer file.Close()
			others = append(others, contentOf(file, v.stat.Size))
		}
	}
	sum, same, err := current.content().compare(others)
	if err != nil || !same[0] || len(same) > 1 && same[1] {
		return nil
	}
	old := newEntry(".", &current.stat)
	old.Sum = sum
	return &untouched{old, current.stat.Gid}
}

// displacedPlainly reports whether ch has displaced just the plain file that it expected.
func (c *commit) displacedPlainly(ch *change, r rigour) bool {
	old := ch.Old[0]
	if !isRegular(old.Mode) {
		return false
	}
	if r == nothingTouched {
		stat, err := c.slots.lstat(ch.slotName())
		return err == nil && stat.Mode == old.Mode && stat.Size == old.Size && stat.Mtim.Nano() == old.Mtime
	}
	file := c.slots.openPlain(ch.slotName())
	defer file.close()
	if file == nil || file.stat.Mode != old.Mode || file.stat.Size != old.Size {
		return false
	}
	sum, err := file.content().sum()
	return err == nil && bytes.Equal(sum, old.Sum)
}
