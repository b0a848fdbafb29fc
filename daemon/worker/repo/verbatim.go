package repo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// file is a change that has no meaning to us, and lands as it is. A directory stands for all in it.
type file struct {
	tree.Pair
	nested bool
}

func changeOf(existed, exists bool) api.Change {
	switch {
	case !existed:
		return api.Created
	case !exists:
		return api.Deleted
	}
	return api.Modified
}

func (d *Delta) factOf(kind api.FactKind, f file) api.Fact {
	fact := api.Fact{Kind: kind, Path: d.place.shown(f.Path), Change: changeOf(f.Old != nil, f.New != nil), Entry: api.File, Nested: f.nested}
	switch {
	case f.Old.IsSymlink() || f.New.IsSymlink():
		fact.Entry = api.Symlink
	case f.New.IsDir() || f.New == nil && f.Old.IsDir():
		fact.Entry = api.Dir
	case f.New.IsSpecial():
		fact.Entry = api.Special
	}
	return fact
}

// factsOfFile has one fact for the change, and one for each hook inside it.
func (d *Delta) factsOfFile(f file) ([]api.Fact, error) {
	if f.New != nil && !f.New.IsDir() && d.isHook(f.Path) {
		return []api.Fact{d.factOf(api.FactHook, f)}, nil
	}
	facts := []api.Fact{d.factOf(api.FactOther, f)}
	err := walk(f.Path, f.New, func(at string, node *tree.Node) error {
		if !node.IsDir() && d.isHook(at) {
			facts = append(facts, d.factOf(api.FactHook, file{tree.Pair{Path: at, New: node}, f.nested}))
		}
		return nil
	})
	return facts, err
}

// isHook takes any "hooks" inside a git directory for one, unless that is plainly a ref or a submodule.
func (d *Delta) isHook(at string) bool {
	if strings.HasSuffix(at, ".sample") {
		return false
	}
	isRepository := func(dir string) bool {
		node, _ := d.top.New.Find(dir)
		return isGitDir(node)
	}
	return slices.ContainsFunc(append(parentsOf(at), at), func(dir string) bool {
		parent := path.Dir(dir)
		if !strings.EqualFold(path.Base(dir), "hooks") || git.Classify(parent) == git.Outside {
			return false
		}
		_, inner, _ := strings.Cut(dir, ".git/")
		return isRepository(parent) || !slices.Contains(tree.Split(inner), "refs") && !isRepository(dir)
	})
}

func (f file) digest(into io.Writer) error {
	fmt.Fprintf(into, "file %q\n", f.Path)
	return walk(f.Path, f.New, func(at string, node *tree.Node) error {
		if !node.IsFile() && !node.IsSymlink() {
			_, err := fmt.Fprintf(into, "%q %o\n", at, node.Stat.Mode)
			return err
		}
		fmt.Fprintf(into, "%q %o %d\n", at, node.Stat.Mode, node.Stat.Size)
		return copyContent(into, node)
	})
}

func isLitter(at string, node *tree.Node) bool {
	return node.IsSpecial() || !node.IsDir() && git.Classify(at) == git.Transient
}

var errDiffers = errors.New("the trees differ")

// sameInSubstance overlooks what running git changes by the way.
func sameInSubstance(pair tree.Pair) (bool, error) {
	var compare func(pair tree.Pair) error
	compare = func(pair tree.Pair) error {
		if same, err := pair.Same(); err != nil {
			return err
		} else if !same && !isRefresh(pair) && (pair.Old != nil || !isLitter(pair.Path, pair.New)) {
			return errDiffers
		}
		return pair.Each(compare)
	}
	err := compare(pair)
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, err
}

// withoutLitter returns what the copy has, less locks and special files.
func (w *workshop) withoutLitter(f file) (*tree.Node, error) {
	littered := false
	err := walk(f.Path, f.New, func(at string, node *tree.Node) error {
		littered = littered || isLitter(at, node)
		return nil
	})
	if err != nil || !littered {
		return f.New, err
	}
	clean := w.newPath()
	err = walk(f.Path, f.New, func(at string, node *tree.Node) error {
		switch target := clean + at[len(f.Path):]; {
		case isLitter(at, node):
			return nil
		case node.IsDir():
			return makeDir(node, target)
		case node.IsFile():
			return linkFile(node, target)
		default:
			text, err := node.Readlink()
			return errors.Join(err, os.Symlink(text, target))
		}
	})
	if err != nil {
		return nil, err
	}
	return w.node(clean)
}

// saved is a small file or a link, or with no mode the lack of one.
type saved struct {
	Mode    uint32
	Content string
}

func isSmall(node *tree.Node) bool {
	return node == nil || node.IsSymlink() || node.IsFile() && node.Stat.Size <= maxConfigSize
}

func save(node *tree.Node) (saved, error) {
	if node == nil {
		return saved{}, nil
	}
	content, err := readText(node, maxConfigSize)
	return saved{node.Stat.Mode &^ (unix.S_ISUID | unix.S_ISGID), content}, err
}

func (w *workshop) restore(s saved) (*tree.Node, error) {
	target := w.newPath()
	var err error
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		err = os.Symlink(s.Content, target)
	case unix.S_IFREG:
		err = errors.Join(replaceFile(target, s.Content), unix.Chmod(target, s.Mode&tree.Permissions))
	}
	if err != nil {
		return nil, err
	}
	return w.node(target)
}
