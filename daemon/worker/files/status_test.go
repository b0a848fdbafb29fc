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
	status := r.status(current, DepthFolder)
	r.equal("drift", status.Drift, api.Drift{FolderGone: true})
	r.equal("effects by the base's rules", brief(status.Changes.Effects), []string{"~.gitignore", "+new"})
}

func TestMarksComeInBatches(t *testing.T) {
	r := newRig(t)
	current := r.create()
	r.run(current.dir, "touch file")
	r.status(current, DepthChanges)
	r.equal("requests without a directory", r.markRounds, 0)
	r.run(current.dir, "seq -f %g/a 200 | xargs mkdir -p")
	r.equal("created", r.status(current, DepthChanges).Changes.Created, 401)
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
	r.equal("drift", r.status(current, DepthReview).Drift, api.Drift{Both: []string{"both", "grown", "new"}})
	r.equal("no drift check", r.status(current, DepthChanges).Drift, api.Drift{})
}

func TestStatusWhileACommandRuns(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir -p d/e; echo 1 >d/e/f")
	current := r.create()
	stop := r.busy(current.dir, churn)
	for range 500 {
		r.status(current, DepthReview)
	}
	stop()
	r.checkStatus(current)
}

func TestRefreshedIndexIsNoChange(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo 1 >file; "+initRepository)
	current := r.create()
	r.run(current.dir, "touch -d 2001-01-01 file; git status; touch .git/HEAD.lock.lock; ! cmp -s .git/index "+r.folder.Path+"/.git/index")
	r.equal("repository", r.wantChanges(current, "", "").Repository, (*api.Repository)(nil))
}

func TestMoves(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir -p whole/in part; for f in whole/a whole/in/b part/c part/d e like; do echo $f >$f; done; touch empty")
	current := r.create()
	r.run(current.dir, "mkdir new; mv whole new/; mv part piece; echo more >>piece/d; cp e f; rm e like; echo ekil >unlike; mv empty void")
	changes := r.wantChanges(current, "-empty »f -like +new »new/whole -part -part/d +piece »piece/c +piece/d +unlike +void", "")
	r.equal("source", changes.Effects[4].From, "whole")
	r.equal("moved", changes.Moved, 3)
}

func TestShortListHidesNoDeletion(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir dir; touch dir/1 dir/2 x y z")
	current := r.create()
	r.run(current.dir, "touch a; rm -r dir x y; chmod +x z")
	var status Status
	r.must(r.call(CallStatus, StatusRequest{Folder: r.folder, Copy: current.Copy, Limit: 2}, &status))
	r.equal("effects", brief(status.Changes.Effects), []string{"-dir", "-x", "-y", "~z"})
}
