package files

import (
	"os"
	"testing"

	"github.com/runeward/runeward/client/api"
)

const initRepository = "git init -qb main; git add .; git commit -qm first"

func TestIgnoreRulesAreTheFolders(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, `printf 'out/\n*.log\n' >.gitignore; mkdir -p sub/out; touch kept.log sub/out/old
		git init -q; git add -f kept.log`)
	current := r.create()
	r.run(current.dir, "echo new >>.gitignore; touch new a.log sub/out/old; echo x >kept.log")
	r.wantChanges(current, "~.gitignore ~kept.log +new", "+a.log")

	r.run(current.dir, "mkdir -p out/$(printf 'd/%.0s' $(seq 300)); touch sub/out/1 sub/out/2")
	r.wantChanges(current, "~.gitignore ~kept.log +new", "+a.log +out ~sub/out")

	r.must(os.Rename(r.folder.Path, r.disk+"/moved"))
	status := r.status(current, DriftOfFolder)
	r.equal("drift", status.Drift, api.Drift{FolderGone: true})
	r.equal("effects by the base's rules", brief(status.Changes.Effects), []string{"~.gitignore", "+new"})
}

func TestMarksComeInBatches(t *testing.T) {
	r := newRig(t)
	current := r.create()
	r.run(current.dir, "touch file")
	r.status(current, DriftNone)
	r.equal("requests without a directory", r.markRounds, 0)
	r.run(current.dir, "seq -f %g/a 200 | xargs mkdir -p")
	r.equal("created", r.status(current, DriftNone).Changes.Created, 401)
	r.equal("requests for 400 directories", r.markRounds, 2)
}

func TestLimitKeepsDeletionsAndModes(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "touch y z")
	current := r.create()
	r.run(current.dir, "touch a b c; chmod +x y; rm z")
	var status Status
	r.must(r.call(CallStatus, StatusRequest{Folder: r.folder, Copy: current.Copy, Limit: 3}, &status))
	r.equal("effects", brief(status.Changes.Effects), []string{"+a", "~y", "-z"})
	r.equal("total", status.Changes.Total(), 5)
}

func TestDriftOfChanges(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir grown; touch both mine theirs alike")
	current := r.create()
	r.run(current.dir, "for f in both mine alike new; do echo task >$f; done; rmdir grown; mkdir made")
	r.run(r.folder.Path, "for f in both theirs new grown/f; do echo user >$f; done; echo task >alike; mkdir made")
	r.equal("drift", r.status(current, DriftOfChanges).Drift, api.Drift{Both: []string{"both", "grown", "new"}})
	r.equal("no drift check", r.status(current, DriftNone).Drift, api.Drift{})
}

func TestStatusWhileACommandRuns(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir -p d/e; echo 1 >d/e/f")
	current := r.create()
	stop := r.busy(current.dir, churn)
	for range 500 {
		r.status(current, DriftOfChanges)
	}
	stop()
	r.checkStatus(current)
}

func TestRepositoryChanges(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo 1 >file; "+initRepository)
	current := r.create()
	r.run(current.dir, "touch -d 2001-01-01 file; git status; touch .git/HEAD.lock.lock; ! cmp -s .git/index "+r.folder.Path+"/.git/index")
	r.equal("a refreshed index", r.wantChanges(current, "", "").Repository, (*api.Repository)(nil))

	r.run(current.dir, "echo 2 >file; git commit -qam second; git config core.pager evil; touch .git/hooks/pre-commit")
	held := []string{".git/config", ".git/hooks/pre-commit"}
	r.equal("repository", r.wantChanges(current, "~file", "").Repository,
		&api.Repository{Objects: 3, Refs: []string{"refs/heads/main"}, Index: true, Held: held})

	current = r.commit(current)
	r.equal("real repository", r.run(r.folder.Path, "git fsck; git status -s; git log --format=%s; ! grep evil .git/config"), "second\nfirst")
	r.equal("left in the copy", r.wantChanges(current, "", "").Repository, &api.Repository{Held: held})

	r.run(current.dir, "git gc -q")
	current = r.commit(current)
	for _, dir := range []string{r.folder.Path, current.dir} {
		r.equal("after a repack", r.run(dir, "git fsck; git log --format=%s"), "second\nfirst")
	}

	r.run(current.dir, "rm -rf .git; touch other")
	r.equal("a deleted repository", r.wantChanges(current, "+other", "").Repository, &api.Repository{Held: []string{".git"}})
	current = r.commit(current)
	r.equal("real history", r.run(r.folder.Path, "git log --format=%s"), "second\nfirst")
	r.equal("still deleted in the copy", r.run(current.dir, "ls -A | xargs"), "file other")
}
