package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/worker/files"
)

// Probe mounts a scratch copy as it would one of the owner's, and tries what
// some file systems cannot do under an overlay. The caller keeps collection out.
func (l *Layout) Probe(host Host, owner identity.Owner) (err error) {
	layers := files.Copy{Upper: NewName(16), Base: files.Base{Full: NewName(16)}}
	defer func() {
		for _, path := range [][2]string{{layersDir, layers.Upper}, {layersDir, layers.Base.Full}, {workDir, layers.Upper}} {
			_ = Delete(l.ownerDir(owner.UID, path[:]...)) // or else the next collection does
		}
	}()
	store, err := l.LayerStore(owner)
	if err != nil {
		return err
	}
	defer store.Close()
	for _, dir := range []string{filepath.Join(layers.Upper, files.TreeDir), filepath.Join(layers.Base.Full, files.TreeDir, "old")} {
		if err := os.MkdirAll(l.ownerDir(owner.UID, layersDir, dir), 0o700); err != nil {
			return err
		}
	}
	disk := l.Disk(host, owner.UID, "probe-"+NewName(4))
	if err := disk.Mount(owner, layers); err != nil {
		return err
	}
	defer disk.Wait()
	top := int(disk.copy.overlay.Fd())
	if err = unix.Renameat(top, "old", top, "new"); err != nil {
		err = fmt.Errorf("rename a directory in a copy: %w", err)
	}
	return errors.Join(err, disk.Expose(), disk.Unmount(true))
}
