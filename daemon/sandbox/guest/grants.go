package guest

import (
	"path/filepath"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/lexical"
)

// Grants are all that one Charter lets commands reach.
type Grants struct{ ReadOnly, ReadWrite []string }

// What every [Grants] includes. None of it holds the user's data, and ordinary programs and the proxy need it.
var (
	alwaysWritable = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/pts"}
	alwaysReadable = []string{"/proc", "/etc/runeward/ca", "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", Launcher}
)

// restrict adds a layer of Landlock. Writable is what the mounts let commands write.
func (g Grants) restrict(writable []string) error {
	// A command could aim a link that it can write at anything, for the next sandbox to grant.
	aimable := func(path string) bool {
		beneath := func(dir string) bool { return dir != "/" && lexical.Within(filepath.Dir(path), dir) }
		if !slices.ContainsFunc(writable, beneath) && !slices.ContainsFunc(g.ReadWrite, beneath) {
			return false
		}
		resolved, _ := filepath.EvalSymlinks(path)
		return resolved != path
	}
	rules := rulesFor(slices.DeleteFunc(slices.Concat(alwaysReadable, g.ReadOnly), aimable), landlock.RODirs, landlock.ROFiles)
	rules = append(rules, rulesFor(slices.DeleteFunc(slices.Concat(alwaysWritable, g.ReadWrite), aimable), writeDirs, writeFiles)...)
	return landlock.V9.BestEffort().RestrictPaths(rules...)
}

func writeDirs(paths ...string) landlock.FSRule {
	return landlock.RWDirs(paths...).WithRefer().WithIoctlDev()
}

func writeFiles(paths ...string) landlock.FSRule { return landlock.RWFiles(paths...).WithIoctlDev() }

// rulesFor leaves out a path that is missing, hidden, or beneath a directory that the owner has closed.
func rulesFor(paths []string, forDir, forFile func(...string) landlock.FSRule) (rules []landlock.Rule) {
	for _, path := range paths {
		var stat unix.Stat_t
		switch err := unix.Stat(path, &stat); {
		case err != nil:
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			rules = append(rules, forDir(path))
		default:
			rules = append(rules, forFile(path))
		}
	}
	return rules
}
