package apply

import (
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func ignore(err error, targets ...error) error {
	if isAny(err, targets...) {
		return nil
	}
	return err
}

// isGone reports whether a look-up failed because the path, or a directory on
// the way, is absent or has become a file, a symlink or a mount.
func isGone(err error) bool {
	return isAny(err, unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EXDEV)
}

func errDevice(at string) error {
	return api.Errorf(api.KindRequest, "%q is a device, which a commit cannot make or keep", at).
		WithFix("remove it, or take that change back in the task")
}

func errOutOfReach(at string) error {
	return api.Errorf(api.KindRequest, "%q lies neither inside the folder nor in its git directory", at).
		WithFix("take that change back in the task")
}

func errOtherFolder() error {
	return api.Errorf(api.KindEnvironment, "the folder was moved or replaced during a commit").
		WithFix("move the original folder back to its path and try again")
}

// explain gives the cause and the fix of a failure that the user can mend.
func explain(err error) error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return api.AsError(err)
	}
	described := api.Errorf(api.KindEnvironment, "cannot %s %q: %v", failure.Op, failure.Path, failure.Err)
	switch {
	case isAny(err, unix.EACCES, unix.EPERM):
		return described.WithFix("make yourself the owner of that path and its directory, or get write access to them")
	case isAny(err, unix.EROFS):
		return described.WithFix("mount the file system read-write and try again")
	case isAny(err, unix.EXDEV, unix.EBUSY):
		return api.Errorf(api.KindEnvironment, "%q is a mount point or cannot be renamed within the folder's file system", failure.Path).
			WithFix("unmount it, or take that change back in the task")
	}
	return api.AsError(err)
}
