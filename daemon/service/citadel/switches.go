package citadel

import (
	"os"
	"slices"
	"strings"
)

// switchedOn reports whether the daemon's environment or a caller's asks for a protection.
// Any value but a plain no does, so a slip never drops one.
func switchedOn(name string, callerEnv []string) bool {
	return slices.ContainsFunc(slices.Concat(os.Environ(), callerEnv), func(variable string) bool {
		value, named := strings.CutPrefix(variable, name+"=")
		return named && !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(value)))
	})
}
