package apply

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/kerneltest"
)

const (
	owner    = 54321
	stranger = 54322
)

func TestMain(m *testing.M) {
	unix.Umask(0)
	kerneltest.Main(m)
}

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// scene is a folder and a checkpoint that belong to an ordinary user.
type scene struct {
	t                  tester
	top                string
	folder, checkpoint string
	before, after      model
	plan               Plan
}

// newScene makes a folder that holds before, and plans to turn it into before.with(changes).
func newScene(t tester, before, changes model) *scene {
	t.Helper()
	top, err := os.MkdirTemp("", "apply")
	must(t, err)
	t.Cleanup(func() { must(t, os.Remove(top)) })
	mountTmpfs(t, top, "64m")
	return newSceneIn(t, top, before, changes)
}

func newSceneIn(t tester, top string, before, changes model) *scene {
	t.Helper()
	s := &scene{t: t, top: top, folder: top + "/folder", checkpoint: top + "/checkpoint"}
	for _, at := range []string{s.folder, s.checkpoint} {
		must(t, errors.Join(os.Mkdir(at, 0o700), os.Chown(at, owner, owner)))
	}
	s.before = model{}.with(before)
	s.after = s.before.with(changes)
	s.plan = Plan{Base: s.before, Copy: s.after, Paths: s.before.differing(s.after)}
	s.edit(s.before)
	return s
}

func mountTmpfs(t tester, at, size string) {
	t.Helper()
	must(t, unix.Mount("tmpfs", at, "tmpfs", 0, "mode=0700,uid=54321,gid=54321,size="+size))
	t.Cleanup(func() { _ = unix.Unmount(at, unix.MNT_DETACH) })
}

func resize(t tester, at, size string) {
	t.Helper()
	must(t, unix.Mount("", at, "", unix.MS_REMOUNT, "size="+size))
}

// edit changes the folder as its user would: files in place, the rest anew. A zero item deletes.
func (s *scene) edit(edits model) {
	s.t.Helper()
	root, err := os.OpenRoot(s.folder)
	must(s.t, err)
	defer root.Close()
	for _, at := range edits.paths() {
		s.write(root, at, edits[at])
	}
}

func (s *scene) write(root *os.Root, at string, it item) {
	s.t.Helper()
	info, err := root.Lstat(at)
	if err == nil && (isLink(it.Mode) || (info.Sys().(*syscall.Stat_t).Mode^it.Mode)&unix.S_IFMT != 0) {
		must(s.t, root.RemoveAll(at))
	}
	if it == (item{}) {
		return
	}
	parent, err := root.Open(path.Dir(at))
	must(s.t, err)
	defer parent.Close()
	fd, name := int(parent.Fd()), path.Base(at)
	switch {
	case isDir(it.Mode):
		err = ignore(root.Mkdir(at, 0o700), fs.ErrExist)
	case isLink(it.Mode):
		err = root.Symlink(it.Data, at)
	case isRegular(it.Mode):
		err = root.WriteFile(at, []byte(it.Data), 0o600)
	default:
		err = ignore(unix.Mknodat(fd, name, it.Mode, 0), fs.ErrExist)
	}
	must(s.t, errors.Join(err, root.Lchown(at, owner, owner)))
	if !isLink(it.Mode) {
		must(s.t, unix.Fchmodat(fd, name, it.Mode&0o7777, 0))
	}
}

// asOwner runs call with every thread's capabilities dropped.
func (s *scene) asOwner(call func(folder, checkpoint *os.File)) {
	s.t.Helper()
	folder, err := os.OpenFile(s.folder, unix.O_PATH, 0)
	must(s.t, err)
	defer folder.Close()
	checkpoint, err := os.Open(s.checkpoint)
	must(s.t, err)
	defer checkpoint.Close()
	must(s.t, errors.Join(syscall.Setegid(owner), syscall.Seteuid(owner)))
	defer func() { must(s.t, errors.Join(syscall.Seteuid(0), syscall.Setegid(0))) }()
	call(folder, checkpoint)
}

func (s *scene) digest() (digest string, err error) {
	s.asOwner(func(folder, checkpoint *os.File) { digest, err = Stage(folder, checkpoint, s.plan) })
	return digest, err
}

func (s *scene) stage() error {
	_, err := s.digest()
	return err
}

func (s *scene) install() (err error) {
	s.asOwner(func(folder, checkpoint *os.File) { err = Install(folder, checkpoint) })
	return err
}

func (s *scene) trySettle() (outcome Outcome, err error) {
	s.asOwner(func(folder, checkpoint *os.File) { outcome, err = Settle(folder, checkpoint) })
	return outcome, err
}

// settle also checks that a second call changes nothing.
func (s *scene) settle() Outcome {
	s.t.Helper()
	outcome, err := s.trySettle()
	must(s.t, err)
	settled := snapshot(s.t, s.folder)
	again, err := s.trySettle()
	must(s.t, err)
	equal(s.t, outcome, again)
	s.expect(settled)
	return outcome
}

func (s *scene) commit() {
	s.t.Helper()
	must(s.t, s.stage())
	must(s.t, s.install())
	equal(s.t, Outcome{Applied: true}, s.settle())
}

func (s *scene) expect(want model) {
	s.t.Helper()
	equal(s.t, want, snapshot(s.t, s.folder))
}

// expectWhole checks that the folder is on the side that outcome names, and that nothing displaced is lost.
func (s *scene) expectWhole(outcome Outcome) {
	s.t.Helper()
	equal(s.t, nil, outcome.Kept)
	if !outcome.Applied {
		s.expect(s.before)
		return
	}
	s.expect(s.after)
	saved := s.displaced()
	for _, at := range s.plan.Paths {
		if !isDir(s.before[at].Mode) || !isDir(s.after[at].Mode) {
			equal(s.t, s.before[at], saved[at])
		}
	}
}

func (s *scene) journal() (j *journal) {
	s.asOwner(func(_, checkpoint *os.File) {
		var err error
		j, err = openJournal(checkpoint)
		must(s.t, err)
		j.close()
	})
	return j
}

// displaced returns what the checkpoint holds, by its paths in the folder.
func (s *scene) displaced() model {
	slots, saved := snapshot(s.t, s.checkpoint+"/"+displacedDir), model{}
	for _, ch := range s.journal().changes {
		for at, it := range slots {
			if slot, rest, _ := strings.Cut(at, "/"); slot == ch.slotName() {
				saved[path.Join(ch.Path, rest)] = it
			}
		}
	}
	return saved
}

func equal[T any](t tester, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func expectConflict(t tester, err error, paths ...string) {
	t.Helper()
	if !api.IsKind(err, api.KindConflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
	equal(t, paths, api.AsError(err).Paths)
}

func expectReasons(t tester, err error, want map[string]string) {
	t.Helper()
	expectConflict(t, err, slices.Sorted(maps.Keys(want))...)
	got := map[string]string{}
	for _, conflict := range api.AsError(err).Conflicts {
		got[conflict.Path] = conflict.Reason
	}
	equal(t, want, got)
}

func expectError(t tester, err error, kind api.Kind, cause string) {
	t.Helper()
	if !api.IsKind(err, kind) || !strings.Contains(err.Error(), cause) || api.AsError(err).Fix == "" {
		t.Fatalf("got %#v, want a %s error about %q, with a fix", err, kind, cause)
	}
}

// onStep calls hook at each step of run.
func onStep(hook func(name string), run func()) {
	original := step
	defer func() { step = original }()
	step = hook
	run()
}

// crashAt cuts run short at its nth step, and returns that step's name if it came so far.
func crashAt(nth int, run func()) (name string) {
	defer func() {
		if failure := recover(); failure != nil && failure != io.ErrUnexpectedEOF { //nolint:errorlint // a sentinel of our own
			panic(failure)
		}
	}()
	onStep(func(reached string) {
		if nth--; nth == 0 {
			name = reached
			panic(io.ErrUnexpectedEOF)
		}
	}, run)
	return name
}
