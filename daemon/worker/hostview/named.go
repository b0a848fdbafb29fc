package hostview

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// CallReadNamed takes a Named and returns the file's content.
const CallReadNamed = "read-named"

// Named is a file that a Charter names.
type Named struct {
	Path string
	// Beneath, if set, is a directory that neither Path nor a link on the way may leave.
	Beneath  string
	MaxBytes int64
}

func handleReadNamed(_ *wire.Conn, named Named) ([]byte, error) {
	content, err := named.read()
	if pathError, wrapped := errors.AsType[*os.PathError](err); wrapped {
		err = pathError.Err
	}
	if err != nil {
		return nil, api.Errorf(api.KindRequest, "%q: %v", named.Path, err)
	}
	return content, nil
}

func (n Named) read() ([]byte, error) {
	const flags = os.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	open, path := os.OpenFile, n.Path
	if n.Beneath != "" {
		root, err := os.OpenRoot(n.Beneath)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		if path, err = filepath.Rel(n.Beneath, n.Path); err != nil {
			return nil, err
		}
		open = root.OpenFile
	}
	file, err := open(path, flags, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	content, err := io.ReadAll(io.LimitReader(file, n.MaxBytes+1))
	if int64(len(content)) > n.MaxBytes {
		return nil, fmt.Errorf("larger than %d KiB", n.MaxBytes>>10)
	}
	return content, err
}
