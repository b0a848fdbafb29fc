package apply

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// maxDepth bounds nesting, as a walk holds a descriptor for each level.
const maxDepth = 2048

// branch is a path of the plan, or a directory on the way to one.
type branch struct {
	name, path string
	listed     bool
	children   map[string]*branch
	// These mark a directory of git's that an amendment's Old or New lies in.
	holdsOld, holdsNew bool

	lookedUp   bool
	base, want *version
	untouched  *untouched
}

func (b *branch) sorted() []*branch {
	return slices.SortedFunc(maps.Values(b.children), func(x, y *branch) int { return strings.Compare(x.name, y.name) })
}

// walk visits b and all beneath it, parents first.
func (b *branch) walk(visit func(*branch) error) error {
	if err := visit(b); err != nil {
		return err
	}
	for _, child := range b.children {
		if err := child.walk(visit); err != nil {
			return err
		}
	}
	return nil
}

// outline is the checked paths of a plan.
type outline struct {
	root    *branch
	listed  []string
	stageIn string
}

func arrange(plan Plan) (*outline, error) {
	o := &outline{root: &branch{name: ".", path: "."}, stageIn: cmp.Or(plan.StageIn, ".")}
	if o.stageIn != "." {
		if err := o.check(o.stageIn); err != nil {
			return nil, err
		}
	}
	for _, at := range plan.Paths {
		if err := o.list(at); err != nil {
			return nil, err
		}
	}
	for _, a := range plan.Amendments {
		if err := o.amend(a); err != nil {
			return nil, err
		}
	}
	for _, g := range plan.Guards {
		if err := o.check(g.Path); err != nil {
			return nil, err
		}
	}
	for _, lock := range plan.Locks {
		if err := o.check(lock); err != nil {
			return nil, err
		}
		if path.Ext(lock) != ".lock" || partOf(lock) == git.Outside {
			return nil, api.Errorf(api.KindRequest, "%q is not a lock file of git's", lock)
		}
	}
	return o, nil
}

func (o *outline) check(at string) error {
	names := strings.Split(at, "/")
	if len(names) > maxDepth {
		return api.Errorf(api.KindRequest, "%q nests more than %d directories deep", names[0], maxDepth).
			WithFix("flatten or remove it in the task")
	}
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.ContainsRune(name, 0) {
			return api.Errorf(api.KindRequest, "%q is not a path inside the folder", at)
		}
	}
	if !tree.Within(at, o.stageIn) {
		return nil
	}
	if first, _, _ := strings.Cut(relative(o.stageIn, at), "/"); IsStaging(first) {
		return api.Errorf(api.KindRequest, "the name %q is reserved for commits", first).
			WithFix("rename or remove it in the task")
	}
	return nil
}

func (o *outline) list(at string) error {
	b := o.root
	if at != "." {
		if err := o.check(at); err != nil {
			return err
		}
	}
	end := -1
	for _, name := range tree.Split(at) {
		end += 1 + len(name)
		if b.children == nil {
			b.children = map[string]*branch{}
		}
		if b.children[name] == nil {
			b.children[name] = &branch{name: name, path: at[:end]}
		}
		b = b.children[name]
	}
	b.listed, o.listed = true, append(o.listed, at)
	return nil
}

func (o *outline) amend(a tree.Pair) error {
	if err := cmp.Or(o.check(a.Path), o.list(a.Path)); err != nil {
		return err
	}
	b := o.root
	for _, name := range tree.Split(path.Dir(a.Path)) {
		if b = b.children[name]; partOf(b.path) != git.Outside {
			b.holdsOld, b.holdsNew = b.holdsOld || a.Old != nil, b.holdsNew || a.New != nil
		}
	}
	return a.Each(o.listDiffering)
}

func (o *outline) listDiffering(pair tree.Pair) error {
	same, err := pair.Same()
	if err == nil && !same {
		err = o.list(pair.Path)
	}
	if err != nil {
		return err
	}
	return pair.Each(o.listDiffering)
}

// relative undoes join.
func relative(dir, at string) string {
	switch dir {
	case ".":
		return at
	case at:
		return "."
	}
	return at[len(dir)+1:]
}

// pathSet holds the tops of subtrees.
type pathSet map[string]bool

func (s pathSet) covers(at string) bool {
	for at != "." && !s[at] {
		at = path.Dir(at)
	}
	return s[at]
}
