package apply

import (
	"flag"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(t, flag.Set("rapid.seed", "20"))
	}
	must(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}

var (
	oddNames = rapid.SampledFrom([]string{"a", "b", "a.b", "-x", "new\nline", "\xff\xfe", " ", strings.Repeat("n", 255)})
	dirModes = rapid.SampledFrom([]uint32{0o755, 0o700, 0o555, 0, 0o311, 0o600, 0o1777})
	items    = rapid.Custom(func(t *rapid.T) item {
		data := rapid.SampledFrom([]string{"one", "two", "three"}).Draw(t, "data")
		return rapid.SampledFrom([]item{
			dir(dirModes.Draw(t, "mode")), dir(0o755), file(data), {}, file(data).perm(0o755), file(data).perm(0),
			file(""), link(data), link("/"), {Mode: unix.S_IFIFO | 0o640},
		}).Draw(t, "item")
	})
)

// mutate makes, replaces and deletes entries of m at random.
func mutate(t *rapid.T, m model, least, most int) model {
	for range rapid.IntRange(least, most).Draw(t, "edits") {
		at := rapid.SampledFrom(m.paths()).Draw(t, "path")
		it := items.Draw(t, "item")
		if isDir(m[at].Mode) && rapid.IntRange(0, 3).Draw(t, "inside") < 3 {
			at = join(at, oddNames.Draw(t, "name"))
		}
		if at != "." || isDir(it.Mode) {
			m = m.with(model{at: it})
		}
	}
	return m
}

func randomScene(t *rapid.T) *scene {
	s := newScene(t, mutate(t, model{}.with(nil), 8, 30), nil)
	s.after = mutate(t, s.before, 3, 20)
	s.plan.Copy, s.plan.Paths = s.after, s.before.differing(s.after)
	if rapid.Bool().Draw(t, "checkpoint on another file system") {
		mountTmpfs(t, s.checkpoint, "16m")
	}
	return s
}

func TestCommitMakesTheFolderEqualTheCopy(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := randomScene(t)
		s.commit()
		s.expectWhole(Outcome{Applied: true})
	})
}

func TestRepeatedCrashesEndOnOneSide(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := randomScene(t)
		if crashAt(rapid.IntRange(1, 200).Draw(t, "stage"), func() { must(t, s.stage()) }) == "" {
			crashAt(rapid.IntRange(1, 60).Draw(t, "install"), func() { must(t, s.install()) })
		}
		for _, nth := range rapid.SliceOfN(rapid.IntRange(1, 30), 0, 4).Draw(t, "settle") {
			crashAt(nth, func() { s.settle() })
		}
		s.expectWhole(s.settle())
	})
}

// A power cut may spare any subset of the renames, of the commit and of its reversal.
func TestPowerLossSparesAnyRenames(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := randomScene(t)
		must(t, s.stage())
		j := s.journal()
		s.withCommit(func(c *commit) {
			must(t, c.log(record{Phase: phaseInstalling}))
			spared := slices.DeleteFunc(j.changes, func(*change) bool { return rapid.Bool().Draw(t, "lost") })
			must(t, c.eachChange(spared, c.installChange))
			spared = slices.DeleteFunc(spared, func(*change) bool { return rapid.Bool().Draw(t, "reversal lost") })
			must(t, c.eachChange(spared, c.reverseChange))
		})
		equal(t, Outcome{}, s.settle())
		s.expect(s.before)
	})
}

// scribbler is a user who writes files at random.
type scribbler struct {
	t       *rapid.T
	s       *scene
	written map[string]string // paths by content
}

func (u scribbler) write(mark string) {
	now := snapshot(u.t, u.s.folder)
	places := slices.DeleteFunc(now.paths(), func(at string) bool {
		return strings.HasPrefix(at, stagingPrefix) || u.written[now[at].Data] != ""
	})
	at := rapid.SampledFrom(places).Draw(u.t, mark)
	if isDir(now[at].Mode) {
		at = path.Join(at, mark)
	}
	u.s.edit(model{at: file(mark)})
	u.written[mark] = at
}

func (u scribbler) expectNothingLost() {
	for at, it := range snapshot(u.t, u.s.folder) {
		delete(u.written, it.Data)
		equal(u.t, false, IsStaging(at))
	}
	equal(u.t, map[string]string{}, u.written)
}

// Whenever the user writes a file, its bytes are in the folder at the end.
func TestNoEditIsLost(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := randomScene(t)
		user := scribbler{t, s, map[string]string{}}
		must(t, s.stage())
		if rapid.Bool().Draw(t, "race") {
			user.write("before install")
		}
		crashAt(rapid.IntRange(1, 30).Draw(t, "install"), func() { _ = s.install() })
		user.write("after crash")
		crashAt(rapid.IntRange(1, 20).Draw(t, "settle"), func() { s.settle() })
		user.write("after second crash")
		s.settle()
		user.expectNothingLost()
	})
}
