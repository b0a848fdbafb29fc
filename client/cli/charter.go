package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

const starterName = "quickstart"

//go:embed starter.toml
var starter []byte

// charterPath is the pinned directory alone, or else the default search.
func charterPath(pinned string) (client.CharterPath, error) {
	if pinned != "" {
		dir, err := absolute(pinned)
		return client.CharterPath{{Path: dir}}, err
	}
	cwd, err := workingDir()
	return client.DefaultCharterPath(cwd), err
}

// findCharter returns nil for no name.
func (v *invocation) findCharter(name string) (*api.CharterFile, error) {
	if name == "" {
		return nil, nil
	}
	if v.daemon.Remote != nil { // the server has Charters of its own
		return &api.CharterFile{Name: name}, nil
	}
	path, err := charterPath(v.flags.String(configDirFlag))
	if err != nil {
		return nil, err
	}
	charter, err := path.Find(name)
	return &charter, err
}

func errNoCharters(path client.CharterPath) error {
	return api.Errorf(api.KindNotFound, "no Charter in %s", path).WithFix("`runeward init` writes a starter")
}

func initVerb() *cli.Command {
	return verb{
		name: "init", summary: "write a starter Charter into a project",
		arguments: "[DIR]", most: 1,
		flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Value: starterName, Usage: "call the Charter `NAME`"},
			boolFlag("force", "replace a Charter of that name"),
		},
		run: func(v *invocation) error {
			charter, written, err := v.installStarter(v.flags.String("name"))
			if err == nil && !written {
				return api.Errorf(api.KindRequest, "%s already exists", charter.Path).WithFix("pass --force to replace it, or --name for another")
			}
			return err
		},
	}.command()
}

// installStarter writes and trusts the starter in the verb's DIR. Without
// --force it leaves a Charter of that name, in any format, alone and returns it.
func (v *invocation) installStarter(name string) (charter api.CharterFile, written bool, err error) {
	folder, err := resolveFolder(v.argument(0))
	if err != nil {
		return charter, false, err
	}
	if err := client.CheckCharterName(name); err != nil {
		return charter, false, err
	}
	project, force := client.ProjectCharters(folder), v.flags.Bool("force")
	if !force {
		if existing, err := (client.CharterPath{project}).Find(name); !api.IsKind(err, api.KindNotFound) {
			return existing, false, err
		}
	}
	charter = api.CharterFile{Name: name, Path: filepath.Join(project.Path, name+".toml"), Content: starter, InProject: true}
	if err := writeInside(folder, filepath.Join(client.ProjectDir, name+".toml"), starter, force); err != nil {
		return charter, false, api.Errorf(api.KindEnvironment, "cannot write %s: %v", charter.Path, reason(err)).
			WithFix("make %s a directory that you can write", project.Path)
	}
	v.stdout.Line("wrote %s", charter.Path)
	v.flush()
	if err := v.daemon.Trust(v.ctx, charter); err != nil {
		v.stderr.Notice("it is not trusted yet (%v); run `runeward trust` in %s once the daemon answers", err, folder)
	}
	return charter, true, nil
}

// writeInside writes a file whole or not at all, and follows no link out of folder.
func writeInside(folder, path string, content []byte, replace bool) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Mkdir(filepath.Dir(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	draft := path
	if replace {
		draft = fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	}
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil && replace {
		err = root.Rename(draft, path)
	}
	if err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	return nil
}

func trustVerb() *cli.Command {
	return verb{
		name: "trust", summary: "let the project's Charters, as they are now, widen the defaults",
		arguments: "[CHARTER]", most: 1,
		run: func(v *invocation) error {
			path, err := charterPath(v.flags.String(configDirFlag))
			if err != nil {
				return err
			}
			names := v.arguments
			if len(names) == 0 {
				path = path[:1] // the project's directory, or the pinned one
				if names = path.Names(); len(names) == 0 {
					return errNoCharters(path)
				}
			}
			for _, name := range names {
				charter, err := path.Find(name)
				if err == nil {
					err = v.daemon.Trust(v.ctx, charter)
				}
				if err != nil {
					return err
				}
				v.stdout.Line("trusted %s", charter.Path)
			}
			return nil
		},
	}.command()
}
