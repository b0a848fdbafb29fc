package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/internal/durable"
)

// A logFile is only ever appended to. It is opened for each delivery, so it may be rotated.
type logFile string

func (path logFile) open() (*os.File, int64, error) {
	file, err := os.OpenFile(string(path), os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (path logFile) probe() error {
	file, _, err := path.open()
	if err != nil {
		return err
	}
	return file.Close()
}

func (path logFile) deliver(_ context.Context, events []chronicle.Stored) (int, error) {
	file, size, err := path.open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	longest := 0
	for _, event := range events {
		longest = max(longest, len(event.JSON))
	}
	tail := make([]byte, min(size, int64(2*longest)))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return 0, err
	}
	if _, err = file.Write(unwritten(events, tail)); err == nil {
		err = file.Sync()
	}
	if err == nil && size == 0 {
		err = durable.SyncDir(filepath.Dir(string(path)))
	}
	if err != nil {
		return 0, err
	}
	return len(events), nil
}

// unwritten returns what a file that ends in tail lacks of the events. A crash
// or a full disk may have ended their last delivery anywhere, within a line too.
func unwritten(events []chronicle.Stored, tail []byte) []byte {
	end := bytes.LastIndexByte(tail, '\n') + 1
	whole, torn := tail[:end], tail[end:]
	last := slices.IndexFunc(events, func(event chronicle.Stored) bool { return bytes.HasSuffix(whole, event.JSON) })
	var lines []byte
	for _, event := range events[last+1:] {
		lines = append(lines, event.JSON...)
	}
	if rest, ours := bytes.CutPrefix(lines, torn); ours {
		return rest
	}
	return append([]byte{'\n'}, lines...)
}
