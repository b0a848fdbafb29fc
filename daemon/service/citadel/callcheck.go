package citadel

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// maxArgument is the kernel's limit on one argument of a program.
const maxArgument = 128<<10 - 1

func (c *call) isOfFiles() bool {
	return slices.Contains([]api.CallTool{api.CallRead, api.CallWrite, api.CallList, api.CallSearch}, c.Tool)
}

// locate checks the request, and sets the call's path.
func (c *call) locate(workspace string) error {
	if err := c.check(); err != nil {
		return err
	}
	named := c.Workdir
	if c.isOfFiles() {
		c.Path = cmp.Or(c.Path, ".")
		named = c.Path
	}
	if c.path = filepath.Clean(named); filepath.IsAbs(named) {
		c.path, _ = filepath.Rel(workspace, named)
	}
	switch {
	case strings.ContainsRune(named, 0):
		return api.Errorf(api.KindRequest, "the path holds a NUL byte")
	case c.Tool == api.CallWrite && strings.HasSuffix(named, "/"):
		return api.Errorf(api.KindRequest, "the path %.200q names a directory", named).WithFix("name a file; its parents are made for it")
	case filepath.IsLocal(c.path):
	case c.isOfFiles():
		return api.Errorf(api.KindRequest, "the path %.200q lies outside the workspace", named).WithFix("name one inside %s", workspace)
	default:
		c.path = filepath.Join(workspace, c.path)
	}
	return nil
}

func (c *call) check() error {
	var missing string
	switch c.Tool {
	case api.CallShell:
		if len(c.Argv) == 0 || c.Argv[0] == "" {
			missing = "command"
		}
	case api.CallPython, api.CallNode:
		if c.Text == "" {
			missing = "code"
		}
	case api.CallRead, api.CallWrite:
		if c.Path == "" {
			missing = "path"
		}
	case api.CallSearch:
		if c.Text == "" {
			missing = "query"
		}
	case api.CallList:
	default:
		return api.Errorf(api.KindRequest, "there is no tool %.40q", c.Tool)
	}
	switch {
	case missing != "":
		return api.Errorf(api.KindRequest, "%s is required", missing)
	case slices.ContainsFunc(c.argv(), func(argument string) bool { return len(argument) > maxArgument }):
		return api.Errorf(api.KindRequest, "an argument or the code is longer than %d bytes, which no program can be given", maxArgument).
			WithFix("write it to a file, and name that")
	}
	return nil
}

// meta is what the call's verdict records beside its action. Keys alternate with values.
func (c *call) meta() []string {
	switch {
	case c.Tool == api.CallWrite:
		return []string{"bytes", strconv.Itoa(len(c.Text)), "sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(c.Text)))}
	case c.isOfFiles():
		return []string{"call", string(c.Tool)}
	}
	return []string{"workdir", c.Workdir}
}
