package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

func (r *rig) stat(path string) (stat unix.Stat_t) {
	r.Helper()
	r.must(unix.Lstat(path, &stat))
	return stat
}

func (r *rig) refusal(request CreateRequest) error { return r.call(CallCreate, request, nil) }

func TestCopyKeepsModesTimesLinksAndHoles(t *testing.T) {
	for name, otherDisk := range map[string]bool{"one file system": false, "two": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if otherDisk {
				r.mount("tmpfs", r.folder.Path, "uid=54321,gid=54321")
			}
			r.run(r.folder.Path, `mkdir -p dir/empty; echo x >dir/file; chmod 4751 dir/file; ln -s /etc link; ln -s none dangling
				echo start >sparse; truncate -s 4M sparse; echo middle >>sparse; truncate -s 8M sparse
				touch -h -d '2001-02-03 04:05:06.789' dir/file dir/empty dir link .; chmod 555 dir; chmod 710 .`)
			copied := r.create()
			folder := r.look(r.folder.Path)
			r.equal("copy", r.look(copied.dir), folder)
			for path := range folder {
				r.equal("mtime of "+path, r.stat(filepath.Join(copied.dir, path)).Mtim, r.stat(filepath.Join(r.folder.Path, path)).Mtim)
			}
			if used := r.stat(copied.dir+"/sparse").Blocks * 512; used > 5<<20 {
				t.Errorf("the sparse file takes %d bytes", used)
			}
		})
	}
}

func TestLaterCopiesShareTheBase(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir d; for f in same d/edited gone; do echo old >$f; done")
	first := r.create()
	r.equal("base of an unchanged folder", r.create().Copy.Base, first.Copy.Base)

	// Same size and mtime, within a tick of the scan.
	r.run(r.folder.Path, "cp -p d/edited t; echo new >d/edited; touch -r t d/edited; rm gone t")
	second := r.create()
	r.equal("full layer", second.Copy.Base.Full, first.Copy.Base.Full)
	r.equal("copy", r.look(second.dir), r.look(r.folder.Path))
	r.equal("delta", strings.Join(r.list(r.layer(second.Copy.Base.Delta)), " "), "d gone")
	r.equal("first copy", r.run(first.dir, "cat d/edited gone"), "old\nold")

	r.run(r.folder.Path, "echo x >added")
	third := r.create()
	r.equal("inode kept from the last delta", r.stat(r.layer(third.Copy.Base.Delta)+"/d/edited").Ino, r.stat(r.layer(second.Copy.Base.Delta)+"/d/edited").Ino)

	r.run(r.folder.Path, "mkdir many; cd many; seq 1100 | xargs touch")
	large := r.create()
	if base := large.Copy.Base; base.Full == first.Copy.Base.Full || base.Delta != "" {
		t.Errorf("a large delta gave %+v", base)
	}

	r.must(os.WriteFile(filepath.Join(r.store, r.latest.Full, "manifest"), []byte("torn"), 0))
	r.equal("copy after a damaged manifest", r.look(r.create().dir), r.look(r.folder.Path))
}

func (r *rig) list(dir string) (names []string) {
	r.Helper()
	entries, err := os.ReadDir(dir)
	r.must(err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestWhatACopyLacksIsNeverDeleted(t *testing.T) {
	r := newRig(t)
	r.folder.Exclude = []string{"big/"}
	r.run(r.folder.Path, `echo big >.gitignore; mkdir -p d/big locked .runeward-0123456789abcdef .git
		touch d/big/data d/file secret .git/index.lock; mkfifo pipe; chmod 0 secret locked`)
	r.must(os.WriteFile(r.folder.Path+"/roots", nil, 0o600))
	current := r.create()
	var skipped []string
	for _, entry := range current.Skipped {
		skipped = append(skipped, entry.Path)
	}
	r.equal("skipped", skipped, []string{"locked", "pipe", "roots", "secret"})
	r.equal("copy", r.run(current.dir, "find . | sort | xargs"), ". ./.git ./.gitignore ./d ./d/file")
	r.wantChanges(current, "", "")
	r.equal("base", r.create().Copy.Base, current.Copy.Base)

	r.run(current.dir, "rm -r d")
	_, err := r.apply(current, false)
	r.wantError(err, api.KindConflict, "d/big")
}

func TestRefusedFolders(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir mounted; head -c 2000000 /dev/zero >file")
	request := r.request()
	request.Reserve = 255 << 20
	r.wantError(r.refusal(request), api.KindEnvironment, "needs 2 MB")
	r.equal("layers after a refusal", r.list(r.store), []string{})

	r.must(os.Symlink("folder", r.disk+"/link"))
	for _, name := range []string{"link", "absent", "folder/file"} {
		r.wantError(r.refusal(CreateRequest{Folder: Folder{Path: r.disk + "/" + name}}), api.KindEnvironment, "moved or deleted")
	}
	r.wantError(r.refusal(CreateRequest{Folder: Folder{Path: r.store}}), api.KindEnvironment, "may not read")

	r.mount("tmpfs", r.folder.Path+"/mounted", "")
	r.wantError(r.refusal(r.request()), api.KindEnvironment, `--exclude "/mounted"`)
	r.folder.Exclude = []string{"/mounted"}
	r.create()

	r.run(r.folder.Path, "mkdir -p "+strings.Repeat("d/", tree.MaxDepth))
	r.equal("deepest path", r.look(r.create().dir).has(strings.Repeat("d/", tree.MaxDepth-1)+"d"), true)
	r.run(r.folder.Path, "mkdir -p "+strings.Repeat("d/", tree.MaxDepth+1))
	r.wantError(r.refusal(r.request()), api.KindRequest, "levels deep")
}

func TestFullDisk(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "seq 200 | xargs touch")
	r.must(unix.Mount("", r.disk, "", unix.MS_REMOUNT, "nr_inodes=300")) // which the check of free space does not foresee
	r.wantError(r.refusal(r.request()), api.KindEnvironment, "disk is full")
}

func TestCopyWithoutAFolder(t *testing.T) {
	r := newRig(t)
	r.folder = Folder{}
	current := r.create()
	r.run(current.dir, "touch file")
	r.wantChanges(current, "+file", "")
	r.equal("drift", r.status(current, DepthFolder).Drift, api.Drift{})
	r.wantChanges(r.build(CallReset, current.Copy), "", "")
}

// busy runs a script over and over until the returned function is called.
func (r *rig) busy(dir, script string) (stop func()) {
	command := r.shell(dir, "trap exit TERM; while :; do "+script+"; done")
	r.must(command.Start())
	r.Cleanup(func() { _ = command.Process.Kill() })
	return func() { r.must(errors.Join(command.Process.Signal(unix.SIGTERM), command.Wait())) }
}

const churn = "mkdir -p d/e; echo 1 >d/e/f; echo 2 >d/e/f; mv d/e d/g; rm -r d; ln -s . d; rm d; echo $$ >>log"

func TestFolderThatChangesDuringTheCopy(t *testing.T) {
	r := newRig(t)
	stop := r.busy(r.folder.Path, churn)
	for range 200 {
		var built Built
		r.must(r.call(CallCreate, r.request(), &built))
		r.latest = built.Latest
	}
	stop()
	r.equal("copy once the folder is still", r.look(r.create().dir), r.look(r.folder.Path))
}
