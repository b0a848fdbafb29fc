package apply

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

func statOf(t tester, at string) (stat unix.Stat_t) {
	t.Helper()
	must(t, unix.Lstat(at, &stat))
	return stat
}

func TestStageChangesNoFileAndCommittedNeedsAnAppliedCommit(t *testing.T) {
	s := sample(t)
	committed := func() (paths []string, err error) {
		s.asOwner(func(_, checkpoint *os.File) { paths, err = Committed(checkpoint) })
		return paths, err
	}
	equal(t, Outcome{}, s.settle())
	must(t, s.stage())
	staging := s.journal().stagingName
	equal(t, true, IsStaging(staging) && !IsStaging(staging+"0") && !IsStaging(keptInfix+"01234567890"))
	equal(t, s.before, snapshot(t, s.folder).with(model{staging: {}}))
	_, err := committed()
	equal(t, true, err != nil)
	must(t, s.install())
	s.expectWhole(s.settle())
	paths, err := committed()
	must(t, err)
	equal(t, s.plan.Paths, paths)
}

func TestDigestCoversPathsModesAndBytes(t *testing.T) {
	var digests []string
	for _, task := range []model{
		{"d/a": file("1")}, {"d/a": file("1")}, {"d/b": file("1")}, {"d/a": file("2")},
		{"d/a": file("1").perm(0o755)}, {"d/a": link("1")}, {"d/a": file("1"), "f": {}},
	} {
		digest, err := newScene(t, model{"f": file("")}, task).digest()
		must(t, err)
		digests = append(digests, digest)
	}
	equal(t, digests[0], digests[1])
	equal(t, len(digests)-1, len(slices.Compact(slices.Sorted(slices.Values(digests)))))
}

func TestUnlistedPathsStayOut(t *testing.T) {
	s := newScene(t, nil, model{"d/kept": file("1"), "d/ignored": file("2"), "d/out/x": file("3")})
	s.plan.Paths = []string{"d", "d/kept"}
	s.commit()
	s.expect(s.before.with(model{"d/kept": file("1")}))
}

func TestSetIDBitsGroupsAndTimes(t *testing.T) {
	groups, err := syscall.Getgroups()
	must(t, errors.Join(err, syscall.Setgroups([]int{stranger})))
	defer func() { must(t, syscall.Setgroups(groups)) }()
	s := newScene(t,
		model{"tool": file("old"), "shared": dir(0o2775), "demoted": file("x").perm(0o4755)},
		model{
			"tool": file("new").perm(0o6755), "demoted": file("x").perm(0o755), "plain": dir(0o2755), "link": link("tool"),
			"shared": dir(0o770), "shared/d/f": file("f"),
		})
	mountTmpfs(t, s.checkpoint, "1m")
	must(t, errors.Join(os.Chown(s.folder+"/tool", -1, stranger), os.Chown(s.folder+"/shared", -1, stranger)))
	old := statOf(t, s.folder+"/tool")
	s.commit()
	s.expect(s.after.with(model{"tool": file("new").perm(0o755), "plain": dir(0o755), "shared": dir(0o2770), "shared/d": dir(0o2755)}))
	for at, group := range map[string]uint32{"tool": stranger, "shared/d": stranger, "shared/d/f": stranger, "plain": owner, "link": owner} {
		stat := statOf(t, s.folder+"/"+at)
		equal(t, group, stat.Gid)
		equal(t, itemTime.UnixNano(), stat.Mtim.Nano())
	}
	changes := s.journal().changes
	tool := changes[slices.IndexFunc(changes, func(ch *change) bool { return ch.Path == "tool" })]
	equal(t, old.Mtim, statOf(t, s.checkpoint+"/"+displacedDir+"/"+tool.slotName()).Mtim)
}

// diskCopy serves one real file as the copy's "f".
type diskCopy struct {
	model
	file *os.File
}

func (d diskCopy) Lstat(string) (stat unix.Stat_t, err error) {
	err = unix.Fstat(int(d.file.Fd()), &stat)
	return stat, err
}

func (d diskCopy) Open(string) (*os.File, error) { return d.file, nil }

func TestHolesStayAndExtendedAttributesDoNot(t *testing.T) {
	s := newSceneIn(t, t.TempDir(), nil, model{"f": file("\x00")})
	source, err := os.Create(s.top + "/source")
	must(t, err)
	_, err = source.WriteAt([]byte("middle"), 2<<20)
	netRaw := []byte{1, 0, 0, 2, 0, 0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
	must(t, errors.Join(err, source.Truncate(4<<20), unix.Fsetxattr(int(source.Fd()), "security.capability", netRaw, 0)))
	s.plan.Copy = diskCopy{file: source}
	s.commit()
	whole := snapshot(t, s.top)
	equal(t, true, whole["source"] == whole["folder/f"])
	equal(t, true, statOf(t, s.folder+"/f").Blocks < 1024)
	_, err = unix.Getxattr(s.folder+"/f", "security.capability", nil)
	equal(t, true, errors.Is(err, unix.ENODATA))
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 25)
	for _, until := range []string{"commit-flushed", "commit-installed"} {
		s := newScene(t,
			model{"edit/" + deep + "f": file("old"), "gone/" + deep + "f": file("old")},
			model{"edit/" + deep + "f": file("new"), "gone": {}, "made/" + deep + "f": file("new")})
		mountTmpfs(t, s.checkpoint, "4m")
		must(t, s.stage())
		s.installUntil(until)
		s.expectWhole(s.settle())
	}
}

func TestManyFilesOnADisk(t *testing.T) {
	before, task := model{}, model{"gone": {}}
	for i := range 200 {
		name := fmt.Sprintf("/%d/%d", i%30, i)
		before["edit"+name], before["gone"+name] = file("old"+name), file(name)
		task["edit"+name], task["made"+name] = file("new"+name), file(name)
	}
	s := newSceneIn(t, t.TempDir(), before, task)
	open := func() int {
		descriptors, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(descriptors)
	}
	held := open()
	s.commit()
	s.expectWhole(Outcome{Applied: true})
	equal(t, true, open() <= held)
}

func TestBadPathsAreRefused(t *testing.T) {
	for _, at := range []string{"../x", "/x", "a//b", "", "a/./b", "a\x00", stagingPrefix + "0123456789abcdef/x", strings.Repeat("a/", maxDepth) + "a"} {
		s := newScene(t, nil, nil)
		s.plan.Paths = []string{at}
		equal(t, true, api.IsKind(s.stage(), api.KindRequest))
		s.expect(s.before)
	}
}

func TestFolderThatCannotTakeTheCommit(t *testing.T) {
	big := file(strings.Repeat("x", 1<<20))
	for cause, spoil := range map[string]func(*scene){
		"the disk is full":    func(s *scene) { resize(t, s.top, "512k") },
		`cannot write to "d"`: func(s *scene) { must(t, os.Chown(s.folder+"/d", stranger, stranger)) },
		`"gone/m" is a mount`: func(s *scene) { mountTmpfs(t, s.folder+"/gone/m", "64k") },
		`"d" is a mount`:      func(s *scene) { mountTmpfs(t, s.folder+"/d", "64k") },
		"read-only file system": func(s *scene) {
			must(t, unix.Mount(s.folder, s.folder, "", unix.MS_BIND, ""))
			must(t, unix.Mount("", s.folder, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
		},
	} {
		s := newScene(t, model{"a": file("old"), "d": dir(0o755), "gone/m": dir(0o755)}, model{"a": file("new"), "d/big": big, "gone": {}})
		spoil(s)
		before := snapshot(t, s.folder)
		expectError(t, s.stage(), api.KindEnvironment, cause)
		s.expect(before)
		equal(t, Outcome{}, s.settle())
	}
}

func TestRefusedRenameTakesTheCommitBack(t *testing.T) {
	s := newScene(t, model{"a": file("old"), "sticky": dir(0o1777), "sticky/f": file("old")}, model{"a": file("new"), "sticky/f": file("new")})
	must(t, errors.Join(os.Chown(s.folder+"/sticky", stranger, stranger), os.Chown(s.folder+"/sticky/f", stranger, stranger)))
	must(t, s.stage())
	expectError(t, s.install(), api.KindEnvironment, `cannot replace "sticky/f"`)
	equal(t, Outcome{}, s.settle())
	s.expect(s.before)
}

func TestFullStateDiskLosesNothing(t *testing.T) {
	s := newScene(t, model{"big": file(strings.Repeat("x", 1<<20))}, model{"big": file("small")})
	mountTmpfs(t, s.checkpoint, "256k")
	must(t, s.stage())
	equal(t, true, errors.Is(os.WriteFile(s.checkpoint+"/filler", make([]byte, 256<<10), 0o600), unix.ENOSPC))
	must(t, s.install())
	outcome, err := s.trySettle()
	expectError(t, err, api.KindEnvironment, "the commit is applied")
	equal(t, true, outcome.Applied)
	resize(t, s.checkpoint, "2m")
	s.expectWhole(s.settle())
}

// A filter on one thread answers renameat2 as NFS does.
func TestFileSystemWithoutAtomicSwaps(t *testing.T) {
	s := sample(t)
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_RENAMEAT2, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	result := make(chan error, 1)
	go func() {
		defer close(result)
		runtime.LockOSThread() // never unlocked, so no other goroutine gets the thread
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
			result <- errno
			return
		}
		result <- s.stage()
	}()
	expectError(t, <-result, api.KindEnvironment, "cannot swap files")
	s.expect(s.before)
}
