package citadel

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// inImage adds the task's image, if it has one, to a description of its caller.
func (c *citadel) inImage(view hostview.Request) hostview.Request {
	from := c.record().Image
	if from == nil {
		return view
	}
	// Its own bundles would lack the task's authority.
	trust := hostview.Request{Env: trustEnv()}.Variables()
	view.Image = &hostview.Image{Env: slices.DeleteFunc(slices.Clone(from.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return trust[name] != ""
	})}
	return view
}

// isImageRoot reports whether commands run as root in an image.
func (c *citadel) isImageRoot() bool {
	record := c.record()
	return record.Image != nil && record.RunAs.UID == 0
}

// fitToImage returns the command's arguments, where the caller could not know which programs its image has.
func (e *execution) fitToImage(inside *sandbox.Sandbox, env []string) ([]string, error) {
	from, argv := e.citadel.record().Image, e.request.Argv
	switch {
	case from == nil:
	case e.request.Shell && len(argv) == 1:
		shells := []string{argv[0], "/bin/bash", "/bin/sh"}
		present := inside.Has(shells)
		if i := slices.IndexFunc(shells, func(shell string) bool { return present[shell] }); i >= 0 {
			return shells[i : i+1], nil
		}
		return nil, api.Errorf(api.KindNoProgram, "the image %s has no shell", from.Reference).WithFix("name one of its programs after --")
	case e.agent != nil && !strings.Contains(argv[0], "/"):
		var places []string
		for _, dir := range filepath.SplitList(hostview.Request{Env: env}.Variables()["PATH"]) {
			places = append(places, filepath.Join(dir, argv[0]))
		}
		if len(inside.Has(places)) == 0 {
			return nil, api.Errorf(api.KindEnvironment, "%s needs %s, which the image %s lacks", e.agent.launch.Name, argv[0], from.Reference).
				WithFix("install it in the task, or set host.image to an image that has it")
		}
	}
	return argv, nil
}
