package mount

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxOptionBytes is the longest value that fsconfig takes. It is enough for a dozen layers.
const maxOptionBytes = 255

// mountTallOverlay uses the old system call, whose options may fill a page.
func mountTallOverlay(path string, layers Layers) (*os.File, error) {
	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV)
	if layers.Upper == nil {
		flags |= unix.MS_RDONLY
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, err
	}
	if err := unix.Mount("runeward", path, "overlay", flags, strings.Join(layers.options(), ",")); err != nil {
		return nil, fmt.Errorf("mount an overlay of %d layers: %w", len(layers.Lowers), err)
	}
	return os.OpenFile(path, unix.O_PATH, 0)
}
