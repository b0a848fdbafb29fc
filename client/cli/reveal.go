package cli

import (
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func revealVerb() *cli.Command {
	folderFlag := &cli.StringFlag{Name: "folder", TakesFile: true, Usage: "apply to the tasks of `DIR`", DefaultText: "the current folder"}
	return verb{
		name: "reveal", summary: "list, add and remove directories that a folder's tasks may read",
		arguments: "[add PATH | remove ID]", flags: withJSON(), run: revealer{}.list,
		subverbs: []*cli.Command{
			verb{
				parent: "reveal", name: "add", summary: "show a directory, read-only, to the tasks of a folder",
				arguments: "PATH", least: 1, most: 1, flags: withJSON(folderFlag), run: revealer{}.add,
			}.command(),
			verb{
				parent: "reveal", name: "remove", summary: "hide a revealed directory again",
				arguments: "ID", least: 1, most: 1, flags: withJSON(), run: revealer{}.remove,
			}.command(),
		},
	}.command()
}

func toolsVerb() *cli.Command {
	tools := revealer{tools: true}
	return verb{
		name: "tools", summary: "list, add and remove directories of tools that all your tasks may read",
		arguments: "[add DIR | remove DIR]", flags: withJSON(), run: tools.list,
		subverbs: []*cli.Command{
			verb{
				parent: "tools", name: "add", summary: "show a directory, read-only, to all your tasks",
				arguments: "DIR", least: 1, most: 1, flags: withJSON(), run: tools.add,
			}.command(),
			verb{
				parent: "tools", name: "remove", summary: "hide a directory of tools again",
				arguments: "DIR", least: 1, most: 1, flags: withJSON(), run: tools.remove,
			}.command(),
		},
	}.command()
}

// revealer runs the verbs of reveal, or those of tools.
type revealer struct{ tools bool }

func (r revealer) list(v *invocation) error {
	reveals, err := v.daemon.Reveals(v.ctx, api.RevealRequest{Tools: r.tools})
	return show(v, reveals, err, func(reveals []api.Reveal) { v.stdout.Reveals(reveals, r.tools) })
}

// request resolves the links on the way to the argument, but not the argument itself.
func (r revealer) request(v *invocation) (request api.RevealRequest, err error) {
	request = api.RevealRequest{Tools: r.tools, Env: os.Environ()}
	if request.Cwd, err = workingDir(); err != nil {
		return request, err
	}
	if request.Path, err = absolute(v.argument(0)); err != nil {
		return request, err
	}
	if parent, err := filepath.EvalSymlinks(filepath.Dir(request.Path)); err == nil {
		request.Path = filepath.Join(parent, filepath.Base(request.Path))
	}
	if folder := v.flags.String("folder"); folder != "" {
		request.Folder, err = resolveFolder(folder)
	}
	return request, err
}

func (r revealer) add(v *invocation) error {
	request, err := r.request(v)
	if err != nil {
		return err
	}
	reveal, err := v.daemon.AddReveal(v.ctx, request)
	return show(v, reveal, err, v.stdout.RevealAdded)
}

func (r revealer) remove(v *invocation) error {
	request, err := r.request(v)
	if err != nil {
		return err
	}
	request.ID = v.argument(0)
	reveal, err := v.daemon.RemoveReveal(v.ctx, request)
	return show(v, reveal, err, v.stdout.RevealRemoved)
}
