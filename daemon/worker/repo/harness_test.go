package repo

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

// As in the worker, the main thread is never confined and there is no umask.
func init() {
	runtime.LockOSThread()
	unix.Umask(0)
}

const (
	// prelude gives scripts `save FILE TEXT`, which commits a file.
	prelude = `set -e; umask 022; save() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; git add -- "$1"; git commit -qm "$1 $2"; }; `
	started = "git init -qb main; save a 1; save b 1; "
	// meaning prints all that a landing may change.
	meaning = `git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files -sv; git config --local -l | sort; git stash list
		cd "$(git rev-parse --git-common-dir)"; find hooks info -type f ! -name refs -printf '%p %m %s\n' | sort`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s is %q, which lacks %q", what, got, want)
	}
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-c", prelude+script)
	command.Dir = dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "GIT_EDITOR=true", "GIT_ADVICE=0",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@git.test", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@git.test",
		"GIT_DEFAULT_REF_FORMAT=" + refFormat(),
	}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// refFormat lets a host with git 2.45 or later run the tests on reftables.
func refFormat() string {
	if format := os.Getenv("GIT_DEFAULT_REF_FORMAT"); format != "" {
		return format
	}
	return "files"
}

// folder is a real folder with a layer store.
type folder struct {
	*testing.T
	Place
	engine *Engine
	store  *tree.Store
}

func openDir(t *testing.T, path string) *os.File {
	t.Helper()
	dir, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	return dir
}

func newFolder(t *testing.T, script string) *folder { return newFolderAt(t, ".", ".git", script) }

// newFolderAt runs its script at the top.
func newFolderAt(t *testing.T, workTree, gitDir, script string) *folder {
	t.Helper()
	top := filepath.Join(t.TempDir(), `a "top":dir`)
	must(t, os.Mkdir(top, 0o755))
	shell(t, top, script)
	place := Place{Top: openDir(t, top), TopPath: top, WorkTree: workTree, GitDir: gitDir}
	return &folder{t, place, NewEngine(t.TempDir()), tree.NewStore(openDir(t, t.TempDir()))}
}

func (f *folder) run(script string) string {
	f.Helper()
	return shell(f.T, filepath.Join(f.TopPath, f.WorkTree), script)
}

func (f *folder) want(script, output string) {
	f.Helper()
	equal(f.T, script, f.run(script), output)
}

func (f *folder) wantSound() {
	f.Helper()
	f.want("git fsck --strict --no-dangling --no-progress", "")
	f.want(`find "$(git rev-parse --git-common-dir)" -name '*.lock' -o ! -type l -perm /022`, "")
}

func (f *folder) freeze() freeze.Base {
	f.Helper()
	common := f.GitDir
	if parent := filepath.Dir(common); filepath.Base(parent) == "worktrees" {
		common = filepath.Dir(parent)
	}
	related := func(a, b string) bool { return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/") }
	snapshot, err := freeze.Scan(tree.FolderRoot(f.Top), func(path string, _ bool) bool {
		return f.WorkTree != "." && !related(path, f.WorkTree) && !related(path, common)
	}, nil)
	must(f.T, err)
	base, err := snapshot.Freeze(freeze.Destination{Store: f.store}, nil, nil)
	must(f.T, err)
	return base
}

func (f *folder) open(base freeze.Base) *tree.Node {
	f.Helper()
	frozen, err := freeze.Open(f.store, base)
	must(f.T, err)
	f.Cleanup(frozen.Close)
	return frozen.Top
}

// task is a base, and a plain directory that stands in for the copy.
type task struct {
	*folder
	base freeze.Base
	dir  string
}

func (f *folder) newTask(script string) *task {
	f.Helper()
	k := &task{folder: f, base: f.freeze()}
	k.fill(f.open(k.base))
	k.exec(script)
	return k
}

func (k *task) fill(from *tree.Node) {
	k.Helper()
	k.dir = k.TempDir()
	must(k.T, walk(tree.Top, from, func(at string, node *tree.Node) error {
		switch target := filepath.Join(k.dir, at); {
		case node.IsDir():
			return makeDir(node, target)
		case node.IsSymlink():
			text, _ := node.Readlink()
			return os.Symlink(text, target)
		default:
			return copyFile(node, target)
		}
	}))
}

func (k *task) exec(script string) string {
	k.Helper()
	return shell(k.T, filepath.Join(k.dir, k.WorkTree), script)
}

// differences returns the changes in git directories, and the others.
func (k *task) differences() (top tree.Pair, inGit, others []tree.Pair) {
	k.Helper()
	now, err := tree.Stack(tree.FolderRoot(openDir(k.T, k.dir)))
	must(k.T, err)
	top = tree.Pair{Path: tree.Top, Old: k.open(k.base), New: now}
	var visit func(tree.Pair) error
	visit = func(pair tree.Pair) error {
		same, err := pair.Same()
		switch {
		case err != nil:
			return err
		case same:
		case git.Classify(pair.Path) != git.Outside:
			inGit = append(inGit, pair)
		default:
			others = append(others, pair)
		}
		return pair.Each(visit)
	}
	must(k.T, top.Each(visit))
	return top, inGit, others
}

func (k *task) review() *Delta {
	k.Helper()
	top, changed, _ := k.differences()
	delta, err := k.engine.Review(k.Place, top, changed)
	must(k.T, err)
	k.Cleanup(delta.Close)
	return delta
}

// facts renders each fact in a line.
func (k *task) facts() (lines []string) {
	k.Helper()
	facts, err := k.review().Facts()
	must(k.T, err)
	for _, fact := range facts {
		words := []string{string(fact.Kind), fact.Path, string(fact.Change), fact.Detail}
		for word, holds := range map[string]bool{
			"nested": fact.Nested, "forward": fact.FastForward, "harmless": fact.Harmless, "moved": fact.Moved,
			"executable": fact.GainsExecute, "link": fact.Entry == api.Symlink,
		} {
			if holds {
				words = append(words, "+"+word)
			}
		}
		slices.Sort(words[4:])
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return lines
}

func (k *task) wantFacts(lines ...string) {
	k.Helper()
	equal(k.T, "facts", k.facts(), lines)
}

func (f *folder) install(landing Landing, plan apply.Plan) error {
	f.Helper()
	plan.Amendments, plan.Guards, plan.Locks = landing.Amendments, landing.Guards, landing.Locks
	if len(plan.Amendments)+len(plan.Paths) == 0 {
		return nil
	}
	checkpoint := openDir(f.T, f.TempDir())
	_, err := apply.Stage(f.Top, checkpoint, plan)
	if err == nil {
		err = apply.Install(f.Top, checkpoint)
	}
	_, errSettle := apply.Settle(f.Top, checkpoint)
	must(f.T, errSettle)
	return err
}

// land commits the git changes, and the files too if asked.
func (k *task) land(withFiles bool) Landing {
	k.Helper()
	landing, err := k.review().Land()
	must(k.T, err)
	top, _, files := k.differences()
	plan := apply.Plan{Base: tree.Paths{Top: top.Old}, Copy: tree.Paths{Top: top.New}}
	for _, file := range files {
		if withFiles {
			plan.Paths = append(plan.Paths, file.Path)
		}
	}
	slices.Sort(plan.Paths)
	if err := k.install(landing, plan); err != nil {
		k.Fatal(err, api.AsError(err).Conflicts)
	}
	return landing
}

func (k *task) wantRefusal(kind api.Kind, cause string) api.Error {
	k.Helper()
	_, err := k.review().Land()
	if !api.IsKind(err, kind) {
		k.Fatalf("landing gave %v, want a refusal of kind %s", err, kind)
	}
	contains(k.T, "the cause", err.Error(), cause)
	return *api.AsError(err)
}

func (f *folder) reverse(landing Landing) error {
	f.Helper()
	back, done, err := f.engine.Reverse(f.Place, landing.Undo)
	if err != nil {
		return err
	}
	defer done()
	return f.install(back, apply.Plan{})
}

// sync moves the task to a new base. The two sides must have changed different files.
func (k *task) sync() string {
	k.Helper()
	shared := k.freeze()
	top, inGit, files := k.differences()
	// A new or deleted directory is carried whole.
	whole := map[string]bool{}
	for _, file := range files {
		whole[file.Path] = true
	}
	covered := func(pair tree.Pair) bool {
		return slices.ContainsFunc(parentsOf(pair.Path), func(dir string) bool { return whole[dir] })
	}
	delta, err := k.engine.Review(k.Place, top, slices.DeleteFunc(inGit, covered))
	must(k.T, err)
	defer delta.Close()
	changes, notes, err := delta.Carry(k.open(shared))
	must(k.T, err)
	files = slices.DeleteFunc(files, covered)
	base, name, err := freeze.Carry(freeze.Destination{Store: k.store}, shared, top.New, append(files, changes...))
	must(k.T, err)
	upper, err := k.store.Files(name)
	must(k.T, err)
	defer upper.Close()
	merged, err := tree.Merge(upper, k.open(base), func(dirs []*os.File) ([]tree.Mark, error) { return make([]tree.Mark, len(dirs)), nil })
	must(k.T, err)
	k.base = base
	k.fill(merged)
	equal(k.T, "fsck in the copy", k.exec("git fsck --strict --no-dangling --no-progress"), "")
	return strings.Join(notes, "\n")
}
