package workspace

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/files"
)

// ReadMarks reads overlayfs's marks for a worker, on directories that its user owns.
func ReadMarks(dirs []*os.File, uid uint32) ([]files.Mark, error) {
	marks := make([]files.Mark, len(dirs))
	buffer := make([]byte, unix.PathMax)
	for i, dir := range dirs {
		var stat unix.Stat_t
		if err := unix.Fstat(int(dir.Fd()), &stat); err != nil {
			return nil, err
		}
		if stat.Uid != uid && uid != 0 {
			return nil, fmt.Errorf("a directory in the copy belongs to uid %d, not to its owner", stat.Uid)
		}
		read := func(name string) (string, error) {
			size, err := unix.Fgetxattr(int(dir.Fd()), "trusted.overlay."+name, buffer)
			if errors.Is(err, unix.ENODATA) {
				return "", nil
			}
			if err != nil {
				return "", fmt.Errorf("read overlay mark: %w", err)
			}
			return string(buffer[:size]), nil
		}
		opaque, opaqueErr := read("opaque")
		redirect, redirectErr := read("redirect")
		if err := errors.Join(opaqueErr, redirectErr); err != nil {
			return nil, err
		}
		marks[i] = files.Mark{Opaque: opaque == "y", Redirect: redirect}
	}
	return marks, nil
}
