package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func imagesVerb() *cli.Command {
	const name = "images"
	return verb{
		name: name, summary: "list, refresh and forget the images that Charters start from",
		arguments: "[pull IMAGE | rm IMAGE]", flags: withJSON(),
		subverbs: []*cli.Command{
			verb{
				parent: name, name: "pull", summary: "fetch an image, or what its tag stands for now",
				arguments: "IMAGE", least: 1, most: 1, flags: withJSON(),
				run: func(v *invocation) error {
					return showImages(v, api.ImagesRequest{Pull: v.argument(0), Env: os.Environ()})
				},
			}.command(),
			verb{
				parent: name, name: "rm", summary: "forget an image; the tasks that have it keep it",
				arguments: "IMAGE", least: 1, most: 1, flags: withJSON(),
				run: func(v *invocation) error { return showImages(v, api.ImagesRequest{Remove: v.argument(0)}) },
			}.command(),
		},
		run: func(v *invocation) error { return showImages(v, api.ImagesRequest{}) },
	}.command()
}

func showImages(v *invocation, request api.ImagesRequest) error {
	request.Dir, _ = os.Getwd() // without it, the daemon refuses a relative path
	request.Home, _ = os.UserHomeDir()
	images, err := v.daemon.Images(v.ctx, request)
	return show(v, images, err, v.stdout.Images)
}
