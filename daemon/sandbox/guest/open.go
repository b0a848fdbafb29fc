package guest

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
)

func (s *supervisor) open(_ *wire.Conn, request *wire.Message) (any, []*os.File, error) {
	request.Close()
	var paths, opened []string
	if err := request.Decode(&paths); err != nil {
		return nil, nil, err
	}
	var files []*os.File
	err := s.opener.Do(func() error {
		// The links of /proc would lead to init's own program and descriptors.
		how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
		for _, path := range paths {
			if fd, err := unix.Openat2(unix.AT_FDCWD, path, how); err == nil {
				opened, files = append(opened, path), append(files, os.NewFile(uintptr(fd), path))
			}
		}
		return nil
	})
	return opened, files, err
}
