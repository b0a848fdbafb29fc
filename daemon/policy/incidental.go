package policy

import "slices"

// IncidentalGlobs match at least every command of a script that a default passes over.
func IncidentalGlobs() (globs []string) {
	for _, name := range slices.Concat(shells, []string{"env", "busybox", "nohup", "builtin", "exec", "command", "eval", "trap"}) {
		for _, directory := range systemPrograms {
			globs = append(globs, directory+name+" *")
		}
	}
	for _, name := range plainBuiltins {
		globs = append(globs, name, name+" *")
	}
	return globs
}
