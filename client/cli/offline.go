package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

// offline has runeward-tools answer a call.
func offline[Result any](v *invocation, call string, request any) (result Result, err error) {
	err = client.Offline(v.ctx, call, request, &result)
	return result, err
}

func fileFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, TakesFile: true, Usage: usage}
}

// needFlags stands in for urfave/cli's required flags, whose error comes with a page of help.
func (v *invocation) needFlags(names ...string) error {
	for _, name := range names {
		if v.flags.String(name) == "" {
			return v.usageError("--%s is missing", name)
		}
	}
	return nil
}

// readNamed reads a file or pipe of at most limit bytes. Errors call it what, since a key may stand in place of its path.
func readNamed(what, path string, limit int) (api.NamedText, error) {
	text := api.NamedText{Path: expandHome(path)}
	file, err := os.Open(text.Path)
	if err == nil {
		defer file.Close()
		text.Content, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	}
	if err != nil {
		return text, api.Errorf(api.KindRequest, "cannot read %s: %v", what, reason(err)).WithFix("give the path of a file that you can read")
	}
	if len(text.Content) > limit {
		return text, api.Errorf(api.KindRequest, "%s is larger than %d KiB", what, limit>>10).WithFix("check that it is the file that you mean")
	}
	return text, nil
}

func readPolicyFile(path string) (api.NamedText, error) {
	return readNamed(path, path, client.MaxCharterSize)
}

// saveAs replaces a regular file whole or not at all, unless it is one of the verb's inputs.
func saveAs(path string, content []byte, inputs ...string) error {
	path = expandHome(path)
	existing, absent := os.Stat(path)
	for _, input := range inputs {
		if info, err := os.Stat(expandHome(input)); err == nil && absent == nil && os.SameFile(info, existing) {
			return api.Errorf(api.KindRequest, "the output would replace %s", input).WithFix("name another file with --out")
		}
	}
	var err error
	if entry, absent := os.Lstat(path); absent == nil && !entry.Mode().IsRegular() { // such as /dev/stdout
		err = os.WriteFile(path, content, 0o666)
	} else {
		err = writeInside(filepath.Dir(path), filepath.Base(path), content, true)
	}
	if err != nil {
		return api.Errorf(api.KindEnvironment, "cannot write %s: %v", path, reason(err)).WithFix("name another file with --out")
	}
	return nil
}
