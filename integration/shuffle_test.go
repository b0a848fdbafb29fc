package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

func init() { programs["shuffle-files"] = shuffleFiles }

// The names are few, so that a new entry often lands where an old one was.
var shuffleNames = []string{
	"a", "b", "c", "a.b", "A", ".hidden", ".wh.a", "-rf", "two words", " ", "line\nbreak", `back\slash`, "*", `"`,
	"\x1b[31m", "\xff\xfe", "caf\u00e9", "cafe\u0301", "\u202eright", "\U0001f600",
}

// No directory gets this name: overlayfs cannot move one whose path is that long.
var longestName = strings.Repeat("n", 255)

var shuffleOperations = map[string]func(*shuffler) error{
	"create file": func(s *shuffler) error { return s.create(s.place(), api.File) },
	"mkdir":       func(s *shuffler) error { return s.create(s.place(), api.Dir) },
	"symlink":     func(s *shuffler) error { return s.create(s.place(), api.Symlink) },
	"hard link":   func(s *shuffler) error { return os.Link(s.existing(api.File), s.place()) },
	"long name":   func(s *shuffler) error { return s.create(filepath.Join(s.existing(api.Dir), longestName), api.File) },
	"overwrite":   func(s *shuffler) error { return os.WriteFile(s.existing(api.File), s.content(), 0o644) },
	"truncate":    func(s *shuffler) error { return os.Truncate(s.existing(api.File), s.Int64N(8)) },
	"disguised":   (*shuffler).editKeepingSizeAndTime,
	"chmod file": func(s *shuffler) error {
		return os.Chmod(s.existing(api.File), oneOf(s, []fs.FileMode{0o400, 0o600, 0o644, 0o666, 0o755}))
	},
	"chmod directory": func(s *shuffler) error {
		return os.Chmod(s.existing(api.Dir), oneOf(s, []fs.FileMode{0o555, 0o700, 0o750, 0o755, 0o777}))
	},
	"rename file":      func(s *shuffler) error { return syscall.Rename(s.existing(api.File, api.Symlink), s.place()) },
	"rename directory": func(s *shuffler) error { return syscall.Rename(s.existing(api.Dir), s.place()) },
	"swap":             (*shuffler).swap,
	"delete":           func(s *shuffler) error { return os.RemoveAll(s.existing(everyKind...)) },
	"recreate":         (*shuffler).recreate,
	"change type": func(s *shuffler) error {
		path := s.retypable()
		others := slices.DeleteFunc(slices.Clone(everyKind), func(kind api.EntryKind) bool { return kind == s.tree[path].Kind })
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		return s.create(path, oneOf(s, others))
	},
}

var everyKind = []api.EntryKind{api.File, api.Dir, api.Symlink}

// Any file system gives these for a senseless operation. EXDEV is not among them.
var shuffleRefusals = []error{
	syscall.EACCES, syscall.EEXIST, syscall.EINVAL, syscall.EISDIR, syscall.ENOENT, syscall.ENOTDIR, syscall.ENOTEMPTY,
}

type shuffler struct {
	*rand.Rand
	tree fileTree
}

// shuffleFiles takes a seed and a count. It makes that many random changes
// beneath the current directory, and names each that worked on a line.
func shuffleFiles(args []string) error {
	seed, badSeed := strconv.ParseUint(args[0], 10, 64)
	count, badCount := strconv.Atoi(args[1])
	if err := errors.Join(badSeed, badCount); err != nil {
		return err
	}
	s := &shuffler{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range count {
		var err error
		if s.tree, err = readTree("."); err != nil {
			return err
		}
		name := oneOf(s, slices.Sorted(maps.Keys(shuffleOperations)))
		if len(s.tree) < 20 {
			name = oneOf(s, []string{"create file", "mkdir"})
		}
		if err = shuffleOperations[name](s); err == nil {
			fmt.Println(name)
		} else if !slices.ContainsFunc(shuffleRefusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func oneOf[T any](s *shuffler, choices []T) T { return choices[s.IntN(len(choices))] }

func (s *shuffler) paths(kinds ...api.EntryKind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.tree)), func(path string) bool {
		return path == "." || !slices.Contains(kinds, s.tree[path].Kind)
	})
}

// existing returns an entry of one of the kinds, or a path that cannot exist if there is none.
func (s *shuffler) existing(kinds ...api.EntryKind) string {
	if paths := s.paths(kinds...); len(paths) > 0 {
		return oneOf(s, paths)
	}
	return "no/such/entry"
}

// retypable returns an entry that may become a directory.
func (s *shuffler) retypable() string {
	for {
		if path := s.existing(everyKind...); filepath.Base(path) != longestName {
			return path
		}
	}
}

// place returns a name in some directory. It may be taken.
func (s *shuffler) place() string {
	return filepath.Join(oneOf(s, append(s.paths(api.Dir), ".")), oneOf(s, shuffleNames))
}

func (s *shuffler) content() []byte {
	return []byte(strings.Repeat(oneOf(s, []string{"x", "y", "\x00"}), oneOf(s, []int{0, 1, 1, 7, 70_000})))
}

func (s *shuffler) create(path string, kind api.EntryKind) error {
	switch kind {
	case api.Dir:
		return os.Mkdir(path, 0o755)
	case api.Symlink:
		return os.Symlink(oneOf(s, []string{".", "..", "/absent", oneOf(s, shuffleNames)}), path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(s.content())
	return errors.Join(err, file.Close())
}

func (s *shuffler) editKeepingSizeAndTime() error {
	path := s.existing(api.File)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	content := []byte(s.tree[path].Content)
	if len(content) > 0 {
		content[len(content)-1]++
	}
	return errors.Join(os.WriteFile(path, content, 0o644), os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func (s *shuffler) swap() error {
	return unix.Renameat2(unix.AT_FDCWD, s.retypable(), unix.AT_FDCWD, s.retypable(), unix.RENAME_EXCHANGE)
}

// recreate deletes an entry and makes it again as it was, less some of what it held.
func (s *shuffler) recreate() error {
	top := s.existing(api.File, api.Dir)
	if err := os.RemoveAll(top); err != nil {
		return err
	}
	for _, path := range s.paths(api.File, api.Dir) {
		var err error
		switch entry := s.tree[path]; {
		case path != top && !strings.HasPrefix(path, top+"/"):
		case entry.Kind == api.Dir:
			err = os.Mkdir(path, 0o755)
		case path == top || s.IntN(3) > 0:
			err = os.WriteFile(path, []byte(entry.Content), fs.FileMode(entry.Mode))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
