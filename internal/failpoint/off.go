//go:build !failpoints

// Package failpoint lets a test crash a program at a named step.
// It does nothing unless the program is built with the failpoints tag.
package failpoint

// Hit marks a step.
func Hit(string) {}

// Environ returns the variables that a child process needs to share the failpoint.
func Environ() []string { return nil }
