package apply

import (
	"maps"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// maxDepth bounds nesting, as a walk holds a descriptor for each level.
const maxDepth = 2048

// branch is a path of the plan, or a directory on the way to one.
type branch struct {
	name, path string
	listed     bool
	children   map[string]*branch
}

func (b *branch) sorted() []*branch {
	return slices.SortedFunc(maps.Values(b.children), func(x, y *branch) int { return strings.Compare(x.name, y.name) })
}

// arrange checks paths and returns them as a tree.
func arrange(paths []string) (*branch, error) {
	root := &branch{name: ".", path: "."}
	for _, at := range paths {
		if at == "." {
			root.listed = true
			continue
		}
		if err := root.add(at); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (b *branch) add(at string) error {
	names := strings.Split(at, "/")
	if len(names) > maxDepth {
		return api.Errorf(api.KindRequest, "%q nests more than %d directories deep", names[0], maxDepth).
			WithFix("flatten or remove it in the task")
	}
	if IsStaging(names[0]) {
		return api.Errorf(api.KindRequest, "the name %q is reserved for commits", names[0]).
			WithFix("rename or remove it in the task")
	}
	end := -1
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.ContainsRune(name, 0) {
			return api.Errorf(api.KindRequest, "%q is not a path inside the folder", at)
		}
		end += 1 + len(name)
		if b.children == nil {
			b.children = map[string]*branch{}
		}
		if b.children[name] == nil {
			b.children[name] = &branch{name: name, path: at[:end]}
		}
		b = b.children[name]
	}
	b.listed = true
	return nil
}
