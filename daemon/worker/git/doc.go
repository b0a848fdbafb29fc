// Package git reads what Runeward needs to know of a git repository: which
// paths are ignored, what each file of a git directory is for, which other
// files git would run, and whether two indexes stage the same thing.
//
// It starts no process and obeys no git configuration, so nothing in a
// repository is ever run. Every file is hostile input: reads are bounded and
// never wait on a FIFO.
//
// Paths are relative, clean and separated by slashes.
package git
