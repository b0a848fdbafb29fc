package workspace

import (
	"errors"
	"io/fs"
	"os"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/worker/home"
)

// ledgerDir lies beside a task's home. It is the owner's worker's, and is never mounted.
const ledgerDir = "home-ledger"

// OpenHome opens the task's home and its ledger, for a call of package home.
// It may run beside any other method.
func (d *Disk) OpenHome(owner identity.Owner) ([]*os.File, error) {
	path := d.layout.ownerDir(d.uid, tasksDir, d.id, ledgerDir)
	ledger, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = ownedDir(path, 0o700, owner.FilesUser()); err == nil {
			ledger, err = os.Open(path)
		}
	}
	if err != nil {
		return nil, err
	}
	own, err := os.Open(d.layout.ownerDir(d.uid, tasksDir, d.id, homeDir))
	if err != nil {
		return nil, errors.Join(err, ledger.Close())
	}
	return []*os.File{own, ledger}, nil
}

// HomeIsUnsettled reports whether a write to the real home has begun and not been settled.
func (d *Disk) HomeIsUnsettled() bool {
	_, err := os.Lstat(d.layout.ownerDir(d.uid, tasksDir, d.id, ledgerDir, home.PendingFile))
	return err == nil
}
