package mock

import (
	"archive/tar"
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/runeward/runeward/integration/toolbox"
)

// Entry is a member of a layer. It is a regular file unless its name ends in a
// slash or its header says otherwise. Its mode is 0644 by default, or 0755 for a directory.
type Entry struct {
	tar.Header
	Content string
}

// File returns an entry that is a regular file, or a directory if its name ends in a slash.
func File(name, content string) Entry { return Entry{tar.Header{Name: name}, content} }

// Symlink returns an entry that is a symbolic link.
func Symlink(name, target string) Entry {
	return Entry{Header: tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}}
}

// HardLink returns an entry that is another name for target.
func HardLink(name, target string) Entry {
	return Entry{Header: tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}}
}

// Tar packs entries, in order and with their names as they are.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name, "/") {
			entry.Mode = cmp.Or(entry.Mode, 0o755)
		}
		entry.Mode, entry.Size = cmp.Or(entry.Mode, 0o644), int64(len(entry.Content))
		check(t, archive.WriteHeader(&entry.Header))
		_, err := archive.Write([]byte(entry.Content))
		check(t, err)
	}
	check(t, archive.Close())
	return packed.Bytes()
}

// Layer returns entries as a layer that is not compressed.
func Layer(t testing.TB, entries ...Entry) v1.Layer {
	t.Helper()
	return static.NewLayer(Tar(t, entries...), types.OCIUncompressedLayer)
}

// Image stacks layers, the lowest first, for this machine.
func Image(t testing.TB, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	check(t, err)
	image, err := mutate.AppendLayers(base, layers...)
	check(t, err)
	return image
}

// ShellLayer is a tiny system: this machine's sh, a few of its tools and any more that are named, with their libraries.
// As in Debian, /bin and /lib are links into /usr. Its users are root, and app with the id 1000.
func ShellLayer(t testing.TB, more ...string) v1.Layer {
	t.Helper()
	entries := []Entry{
		File("usr/", ""), File("usr/bin/", ""), File("usr/lib/", ""), File("usr/lib64/", ""), File("etc/", ""), File("root/", ""),
		Symlink("bin", "usr/bin"), Symlink("lib", "usr/lib"), Symlink("lib64", "usr/lib64"),
		{Header: tar.Header{Name: "tmp/", Mode: 0o1777}}, File("home/", ""), {Header: tar.Header{Name: "home/app/", Uid: 1000, Gid: 1000}},
		File("etc/passwd", "root:x:0:0:root:/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"), File("etc/group", "root:x:0:\napp:x:1000:\n"),
	}
	add := func(name, source string) {
		content, err := os.ReadFile(source)
		check(t, err)
		entries = append(entries, Entry{tar.Header{Name: name, Mode: 0o755}, string(content)})
	}
	var programs []string
	for _, program := range append(strings.Fields("sh cat chmod chown env id ln ls mkdir mv readlink rm sleep stat touch true"), more...) {
		found, err := exec.LookPath(program)
		check(t, err)
		add("usr/bin/"+program, found)
		programs = append(programs, found)
	}
	linked, err := exec.Command("ldd", programs...).Output()
	check(t, err)
	var libraries []string
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(linked), -1) {
		libraries = append(libraries, match[1])
	}
	slices.Sort(libraries)
	for _, library := range slices.Compact(libraries) {
		add(path.Join("usr", strings.TrimPrefix(library, "/usr")), library)
	}
	return Layer(t, entries...)
}

// DebianLayer is a minimal Debian 12 whose apt has no sources. `make test` builds it while there is a network.
func DebianLayer(t testing.TB) v1.Layer {
	t.Helper()
	box, err := toolbox.Open()
	check(t, err)
	tarball, err := box.Debian()
	check(t, err)
	content, err := os.ReadFile(tarball)
	check(t, err)
	return static.NewLayer(content, types.OCIUncompressedLayer)
}
