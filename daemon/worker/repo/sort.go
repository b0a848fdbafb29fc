package repo

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// operationHeads exist while a merge, a cherry-pick or a revert waits to be concluded.
var operationHeads = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"}

// repository is a git directory that both the base and the copy have.
type repository struct {
	*Delta
	location
	*analysis
	workTree string // relative to the top; empty if it is not in the folder
	nested   bool

	changed     []tree.Pair // all but transient ones, and those that go file by file
	state       []tree.Pair // of refs, logs, index and config
	substantial bool        // not all of state is logs
	irregular   string      // a link or special file that git would take for state or objects
	objects     []tree.Pair // new ones
	lfs         []tree.Pair // new ones
	anchors     []tree.Pair // files that land as they are and may name objects, such as MERGE_HEAD

	mismatches []api.Mismatch
}

// sorter tells which repository a change belongs to, and what it is there.
type sorter struct {
	*Delta
	own   location
	found []*repository
	known map[string]*repository // by directory; nil for one that is none
	whole map[string]bool        // directories that stand for all beneath them
}

// sort fills in the changes that go file by file, and returns the repositories that have others.
func (d *Delta) sort(changed []tree.Pair) ([]*repository, error) {
	if len(changed) == 0 {
		return nil, nil
	}
	s := &sorter{Delta: d, own: location{d.place.GitDir, tree.Top}, known: map[string]*repository{}, whole: map[string]bool{}}
	if parent := path.Dir(d.place.GitDir); path.Base(parent) == "worktrees" {
		if pointer, err := d.top.Old.Find(d.place.GitDir + "/commondir"); err != nil {
			return nil, err
		} else if pointer != nil {
			s.own = location{path.Dir(parent), "worktrees/" + path.Base(d.place.GitDir)}
		}
	}
	for _, pair := range changed {
		if err := s.add(pair); err != nil {
			return nil, err
		}
	}
	return s.found, nil
}

func (s *sorter) add(pair tree.Pair) error {
	parents := parentsOf(pair.Path)
	if pair.Old.IsDir() && pair.New.IsDir() || slices.ContainsFunc(parents, func(dir string) bool { return s.whole[dir] }) {
		return nil
	}
	for _, dir := range parents {
		if r, err := s.repositoryAt(dir); err != nil {
			return err
		} else if r != nil {
			s.addTo(r, pair)
			return nil
		}
	}
	if git.Classify(pair.Path) != git.Transient {
		s.addFile(pair, s.isNested(pair.Path))
	}
	return nil
}

// isNested reports whether a path is neither of the folder's repository nor a submodule's pointer to it.
func (s *sorter) isNested(at string) bool {
	return at != tree.Join(s.place.WorkTree, ".git") && at != s.own.Common && !strings.HasPrefix(at, s.own.Common+"/")
}

func (s *sorter) repositoryAt(dir string) (*repository, error) {
	r, known := s.known[dir]
	if known {
		return r, nil
	}
	s.known[dir] = nil
	if dir != s.own.Common && path.Base(dir) != ".git" && (!strings.Contains(dir, "/modules/") || git.Classify(dir) == git.Outside) {
		return nil, nil
	}
	node, err := s.top.Old.Find(dir)
	if err != nil || !isGitDir(node) {
		return nil, err
	}
	r = &repository{Delta: s.Delta, location: location{dir, tree.Top}}
	switch {
	case dir == s.own.Common:
		r.location, r.workTree = s.own, s.place.WorkTree
	case path.Base(dir) == ".git":
		r.workTree, r.nested = path.Dir(dir), s.isNested(dir)
	default:
		r.workTree = s.configuredWorkTree(dir, node)
		r.nested = r.workTree == "" || !strings.HasPrefix(dir, s.place.GitDir+"/modules/")
	}
	s.known[dir], s.found = r, append(s.found, r)
	return r, nil
}

func (s *sorter) configuredWorkTree(dir string, node *tree.Node) (workTree string) {
	settings, _ := settingsOf(node) // the analysis reports a config that cannot be read
	for _, setting := range settings {
		if setting.Section != "core" || setting.Key != "worktree" {
			continue
		}
		if workTree = path.Join(dir, setting.Value); path.IsAbs(setting.Value) {
			workTree, _ = filepath.Rel(s.place.TopPath, setting.Value)
		}
	}
	if workTree == "" || !filepath.IsLocal(s.place.shown(workTree)) {
		return ""
	}
	return workTree
}

// role is how a change inside a repository is treated.
type role uint8

const (
	dropped  role = iota // bookkeeping, or a directory that is no more than its entries
	verbatim             // lands as it is
	state
	object
)

func (s *sorter) addTo(r *repository, pair tree.Pair) {
	name := pair.Path[len(r.Common)+1:]
	if git.Classify(".git/"+name) == git.Transient || strings.HasSuffix(name, ".lock") {
		return
	}
	role := r.roleOf(name, pair)
	if role == verbatim {
		s.addFile(pair, r.nested)
		r.addAnchors(name, pair)
		return
	}
	r.changed = append(r.changed, pair)
	if role != dropped && (pair.New.IsSymlink() || pair.New.IsSpecial()) {
		r.irregular, r.substantial, role = name, true, state
	}
	switch isNew := pair.Old == nil && pair.New.IsFile(); {
	case role == state:
		r.state, r.substantial = append(r.state, pair), r.substantial || !r.isLog(pair)
	case role == object && isNew && objectFile.MatchString(name):
		r.objects = append(r.objects, pair)
	case role == object && isNew && lfsFile.MatchString(name):
		r.lfs = append(r.lfs, pair)
	}
}

func (r *repository) isLog(pair tree.Pair) bool {
	name := pair.Path[len(r.Common)+1:] + "/"
	return name != r.irregular+"/" && (strings.HasPrefix(name, "logs/") || strings.HasPrefix(name, r.own("logs")+"/"))
}

func (r *repository) roleOf(name string, pair tree.Pair) role {
	isDir := pair.Old == nil && pair.New.IsDir() || pair.New == nil && pair.Old.IsDir()
	inner, isOwn := strings.CutPrefix(name, r.Own+"/")
	isOwn = isOwn || r.Own == tree.Top
	first, rest, _ := strings.Cut(inner, "/")
	part := git.Classify(".git/" + inner)
	switch {
	case name == r.Own, name == "config", name == "packed-refs", name == "shallow":
		return state
	case first == "refs", first == "reftable", first == "logs":
		return state
	case isOwn && (inner == head || inner == "config.worktree" || part == git.Index && rest == ""):
		return state
	case name == inner && (first == "objects" || first == "lfs") && part == git.Object:
		return object
	case first == "worktrees", inner == head, part == git.Index && rest == "":
		return roleInOtherWorktree(name, pair)
	case slices.Contains(operationHeads, inner):
		return verbatim
	case inner == "MERGE_MSG" || inner == "MERGE_MODE":
		return verbatimIf(r.hasOperation(path.Dir(pair.Path)))
	case first == "modules":
		return verbatimIf(!isDir || isGitDir(pair.Old) || isGitDir(pair.New))
	case inner == "hooks" || inner == "info":
		return verbatimIf(!isDir)
	}
	return verbatimIf(part != git.Log)
}

func verbatimIf(wanted bool) role {
	if wanted {
		return verbatim
	}
	return dropped
}

// roleInOtherWorktree deletes nothing: git prunes a worktree that it cannot
// see, and a task sees few.
func roleInOtherWorktree(name string, pair tree.Pair) role {
	inner := name
	if names := strings.SplitN(name, "/", 3); len(names) == 3 {
		inner = names[2]
	}
	replacesDir := pair.Old.IsDir()
	return verbatimIf(pair.New != nil && !replacesDir && (name != "worktrees" || !pair.New.IsDir()) &&
		git.Classify(".git/"+inner) != git.Log && !isRefresh(pair))
}

func (r *repository) hasOperation(dir string) bool {
	return slices.ContainsFunc(operationHeads, func(name string) bool {
		before, _ := r.top.Old.Find(dir + "/" + name) // its own change reports a failure
		after, _ := r.top.New.Find(dir + "/" + name)
		return before != nil || after != nil
	})
}

func (s *sorter) addFile(pair tree.Pair, nested bool) {
	s.files = append(s.files, file{pair, nested})
	if pair.Old.IsDir() || pair.New.IsDir() {
		s.whole[pair.Path] = true
	}
}
