package charter

import (
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/internal/lazy"
)

// Unconfined asks for no profile in host.seccomp or host.apparmor. It lifts nothing.
const Unconfined = "unconfined"

var idling = lazy.Regexp(`^(exec )?(sleep \w+|tail -f /dev/null|while (true|:); do sleep \w+; done)$`)

// OnlySleeps reports whether Command would do nothing but keep a container up, which no sandbox needs.
func (h Host) OnlySleeps() bool {
	words := h.Command
	if len(words) == 0 {
		return true
	}
	program := path.Base(words[0])
	if len(words) == 3 && words[1] == "-c" && slices.Contains([]string{"sh", "bash", "dash", "ash"}, program) {
		return idling().MatchString(strings.TrimSpace(words[2]))
	}
	return idling().MatchString(program + " " + strings.Join(words[1:], " "))
}
