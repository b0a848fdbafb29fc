package fetch

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/image"
)

// IndexFile lists the images of an OCI layout. All else in one is named by its digest.
const IndexFile = "index.json"

// StampHandlers answer [CallStamp].
func StampHandlers() map[string]wire.Handler {
	return map[string]wire.Handler{CallStamp: wire.Handle(stamp)}
}

func stamp(_ *wire.Conn, local image.Local) (string, error) {
	var stat unix.Stat_t
	path := local.Path
	err := unix.Stat(path, &stat)
	if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		path = filepath.Join(path, IndexFile)
		err = unix.Stat(path, &stat)
	}
	if err != nil {
		return "", api.Errorf(api.KindNotFound, "no image at %s: %v", path, err).
			WithFix("name an OCI layout, an archive of one, or a file from `docker save`")
	}
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim), nil
}
