package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// settingsDirs are shown through an overlay, which replaces a symlink such as
// resolv.conf as easily as a file, and disconnects any socket beneath it.
// The second is where SUSE keeps its trust store.
var settingsDirs = []string{"/etc", "/var/lib/ca-certificates"}

// File is content that a view shows, read-only, in the place of the host's.
type File struct {
	// Paths are the daemon's choice, and free of symlinks. In a directory of
	// settings, such as /etc, the file is added; elsewhere it only replaces one.
	Paths []string
	// Replaces names more regular files to replace, where the view has them.
	// These may be a caller's: they are resolved in the view, and never read.
	// A component "*" stands for each entry of a directory.
	Replaces []string
	// Content comes in parts, so that views can share the large ones.
	Content [][]byte
}

// layer holds the files of a view, beside it and at their full paths.
type layer struct {
	hidden       []string
	dirs         map[string]bool // those that are made
	replacements []replacement
}

// laySettings writes a view's files, and shows the directories of settings.
func laySettings(view View) (*layer, error) {
	l := &layer{hidden: view.Hidden, dirs: map[string]bool{"/": true}}
	if err := os.Mkdir(Root+layerDir, 0o755); err != nil {
		return nil, err
	}
	for i, file := range view.allFiles() {
		if err := l.add(Root+layerDir+"/"+strconv.Itoa(i), file); err != nil {
			return nil, err
		}
	}
	for i, file := range view.Placed {
		if isSetting(file.Path) && l.addPoint(file.Path) != nil {
			return nil, &PlaceError{i, errors.New("another file is in its way")}
		}
	}
	for _, dir := range settingsDirs {
		if err := l.show(dir); err != nil {
			return nil, fmt.Errorf("show %s: %w", dir, err)
		}
	}
	return l, nil
}

func (v View) allFiles() []File {
	files := slices.Clone(v.Files)
	for name, content := range v.Etc {
		files = append(files, File{Paths: []string{"/etc/" + name}, Content: [][]byte{[]byte(content)}})
	}
	return files
}

func isSetting(path string) bool {
	return slices.ContainsFunc(settingsDirs, func(dir string) bool { return strings.HasPrefix(path, dir+"/") })
}

func (l *layer) add(source string, file File) error {
	if err := writeFile(source, 0o644, file.Content...); err != nil {
		return err
	}
	patterns := slices.Clone(file.Replaces)
	for _, path := range file.Paths {
		if path = filepath.Clean(path); !isSetting(path) {
			patterns = append(patterns, path)
			continue
		}
		if err := errors.Join(l.makeDir(filepath.Dir(path)), os.Link(source, Root+layerDir+path)); err != nil {
			return err
		}
	}
	l.replacements = append(l.replacements, replacement{source, patterns})
	return nil
}

// makeDir copies the host's mode and owner, since an overlay takes those of its top layer.
func (l *layer) makeDir(dir string) error {
	if l.dirs[dir] {
		return nil
	}
	if err := l.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	l.dirs[dir] = true
	path := Root + layerDir + dir
	if l.hides(dir) {
		return errors.Join(os.Mkdir(path, 0o755), unix.Setxattr(path, "trusted.overlay.opaque", []byte("y"), 0))
	}
	var host unix.Stat_t
	if unix.Lstat(dir, &host) != nil || host.Mode&unix.S_IFMT != unix.S_IFDIR {
		return os.Mkdir(path, 0o755)
	}
	return errors.Join(unix.Mkdir(path, host.Mode&0o777), os.Chown(path, int(host.Uid), int(host.Gid)))
}

// hides reports whether a hidden directory needs no cover, because the view has only the layer's files in it.
func (l *layer) hides(dir string) bool {
	return l.dirs[dir] && isSetting(dir) && slices.Contains(l.hidden, dir)
}

func (l *layer) show(dir string) error {
	host, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer host.Close()
	if err := errors.Join(l.makeDir(dir), os.MkdirAll(Root+ViewDir+dir, 0o755)); err != nil {
		return err
	}
	overlay, err := layOver(dir, host)
	if err != nil {
		return err
	}
	defer overlay.Close()
	return attachAt(overlay, Root+ViewDir+dir)
}

// layOver returns a read-only overlay of the layer's dir on another directory.
func layOver(dir string, below *os.File) (*os.File, error) {
	top, err := os.OpenFile(Root+layerDir+dir, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return newOverlay(Layers{Lowers: []*os.File{top, below}})
}
