package main

import (
	"fmt"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// imageRows times the whole of `enter`, which makes a Citadel, wakes it, runs a command and removes it.
func imageRows(l *lab) []row {
	debian, archive, root := l.tools.debian, l.path("debian-image.tar"), l.mountPoint()
	l.check(writeImage(archive, debian))
	l.root.output("tar", "-C", root, "-xf", debian)

	entering := func(home place) *contender {
		home.session.Write(".config/runeward/debian.toml", fmt.Sprintf("[host]\nimage = %q\n", "docker-archive:"+archive))
		return sandboxed("enter", home, prefixed("runeward", "enter", "debian", "--")) // its probe caches the image
	}
	user, admin, runc := entering(l.user), entering(l.root), sandboxed("`runc run`", l.root, runcLauncher(l, root))
	l.syncDisk()
	l.race(100, user, admin, runc)
	const work = "`enter -- true` in a cached image, "
	return []row{timeRow(work+"user", user, runc).atMost(2, "2"), timeRow(work+"root", admin, runc).atMost(2, "2")}
}

func writeImage(path, rootTar string) error {
	layer, err := tarball.LayerFromFile(rootTar)
	if err != nil {
		return err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, name.MustParseReference("debian:12"), image)
}
