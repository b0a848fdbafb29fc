package apply

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/git"
)

// partOf is git.Classify, but takes a linked worktree's index, HEAD and logs for what
// they are. Whether they may be committed at all is settled before a plan is made.
func partOf(at string) git.Part {
	part := git.Classify(at)
	if part != git.Held {
		return part
	}
	const worktrees = "/worktrees/"
	if start := strings.LastIndex(at, worktrees); start >= 0 && git.Classify(at[:start]) != git.Outside {
		if _, inner, ok := strings.Cut(at[start+len(worktrees):], "/"); ok {
			return git.Classify(".git/" + inner)
		}
	}
	return part
}

// sameIndex reports whether a real git index differs from another by a refresh at most.
// One that cannot be parsed differs.
func (c *commit) sameIndex(n *node, other io.Reader) (same bool, err error) {
	err = c.read(n, func(file *os.File) error {
		equal, err := git.SameIndex(file, other)
		same = equal && err == nil
		return nil
	})
	return same, ignore(err, unix.EACCES)
}

// baseIndexName is where the staging directory has the index that ch replaces.
// Editors refresh the index as soon as files change, so in the middle of a commit too.
func (ch *change) baseIndexName() string { return "index-" + ch.slotName() }

func (ch *change) replacesIndex() bool {
	return ch.Rank == rankIndex && len(ch.Old) > 0 && isRegular(ch.Old[0].Mode)
}

func (c *commit) stageBaseIndex(base *version, ch *change) error {
	from, err := base.open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.staging.create(ch.baseIndexName())
	if err != nil {
		return err
	}
	defer to.Close()
	_, err = io.Copy(to, from)
	return err
}

// isRefreshedIndex reports whether what ch displaced is the base's index, refreshed.
func (c *commit) isRefreshedIndex(ch *change, displaced *node) (same bool, err error) {
	if !ch.replacesIndex() || !isRegular(displaced.stat.Mode) {
		return false, nil
	}
	base, err := c.staging.find(ch.baseIndexName())
	if base == nil {
		return false, err
	}
	defer base.close()
	err = c.read(base, func(file *os.File) (err error) {
		same, err = c.sameIndex(displaced, file)
		return err
	})
	return same, err
}

// repositoryOf returns the git directory that an object belongs to.
func repositoryOf(object string) string {
	return path.Clean(object[:max(strings.LastIndex(object+"/", "/objects/"), 0)])
}

// stampRepository sums up the files of a git directory apart from its objects.
// While the stamp stands, nothing there can have come to need a new object.
func (c *commit) stampRepository(at string) (string, error) {
	hash := sha256.New()
	var visit func(name string, n *node) error
	visit = func(name string, n *node) error {
		if c.holdsLock(n.path) {
			return nil
		}
		if !n.isDir() {
			_, err := fmt.Fprintf(hash, "%q %d %d\n", n.path, n.stat.Size, n.stat.Mtim.Nano())
			return err
		}
		if name == "objects" && git.Classify(n.path+"/pack") == git.Object {
			return nil
		}
		return ignore(c.eachChild(n, visit), unix.EACCES, unix.EXDEV)
	}
	dir, err := c.resolveDir(at)
	if dir == nil {
		return "", err
	}
	defer dir.close()
	err = visit(".", dir)
	return string(hash.Sum(nil)), err
}

// stampRepositories stamps each repository to which changes add objects.
func (c *commit) stampRepositories(changes []*change) (stamps map[string]string, err error) {
	stamps = map[string]string{}
	for _, ch := range changes {
		if ch.Rank != rankObject {
			continue
		}
		at := repositoryOf(ch.Path)
		if _, seen := stamps[at]; !seen {
			if stamps[at], err = c.stampRepository(at); err != nil {
				return nil, err
			}
		}
	}
	return stamps, nil
}
