package charter

import (
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/internal/lazy"
)

// Unconfined asks for no profile in host.seccomp or host.apparmor. It lifts nothing.
const Unconfined = "unconfined"

// The parts of a script that only keeps a container up: one that waits, and those that may surround it.
const (
	waiting   = `(/usr)?(/bin/)?(sleep (inf|infinity|[0-9.]*[1-9][0-9.]*[smhd]?)|tail -[fF] /dev/null)`
	trapping  = `trap (:|true|exit|'(:|exit( 0)?)?'|"(:|exit( 0)?)?")( \w+)+`
	steering  = `true|:|done|wait( \$!| \$\{!\})?|set -[eux]+|` + trapping
	anyOfThem = `((while|do|exec) )*(` + waiting + `|` + steering + `)`
)

var (
	waits      = lazy.Regexp(`\b` + waiting + `\b`)
	idleScript = lazy.Regexp(`^(` + anyOfThem + ` ?([;&]|&&|$)[ ;]*)+$`)
	runsScript = lazy.Regexp(`^-[elux]*c[elux]*$`)
)

// OnlySleeps reports whether Command would do nothing but keep a container up, which no sandbox needs.
func (h Host) OnlySleeps() bool {
	words := h.Command
	if len(words) == 0 {
		return true
	}
	for len(words) > 1 && slices.Contains([]string{"tini", "dumb-init", "busybox", "env", "--"}, path.Base(words[0])) {
		words = words[1:]
	}
	script := strings.Join(words, " ")
	if len(words) == 3 && runsScript().MatchString(words[1]) && slices.Contains([]string{"sh", "bash", "dash", "ash"}, path.Base(words[0])) {
		script = strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(words[2]), "\n", ";")), " ")
	}
	return idleScript().MatchString(script) && waits().MatchString(script)
}
