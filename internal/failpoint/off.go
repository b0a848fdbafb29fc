//go:build !failpoints

package failpoint

// Hit marks a step.
func Hit(string) {}

// Environ returns the variables that a child process needs to share the failpoint.
func Environ() []string { return nil }
