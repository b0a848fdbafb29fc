package home

import (
	"regexp"
	"strings"
	"sync"

	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/mask"
)

// sourcing is a line that reads a file come what may. In a sandbox most such
// files are missing, which makes bash complain and ends sh.
var sourcing = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\.|source)[ \t]+("?[~$/][\w/.${}@+-]*"?(?:/[\w/.@+-]*)?)[ \t]*(?:[ \t]#.*)?$`)
})

// guards maps each sourcing line of a script to one that passes over a missing file.
func guards(seed hostview.Seed, script string) map[string]string {
	guarded := map[string]string{}
	if strings.HasSuffix(seed.Name, "cshrc") {
		return guarded // not of the Bourne family
	}
	for line := range strings.SplitSeq(script, "\n") {
		if match := sourcing().FindStringSubmatch(line); match != nil {
			guarded[line] = "[ ! -e " + match[1] + " ] || " + line
		}
	}
	return guarded
}

func replaceLines(text string, replacements map[string]string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if other, ok := replacements[line]; ok {
			lines[i] = other
		}
	}
	return strings.Join(lines, "\n")
}

// maskStartup returns a startup file as a task gets it, or why it gets none.
func maskStartup(salt []byte, seed hostview.Seed) (string, error) {
	masked, err := mask.File(salt, seed.Name, seed.Real)
	if err != nil {
		return "", err
	}
	return replaceLines(masked.Text, guards(seed, masked.Text)), nil
}

// unmaskStartup is the reverse, for the task's edited version.
func unmaskStartup(salt []byte, seed hostview.Seed, edited string) (string, error) {
	masked, err := mask.File(salt, seed.Name, seed.Real)
	if err != nil {
		return "", err
	}
	plain := map[string]string{}
	for line, guarded := range guards(seed, masked.Text) {
		plain[guarded] = line
	}
	for line := range strings.SplitSeq(masked.Text, "\n") {
		delete(plain, line) // the user's own guard
	}
	return masked.Restore(replaceLines(edited, plain))
}
