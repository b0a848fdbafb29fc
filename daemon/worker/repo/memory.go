package repo

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

const (
	maxRemembered = 64
	// failureMemory is short because the cause may be a full disk or a busy host.
	failureMemory = 30 * time.Second
)

// stamp sums up stat data or content.
type stamp [sha256.Size]byte

// memory is an analysis, and what must hold for it to stand.
type memory struct {
	*analysis
	made time.Time
	// racy has the content of files so fresh that a write might not show in their stat data.
	racy map[string]stamp
}

// recall returns the analysis of a repository, from memory if its files are as they were.
func (e *Engine) recall(r *repository) *analysis {
	if !r.substantial && len(r.anchors) == 0 {
		return &analysis{}
	}
	key := r.stamp()
	e.mu.Lock()
	known := e.remembered[key]
	e.mu.Unlock()

	now := &memory{made: time.Now(), racy: map[string]stamp{}}
	stands := known != nil && (known.broken == "" || time.Since(known.made) < failureMemory)
	for _, pair := range r.state {
		if !pair.New.IsFile() {
			continue
		}
		if known != nil {
			if was, doubted := known.racy[pair.Path]; doubted && was != sumOf(pair.New) {
				stands = false
			}
		}
		if isRacy(pair.New) {
			now.racy[pair.Path] = sumOf(pair.New)
		}
	}
	if stands {
		now.analysis, now.made = known.analysis, known.made
	} else {
		now.analysis = r.analyse()
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if known == nil && len(e.remembered) >= maxRemembered {
		maps.DeleteFunc(e.remembered, func(stamp, *memory) bool { return len(e.remembered) > maxRemembered/2 })
	}
	e.remembered[key] = now
	return now.analysis
}

func isRacy(node *tree.Node) bool { return freeze.Racy(node.Stat.Ctim.Nano(), time.Now()) }

// stamp leaves out the ctime of objects, which linking them changes.
func (r *repository) stamp() stamp {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %s %d\n", r.location, versionOf(r.top.Old), r.top.New.Stat.Ino)
	for _, pair := range slices.Concat(r.state, r.anchors) {
		fmt.Fprintf(hash, "%q %s\n", pair.Path, versionOf(pair.New))
	}
	for _, pair := range r.objects {
		stat := &pair.New.Stat
		fmt.Fprintf(hash, "%q %d %d %d %d\n", pair.Path, stat.Ino, stat.Mode, stat.Size, stat.Mtim.Nano())
	}
	return stamp(hash.Sum(nil))
}

func versionOf(node *tree.Node) string {
	if node == nil {
		return "absent"
	}
	return fmt.Sprint(node.Stat.Ino, node.Stat.Size, node.Stat.Mtim.Nano(), node.Stat.Ctim.Nano())
}

// sumOf is zero for a file that cannot be read, which the analysis then finds too.
func sumOf(node *tree.Node) stamp {
	hash := sha256.New()
	if node.Stat.Size > maxStateSize || copyContent(hash, node) != nil {
		return stamp{}
	}
	return stamp(hash.Sum(nil))
}

// copyContent writes a file's bytes, though no more than it had when it was found, or a link's target.
func copyContent(to io.Writer, node *tree.Node) error {
	if node.IsSymlink() {
		target, err := node.Readlink()
		if err == nil {
			_, err = io.WriteString(to, target)
		}
		return err
	}
	file, err := node.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, io.LimitReader(file, node.Stat.Size))
	return err
}
