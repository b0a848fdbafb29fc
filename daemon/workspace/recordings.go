package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const recordingsDir = "recordings"

// NewRecording creates the file for one terminal session. It stays root's, in
// a directory that only the owner can enter, and its Name is its path.
func (d *Disk) NewRecording() (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(d.layout.dir, recordingsDir), 0o711); err != nil {
		return nil, err
	}
	dir, err := d.layout.gate(recordingsDir, d.uid)
	if err != nil {
		return nil, err
	}
	for second := time.Now().Unix(); ; second++ {
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%s-%d.cast", d.id, second)), os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o644)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}

// DeleteRecordings deletes those of an owner's recordings that are due, by their task and their last output.
func (l *Layout) DeleteRecordings(uid uint32, due func(task string, written time.Time) bool) error {
	dir := filepath.Join(l.dir, recordingsDir, fmt.Sprint(uid))
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		task, _, _ := strings.Cut(entry.Name(), "-")
		if info, statErr := entry.Info(); statErr == nil && due(task, info.ModTime()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
