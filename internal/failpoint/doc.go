// Package failpoint lets a test crash a program at a named step.
// It does nothing unless the program is built with the failpoints tag.
package failpoint
