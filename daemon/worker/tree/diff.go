package tree

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Pair is a path with what two trees have at it.
type Pair struct {
	Path     string
	Old, New *Node
}

// Same reports whether both sides have the same type, permission bits, and
// bytes or link target. It does not look into directories.
func (p Pair) Same() (bool, error) {
	a, b := p.Old, p.New
	switch {
	case a == nil || b == nil:
		return a == b, nil
	case a.Stat.Mode != b.Stat.Mode:
		return false, nil
	case a.IsDir() || p.SameInode():
		return true, nil
	case a.IsSpecial() || a.Stat.Size != b.Stat.Size:
		return false, nil
	case a.IsSymlink():
		return SameTarget(a.root, a.path, b.root, b.path)
	}
	return p.SameBy(SameBytes)
}

// SameInode reports whether both sides are one object on disk.
func (p Pair) SameInode() bool {
	return p.Old != nil && p.New != nil && p.Old.Stat.Ino == p.New.Stat.Ino && p.Old.Stat.Dev == p.New.Stat.Dev
}

// SameBy compares two regular files.
func (p Pair) SameBy(compare Comparison) (bool, error) {
	return compare.Files(p.Old.root, p.Old.path, p.New.root, p.New.path)
}

// Each calls visit, in order of name, for the pairs inside p that may differ.
// Where an upper's directory stands on the old one, those are its own entries only.
func (p Pair) Each(visit func(Pair) error) error {
	names, err := p.Candidates()
	if err != nil {
		return err
	}
	for _, name := range names {
		inner, err := p.Child(name)
		if err != nil {
			return err
		}
		if inner.Old == inner.New {
			continue
		}
		if refusal := CheckLimits(inner.Path, len(names)); refusal != nil {
			return refusal.WithFix(limitFix)
		}
		if err := visit(inner); err != nil {
			return err
		}
	}
	return nil
}

// Child returns the pair of that name inside p.
func (p Pair) Child(name string) (Pair, error) {
	before, errBefore := p.Old.Child(name)
	after, errAfter := p.New.Child(name)
	if before == nil && after.IsMountPoint() {
		after = nil
	}
	return Pair{Join(p.Path, name), before, after}, errors.Join(errBefore, errAfter)
}

// Candidates returns the names that [Pair.Each] looks at.
func (p Pair) Candidates() ([]string, error) {
	if p.New.IsDir() && p.New.upper != nil {
		own, err := p.New.ownNames()
		if err != nil || p.New.below == p.Old {
			return own, err
		}
		if p.Old.IsDir() && p.Old.upper != nil {
			if others, err := p.Old.ownNames(); err != nil || p.New.below == p.Old.below {
				return union(own, others), err
			}
		}
	}
	before, errBefore := p.Old.Names()
	after, errAfter := p.New.Names()
	return union(before, after), errors.Join(errBefore, errAfter)
}

var errDiffers = errors.New("the trees differ")

// SameThroughout is [Pair.Same] for p and all inside it. It stops at the first difference.
func (p Pair) SameThroughout() (bool, error) {
	err := p.requireSame()
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, err
}

func (p Pair) requireSame() error {
	if same, err := p.Same(); err != nil {
		return err
	} else if !same {
		return errDiffers
	}
	return p.Each(Pair.requireSame)
}

// Comparison reports whether two files say the same.
type Comparison func(a, b io.Reader) (bool, error)

// Files applies the comparison. A file that has vanished is like no other.
func (compare Comparison) Files(a *Root, pathA string, b *Root, pathB string) (bool, error) {
	var files [2]*os.File
	var err error
	if files[0], err = a.OpenFile(pathA); err == nil {
		defer files[0].Close()
		files[1], err = b.OpenFile(pathB)
	}
	if err != nil {
		return false, unlessVanished(err)
	}
	defer files[1].Close()
	return compare(files[0], files[1])
}

// SameTarget compares two symlinks. One that has vanished is like no other.
func SameTarget(a *Root, pathA string, b *Root, pathB string) (bool, error) {
	targetA, errA := a.Readlink(pathA)
	targetB, errB := b.Readlink(pathB)
	return errA == nil && errB == nil && targetA == targetB, errors.Join(unlessVanished(errA), unlessVanished(errB))
}

func unlessVanished(err error) error {
	if Vanished(err) || errors.Is(err, unix.EINVAL) { // EINVAL: no longer a link
		return nil
	}
	return err
}

// SameBytes is the exact [Comparison].
func SameBytes(a, b io.Reader) (bool, error) {
	spaceA, spaceB := buffers.Get().(*buffer), buffers.Get().(*buffer)
	defer buffers.Put(spaceA)
	defer buffers.Put(spaceB)
	for {
		sizeA, errA := fill(a, spaceA)
		sizeB, errB := fill(b, spaceB)
		if err := errors.Join(errA, errB); err != nil || !bytes.Equal(spaceA[:sizeA], spaceB[:sizeB]) {
			return false, err
		}
		if sizeA < len(spaceA) {
			return true, nil
		}
	}
}

func fill(from io.Reader, space *buffer) (int, error) {
	size, err := io.ReadFull(from, space[:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return size, err
}
