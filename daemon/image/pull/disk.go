package pull

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/worker/fetch"
)

const (
	dockerManifest = "manifest.json"
	tagAnnotation  = "org.opencontainers.image.ref.name"
	maxMembers     = 1 << 16
)

// disk is an OCI layout, an archive of one, or what `docker save` writes.
type disk struct {
	image.Local
	*os.File
	members map[string]*io.SectionReader // nil for a directory
	docker  bool
}

// openFile does not wait for the writer of a pipe.
func openFile(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, api.Errorf(api.KindEnvironment, "%v", err)
	}
	info, err := file.Stat()
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, nil, invalid("%s is neither a file nor a directory", path)
	}
	return file, info, nil
}

func openDisk(local image.Local) (source, error) {
	file, info, err := openFile(local.Path)
	if err != nil {
		return nil, err
	}
	d := &disk{Local: local, File: file}
	if info.IsDir() {
		return d, nil
	}
	if d.members, err = listArchive(file); err != nil {
		_ = file.Close()
		return nil, invalid("it is not a whole tar archive: %v", err).WithFix("if it is compressed, decompress it; if not, save it again")
	}
	// Newer Dockers write both formats at once.
	d.docker = d.members[dockerManifest] != nil && (local.Format != image.OCIArchive || d.members[fetch.IndexFile] == nil)
	return d, nil
}

func listArchive(file *os.File) (map[string]*io.SectionReader, error) {
	members, links := map[string]*io.SectionReader{}, map[string]string{}
	archive := tar.NewReader(file)
	for range maxMembers {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			for link, target := range links { // a layer that occurs twice
				members[link] = members[target]
			}
			return members, nil
		} else if err != nil {
			return nil, err
		}
		switch member := path.Clean(header.Name); header.Typeflag {
		case tar.TypeSymlink:
			links[member] = path.Join(path.Dir(member), header.Linkname)
		case tar.TypeLink:
			links[member] = path.Clean(header.Linkname)
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			members[member] = io.NewSectionReader(file, offset, header.Size)
		}
	}
	return nil, errors.New("too many members")
}

func (d *disk) member(name string) (io.ReadCloser, error) {
	if d.members == nil {
		file, _, err := openFile(filepath.Join(d.Path, name))
		return file, err
	}
	member := d.members[path.Clean(name)]
	if member == nil {
		return nil, invalid("the archive lacks %.200s", name)
	}
	return io.NopCloser(io.NewSectionReader(member, 0, member.Size())), nil
}

func (d *disk) read(name string) ([]byte, error) {
	member, err := d.member(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	return io.ReadAll(io.LimitReader(member, maxDocumentBytes))
}

func (d *disk) decode(name string, into any) error {
	text, err := d.read(name)
	if err != nil {
		return err
	}
	return parseJSON(text, into)
}

// memberAnnotation is where a descriptor that is made up for `docker save` keeps its file's name.
const memberAnnotation = "member"

func (d *disk) open(blob v1.Descriptor) (io.ReadCloser, error) {
	if d.docker {
		return d.member(blob.Annotations[memberAnnotation])
	}
	return d.member(path.Join("blobs", blob.Digest.Algorithm, blob.Digest.Hex))
}

func (d *disk) top() (index document, err error) {
	if d.docker {
		return d.saved()
	}
	if err := d.decode(fetch.IndexFile, &index); err != nil {
		return index, err
	}
	var tags []string
	for _, manifest := range index.Manifests {
		tags = append(tags, manifest.Annotations[tagAnnotation])
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	index.Manifests = slices.DeleteFunc(index.Manifests, func(manifest v1.Descriptor) bool {
		return d.Tag != "" && !sameTag(manifest.Annotations[tagAnnotation], d.Tag)
	})
	if len(index.Manifests) == 0 || d.Tag == "" && len(tags) > 1 {
		return index, d.errChoose(tags)
	}
	return document{Manifests: index.Manifests}, nil
}

// saved reads Docker's format, which has no digests but the diff ids. The image goes by that of its configuration.
func (d *disk) saved() (found document, err error) {
	var images tarball.Manifest
	if err := d.decode(dockerManifest, &images); err != nil {
		return found, err
	}
	var tags []string
	images = slices.DeleteFunc(images, func(saved tarball.Descriptor) bool {
		tags = append(tags, saved.RepoTags...)
		return d.Tag != "" && !slices.ContainsFunc(saved.RepoTags, func(tag string) bool { return sameTag(tag, d.Tag) })
	})
	if len(images) != 1 {
		return found, d.errChoose(tags)
	}
	text, err := d.read(images[0].Config)
	if err != nil {
		return found, err
	}
	config := d.describe(images[0].Config)
	config.MediaType = types.DockerConfigJSON
	config.Digest, _, err = v1.SHA256(bytes.NewReader(text))
	found.Config, found.digest = &config, config.Digest
	for _, layer := range images[0].Layers {
		found.Layers = append(found.Layers, d.describe(layer))
	}
	return found, err
}

func (d *disk) describe(name string) v1.Descriptor {
	blob := v1.Descriptor{Annotations: map[string]string{memberAnnotation: name}}
	if member := d.members[path.Clean(name)]; member != nil {
		blob.Size = member.Size()
	}
	return blob
}

func sameTag(stored, wanted string) bool {
	a, errA := name.NewTag(stored)
	b, errB := name.NewTag(wanted)
	return stored == wanted || errA == nil && errB == nil && a.Name() == b.Name()
}

func (d *disk) errChoose(tags []string) error {
	cause := "it does not hold exactly one image"
	if d.Tag != "" {
		cause += " tagged " + d.Tag
	}
	return api.Errorf(api.KindNotFound, "%s", cause).WithFix("put one of its tags after the path and a colon: %.400s", strings.Join(tags, ", "))
}

func (*disk) explain(err error) error { return err }
