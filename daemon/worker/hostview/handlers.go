package hostview

import (
	"errors"
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"golang.org/x/sys/unix"
)

// Handlers answers this package's calls, any number at once.
func Handlers() map[string]wire.Handler {
	planner, finder := &planner{}, &registryFinder{timeout: toolTimeout}
	return map[string]wire.Handler{
		CallPlan:            wire.Handle(func(_ *wire.Conn, request Request) (Plan, error) { return planner.plan(request) }),
		CallRegistries:      wire.Handle(func(_ *wire.Conn, request Request) ([]Registry, error) { return finder.find(request), nil }),
		CallCharters:        wire.Handle(func(_ *wire.Conn, folder string) ([]api.CharterFile, error) { return readTaskCharters(folder) }),
		CallReadNamed:       wire.Handle(handleReadNamed),
		CallImageRegistries: wire.Handle(func(_ *wire.Conn, answered []Question) ([]Registry, error) { return imageRegistries(answered), nil }),
		CallCheckRoots:      wire.Handle(handleCheckRoots),
		CallOpen:            handleOpen,
		CallSuggest:         wire.Handle(func(_ *wire.Conn, request Request) ([]api.Suggestion, error) { return suggest(request), nil }),
		CallCheckRevealed:   wire.Handle(func(_ *wire.Conn, request Request) (any, error) { return nil, checkRevealed(request) }),
	}
}

func handleOpen(_ *wire.Conn, message *wire.Message) (any, []*os.File, error) {
	message.Close()
	var mounts []Mount
	if err := message.Decode(&mounts); err != nil {
		return nil, nil, err
	}
	var opened []int
	var files []*os.File
	for i, mount := range mounts {
		file, err := openMount(mount.Path)
		switch {
		case err == nil:
			opened, files = append(opened, i), append(files, file)
		case mount.Required:
			wire.CloseFiles(files)
			return nil, nil, api.Errorf(api.KindEnvironment, "cannot open %q for the sandbox: %v", mount.Path, err).
				WithFix("check that path and try again")
		}
	}
	return opened, files, nil
}

// openMount follows no link: the plan judged a path that had none.
func openMount(path string) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || !stampOf(&stat).mountable() {
		return nil, errors.Join(errors.New("neither a file nor a directory"), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), path), nil
}
