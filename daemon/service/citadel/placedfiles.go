package citadel

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/internal/lexical"
)

// Limits on the [[file]] entries of all of a task's Charters.
const (
	maxPlacedFiles = 256
	maxPlacedBytes = 8 << 20
)

const confineFilesVariable = "RUNEWARD_CONFINE_FILES"

func (m *mason) addFiles(layer policy.Layer) error {
	c := layer.Charter
	for i, file := range c.Files {
		key := fmt.Sprintf("file[%d]", i)
		if !layer.Trusted {
			return needsTrust(c, key, "put a file into the sandbox")
		}
		path, err := m.target(c, key+".path", file.Path)
		if err != nil {
			return err
		}
		content := []byte(file.Content)
		if file.File != "" {
			if content, err = m.read(layer, file.File); err != nil {
				return c.Blame(key+".file", "%s", api.AsError(err).Cause).WithFix("name an ordinary file of up to 1 MiB that you may read")
			}
		}
		m.Files = append(m.Files, mount.Placed{Path: path, Content: content, Mode: file.Perm})
		m.fileKeys = append(m.fileKeys, place{c, key + ".path"})
		if m.placedBytes += len(content); len(m.Files) > maxPlacedFiles || m.placedBytes > maxPlacedBytes {
			return c.Blame(key, "is too much: a sandbox takes %d files of %d MiB in all", maxPlacedFiles, maxPlacedBytes>>20).
				WithFix("put the rest in the folder or in an image")
		}
	}
	return nil
}

// target returns where a file goes.
func (m *mason) target(c *charter.Charter, key, path string) (string, error) {
	workdir := m.citadel.record().Workdir
	if !filepath.IsAbs(path) {
		path = filepath.Join(workdir, path)
	} else if switchedOn(confineFilesVariable, m.view.Env) {
		return "", c.Blame(key, "is absolute, which %s forbids", confineFilesVariable).WithFix("give a path from the workdir")
	}
	if slices.ContainsFunc([]string{"/proc", "/sys", "/dev"}, func(dir string) bool { return lexical.Within(path, dir) }) && !lexical.Within(path, workdir) {
		return "", c.Blame(key, "lies in a directory of the kernel's").WithFix("pick another path")
	}
	// Its mount point would be made among real files.
	for _, shown := range m.plan.Mounts {
		hidesCopy := lexical.Within(path, workdir) && !lexical.Within(shown.Path, workdir)
		if shown.Access == hostview.Writable && lexical.Within(path, shown.Path) && !hidesCopy {
			return "", c.Blame(key, "lies in %q, which --allow-write opens", shown.Path).WithFix("open a path that does not hold it")
		}
	}
	return path, nil
}

// builtFor settles who owns the files. They count as root's, so root alone may write
// one with the mode 0644. One that only its owner may read goes to the user of commands.
func (w walls) builtFor(owner identity.Owner) sandbox.Walls {
	built := w.Walls
	built.Files = slices.Clone(built.Files)
	for i := range built.Files {
		file := &built.Files[i]
		if file.Mode&0o004 == 0 {
			file.UID, file.GID = owner.HostIDs()
		} else if owner.Shifted() {
			file.UID, file.GID = owner.NamespaceMap().HostID, owner.NamespaceMap().HostID
		}
		file.Writable = file.Mode&0o002 != 0 || file.Mode&0o200 != 0 && owner.Inside().UID == 0
	}
	return built
}

// explain blames the Charter if one of its files is why a sandbox could not be built.
func (w walls) explain(err error) error {
	misplaced, found := errors.AsType[*mount.PlaceError](err)
	if !found {
		return err
	}
	at := w.fileKeys[misplaced.Index]
	return at.charter.Blame(at.key, "cannot be put at %q: %v", w.Files[misplaced.Index].Path, misplaced).
		WithFix("pick another path, or clear this one under `runeward path`")
}
