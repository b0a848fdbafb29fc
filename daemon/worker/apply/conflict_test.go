package apply

import (
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

var conflictBase = model{"f": file("base"), "l": link("f"), "d/f": file("base"), "d/sub/g": file("base")}

// Each case is tried with the user's edit before Stage, and between Stage and Install.
func TestConflicts(t *testing.T) {
	for name, c := range map[string]struct {
		task, user model
		conflicts  []string
	}{
		"both edit":              {model{"f": file("task")}, model{"f": file("user")}, []string{"f"}},
		"edit against chmod":     {model{"f": file("task")}, model{"f": file("base").perm(0o600)}, []string{"f"}},
		"edit against delete":    {model{"f": file("task")}, model{"f": {}}, []string{"f"}},
		"edit against directory": {model{"f": file("task")}, model{"f": dir(0o555), "f/x": file("user")}, []string{"f"}},
		"delete against edit":    {model{"f": {}}, model{"f": file("user")}, []string{"f"}},
		"both retarget":          {model{"l": link("a")}, model{"l": link("b")}, []string{"l"}},
		"both create":            {model{"n": file("task")}, model{"n": file("user")}, []string{"n"}},
		"both chmod a directory": {model{"d": dir(0o700)}, model{"d": dir(0o750)}, []string{"d"}},
		"parent gone":            {model{"d/n": file("task")}, model{"d": {}}, []string{"d/n"}},
		"parent now a file":      {model{"d/sub/g": file("task")}, model{"d": file("user")}, []string{"d/sub/g"}},
		"directory gained":       {model{"d": {}}, model{"d/sub/n": file("user")}, []string{"d/sub/n"}},
		"directory edited":       {model{"d": file("task")}, model{"d/f": file("user")}, []string{"d/f"}},
		"directory now hides":    {model{"d": {}}, model{"d/x": dir(0), "d/x/y": file("user")}, []string{"d/x"}},

		"same edit":           {task: model{"f": file("both")}, user: model{"f": file("both")}},
		"same creation":       {task: model{"n": file("both")}, user: model{"n": file("both")}},
		"same deletion":       {task: model{"d": {}}, user: model{"d": {}}},
		"same chmod":          {task: model{"d": dir(0o700)}, user: model{"d": dir(0o700)}},
		"part deleted by now": {task: model{"d": {}}, user: model{"d/sub": {}}},
		"unrelated edit":      {task: model{"d/f": file("task")}, user: model{"d/n": file("user")}},
	} {
		for _, when := range []string{"early", "racing"} {
			t.Run(name+"/"+when, func(t *testing.T) {
				// A change on either side shows that the whole commit is taken back.
				task := model{"a": file("first"), "z/z": file("last")}
				maps.Copy(task, c.task)
				s := newScene(t, conflictBase, task)
				var err error
				if when == "early" {
					s.edit(c.user)
					err = s.stage()
				} else {
					must(t, s.stage())
					s.edit(c.user)
				}
				if err == nil {
					err = s.install()
				}
				equal(t, Outcome{Applied: c.conflicts == nil}, s.settle())
				if c.conflicts == nil {
					must(t, err)
					s.expect(s.after.with(c.user))
					return
				}
				expectConflict(t, err, c.conflicts...)
				s.expect(s.before.with(c.user))
			})
		}
	}
}

func TestStageNamesAllConflictsAndComparesBytes(t *testing.T) {
	s := newScene(t, conflictBase, model{"f": file("task"), "d": {}, "n": file("task")})
	user := model{"f": file("user"), "d/f": file("user"), "d/x": file("user"), "n": link("f")}
	s.edit(user)
	must(t, os.Chtimes(s.folder+"/f", itemTime, itemTime)) // the base's size and mtime
	expectConflict(t, s.stage(), "d/f", "d/x", "f", "n")
	s.expect(s.before.with(user))
}

func TestConflictsGiveReasons(t *testing.T) {
	for at, c := range map[string]struct {
		task, user model
		reason     string
	}{
		"f":       {model{"f": file("task")}, model{"f": file("user")}, "changed on both sides"},
		"n":       {model{"n": file("task")}, model{"n": file("user")}, "created on both sides"},
		"l":       {model{"l": {}}, model{"l": link("user")}, "deleted in the task, changed in the folder"},
		"d/f":     {model{"d/f": file("task")}, model{"d/f": {}}, "changed in the task, deleted in the folder"},
		"d/n":     {model{"d": {}}, model{"d/n": file("user")}, "the folder has this new entry in a deleted directory"},
		"d/sub/g": {model{"d/sub/g": file("task")}, model{"d": {}}, "its directory is gone from the folder"},
	} {
		early, racing := newScene(t, conflictBase, c.task), newScene(t, conflictBase, c.task)
		must(t, racing.stage())
		early.edit(c.user)
		racing.edit(c.user)
		for _, err := range []error{early.stage(), racing.install()} {
			expectReasons(t, err, map[string]string{at: c.reason})
			equal(t, true, strings.Contains(api.AsError(err).Fix, "`runeward sync --markers`"))
		}
	}
}

func TestDirectoryThatBothMadeMerges(t *testing.T) {
	s := newScene(t, nil, model{"d/task": file("task")})
	user := model{"d": dir(0o700), "d/user": file("user")}
	s.edit(user)
	s.commit()
	s.expect(s.after.with(user))
}

func TestIgnoredEntriesGoWithTheirDirectory(t *testing.T) {
	ignored := model{"d/x.o": file("rebuilt"), "d/out": dir(0o755), "d/out/new": file("new"), "d/vendor.o": dir(0o700)}
	setUp := func() *scene {
		s := newScene(t, model{"d/x.o": file("built"), "d/vendor.o/tracked": file("base")}, model{"d": {}})
		s.plan.Discardable = func(at string, _ bool) bool {
			return strings.HasSuffix(at, ".o") || strings.HasPrefix(at, "d/out") && at != "d/out/excluded"
		}
		s.edit(ignored)
		return s
	}
	s := setUp()
	must(t, s.stage())
	late := model{"d/x.o": file("rebuilt again"), "d/out/newer": file("newer")}
	s.edit(late)
	must(t, s.install())
	equal(t, Outcome{Applied: true}, s.settle())
	s.expect(s.after)
	equal(t, s.before.with(ignored).with(late), s.displaced().with(nil))

	s = setUp()
	s.edit(model{"d/vendor.o/tracked": file("user"), "d/out/excluded": file("user")})
	expectConflict(t, s.stage(), "d/out/excluded", "d/vendor.o/tracked")
}

func TestUnreadableEntriesAreNeverDeleted(t *testing.T) {
	s := newScene(t, model{"d/secret": dir(0o700), "d/key": file("key").perm(0o600)}, model{"d": {}})
	must(t, errors.Join(os.Chown(s.folder+"/d/secret", stranger, stranger), os.Chown(s.folder+"/d/key", stranger, stranger)))
	expectConflict(t, s.stage(), "d/key", "d/secret")
	s.expect(s.before)
}

func TestSymlinksToACanaryAreNotFollowed(t *testing.T) {
	for _, swapped := range []string{"d", "d/sub", "d/f", "d/n"} {
		for _, when := range []string{"early", "racing", "crashed"} {
			t.Run(swapped+"/"+when, func(t *testing.T) {
				s := newScene(t, conflictBase, model{"d": dir(0o700), "d/f": file("task"), "d/n": file("task"), "d/sub/g": {}})
				// The canary is just what the commit expects, so only the link can stop it.
				canary := &scene{t: t, folder: s.top + "/canary"}
				must(t, os.Mkdir(canary.folder, 0o755))
				canary.edit(s.before)
				watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
				must(t, err)
				defer unix.Close(watch)
				for _, at := range []string{"/d", "/d/sub"} {
					_, err = unix.InotifyAddWatch(watch, canary.folder+at, unix.IN_ALL_EVENTS)
					must(t, err)
				}
				swap := func() { s.edit(model{swapped: link(canary.folder + "/" + swapped)}) }
				switch when {
				case "early":
					swap()
					equal(t, true, s.stage() != nil)
				case "racing":
					must(t, s.stage())
					swap()
					equal(t, true, s.install() != nil)
				case "crashed":
					must(t, s.stage())
					s.installUntil("commit-flushed")
					swap()
				}
				equal(t, false, s.settle().Applied)
				events := make([]byte, 4096)
				if _, err := unix.Read(watch, events); !errors.Is(err, unix.EAGAIN) {
					t.Errorf("the canary was touched (%v)", err)
				}
				canary.expect(s.before)
				_, err = unix.Read(watch, events) // control: that look did touch it
				must(t, err)
			})
		}
	}
}
