package merge

import (
	"fmt"
	"slices"
)

const maxNamedConflicts = 20

// conflicts collects the names of a file's first conflicts, and counts the rest.
type conflicts struct {
	names []string
	more  int
}

func (c *conflicts) full() bool { return len(c.names) == maxNamedConflicts }

func (c *conflicts) add(name string) {
	switch {
	case slices.Contains(c.names, name):
	case !c.full():
		c.names = append(c.names, name)
	default:
		c.more++
	}
}

func (c *conflicts) list() []string {
	if c.more > 0 {
		return append(c.names, fmt.Sprintf("%d more", c.more))
	}
	return c.names
}
