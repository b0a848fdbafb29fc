package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// markTriggers finds the ordinary files among facts that the host's git would
// act on. Those in an embedded bare repository become nested; hooks and config
// of a repository with a work tree get a git fact each.
func (r *review) markTriggers(facts []api.Fact, own *git.Repository) ([]api.Fact, error) {
	var files []*api.Fact
	for i := range facts {
		if fact := &facts[i]; strings.HasPrefix(string(fact.Kind), "fs.") && git.Classify(fact.Path) == git.Outside &&
			fact.Path != tree.Top && !tree.Within(fact.Path, "..") {
			files = append(files, fact)
		}
	}
	if len(files) == 0 {
		return facts, nil
	}
	bare, err := r.newBareFinder(files)
	if err != nil {
		return facts, err
	}
	for _, fact := range files {
		// The rest of a repository may be on the branch already, where neither tree shows it.
		addsHead := fact.Detail != "" && fact.Kind == api.FactCreate && path.Base(fact.Path) == "HEAD"
		fact.Nested = bare.holds(fact.Path) || addsHead
	}

	triggers := git.NewTriggers(possibleHomes(r.Folder.Path))
	triggers.Add(own)
	for dir := range bare.inside { // each directory above a change
		if dir != tree.Top {
			triggers.AddWorkTree(path.Join(r.Folder.Path, dir))
		}
	}
	if err := triggers.Err(); err != nil {
		return facts, api.Errorf(api.KindEnvironment, "cannot tell which files git would run: %v", err).
			WithFix("repair or remove that part of git's config or hooks")
	}
	return append(facts, r.triggerFacts(files, triggers)...), nil
}

// triggerFacts has one fact for a path, even if new commits touch it too.
func (r *review) triggerFacts(files []*api.Fact, triggers *git.Triggers) (facts []api.Fact) {
	told := map[string]bool{}
	for _, file := range files {
		role := triggers.RoleOf(path.Join(r.Folder.Path, file.Path))
		if role == "" || told[file.Path] {
			continue
		}
		told[file.Path] = true
		detail := string(role)
		if file.Detail != "" {
			detail += ", " + file.Detail
		}
		facts = append(facts, api.Fact{Kind: api.FactOther, Path: file.Path, Detail: detail, Change: file.Change, Entry: file.Entry})
	}
	return facts
}

var accountHome = sync.OnceValue(func() string {
	account, _ := user.LookupId(strconv.Itoa(os.Geteuid()))
	return cmp.Or(account, &user.User{}).HomeDir
})

// possibleHomes stands in for HOME, which a worker is not told: the account's
// home, and the owner's directories above the folder. One too many only holds more.
func possibleHomes(folder string) (homes []string) {
	var stat unix.Stat_t
	for dir := path.Dir(folder); dir != "/" && unix.Stat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid(); dir = path.Dir(dir) {
		homes = append(homes, dir)
	}
	if home := accountHome(); path.IsAbs(home) && !slices.Contains(homes, home) {
		homes = append(homes, home)
	}
	return homes
}

// bareFinder finds the directories that git takes for a repository although
// they are not called .git. The parts may be spread over the copy, the folder
// and new commits, which a commit or a checkout brings together.
type bareFinder struct {
	trees   []*tree.Node    // the folder's directory in the copy, and the real one
	changed map[string]bool // the parts on changed paths, in lower case
	inside  map[string]bool // whether a directory is such a repository or lies in one
}

func (r *review) newBareFinder(files []*api.Fact) (*bareFinder, error) {
	folder, err := tree.Stack(tree.FolderRoot(r.top))
	if err != nil {
		return nil, err
	}
	b := &bareFinder{changed: map[string]bool{}, inside: map[string]bool{}}
	for _, top := range []*tree.Node{r.New, folder} {
		dir, err := top.Find(r.workTree())
		if err != nil {
			return nil, err
		}
		b.trees = append(b.trees, dir)
	}
	for _, file := range files {
		for at := strings.ToLower(file.Path); at != ""; at = at[:max(strings.LastIndexByte(at, '/'), 0)] {
			switch path.Base(at) {
			case "head", "objects", "refs", "commondir":
				b.changed[at] = true
			}
		}
	}
	return b, nil
}

// holds reports whether a path lies in such a repository.
func (b *bareFinder) holds(at string) bool {
	dir := path.Dir(at)
	inside, known := b.inside[dir]
	if !known {
		inside = dir != tree.Top && b.holds(dir) || b.isRepository(dir)
		b.inside[dir] = inside
	}
	// What a commondir names needs no HEAD, and supplies the config and hooks.
	name := path.Base(at)
	return inside || (name == "config" || name == "hooks") && b.hasStores(dir)
}

func (b *bareFinder) isRepository(dir string) bool {
	return b.has(dir, "HEAD") && (b.hasStores(dir) || b.has(dir, "commondir"))
}

func (b *bareFinder) hasStores(dir string) bool { return b.has(dir, "objects") && b.has(dir, "refs") }

// has is true when in doubt, but git gets no further than we do where permission is lacking.
func (b *bareFinder) has(dir, name string) bool {
	at := tree.Join(dir, name)
	return b.changed[strings.ToLower(at)] || slices.ContainsFunc(b.trees, func(top *tree.Node) bool {
		node, err := top.Find(at)
		return node != nil || err != nil && !errors.Is(err, fs.ErrPermission) && !tree.Vanished(err)
	})
}
