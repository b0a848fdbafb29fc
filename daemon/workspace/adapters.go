package workspace

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/agents"
)

// adaptersDir holds a gate for each owner. What is mounted is the gate, which the owner cannot redirect.
const adaptersDir = "adapters"

// Adapters is where an owner's worker installs agents' packages. It may not exist yet.
func (l *Layout) Adapters(uid uint32) string {
	return filepath.Join(l.dir, adaptersDir, fmt.Sprint(uid), path.Base(agents.ShownAt))
}

// MakeAdapters makes that directory, which the owner's sandboxes see from then on.
func (l *Layout) MakeAdapters(owner identity.Owner) error {
	if err := os.MkdirAll(filepath.Join(l.dir, adaptersDir), 0o711); err != nil {
		return err
	}
	if _, err := l.gate(adaptersDir, owner.UID); err != nil {
		return err
	}
	return ownedDir(l.Adapters(owner.UID), 0o700, owner.FilesUser())
}

// HasAdapters reports whether it has been made.
func (l *Layout) HasAdapters(uid uint32) bool {
	_, err := os.Lstat(l.Adapters(uid))
	return err == nil
}

// graftAdapters is a plain bind, so that a package installed later appears at once.
func (d *Disk) graftAdapters(owner identity.Owner) (graft mount.Graft, err error) {
	options := mount.Options{ReadOnly: true}
	if owner.Shifted() {
		if options.IDMap, err = d.host.IDMap(owner.HostMaps()); err != nil {
			return graft, err
		}
	}
	clone, err := mount.ClonePath(filepath.Dir(d.layout.Adapters(d.uid)), options)
	return mount.Graft{Path: path.Dir(agents.ShownAt), Mount: clone}, err
}
