package integration

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

// runInImage runs a script in a new Citadel, from a Charter of the user's own.
func runInImage(s *harness.Session, reference, script string, options ...string) harness.Result {
	s.Write(filepath.Join(s.Home, ".config/runeward/pulled.toml"), fmt.Sprintf("[host]\nimage = %q\n", reference))
	return s.Run(append(append([]string{"enter", "pulled"}, options...), "--", "sh", "-ec", script)...)
}

// noteImage is an image that holds only a note. It can be pulled, but not entered.
func noteImage(t *testing.T, note string) v1.Image {
	return mock.Image(t, v1.Config{}, mock.Layer(t, mock.File("note", note)))
}

func imageStore(d *harness.Daemon, s *harness.Session) string {
	return filepath.Join(d.StateDir, "owners", fmt.Sprint(s.User.UID), "images")
}

func wantStoredLayers(t *testing.T, d *harness.Daemon, s *harness.Session, count int) {
	t.Helper()
	entries, _ := os.ReadDir(imageStore(d, s))
	wantEqual(t, "the entries of the image store", len(entries), count)
}

func digestOf(t *testing.T, content interface{ Digest() (v1.Hash, error) }) v1.Hash {
	digest, err := content.Digest()
	harness.Check(t, err)
	return digest
}

// compressedLayer is stored as it is, and has the diff id that it claims.
type compressedLayer struct {
	v1.Layer
	diffID v1.Hash
}

func (l compressedLayer) DiffID() (v1.Hash, error) { return l.diffID, nil }

func compressed(t *testing.T, kind types.MediaType, entries ...mock.Entry) compressedLayer {
	plain := mock.Tar(t, entries...)
	var packed bytes.Buffer
	var compressor io.WriteCloser = gzip.NewWriter(&packed)
	if kind == types.OCILayerZStd {
		compressor, _ = zstd.NewWriter(&packed)
	}
	_, err := compressor.Write(plain)
	harness.Check(t, err)
	harness.Check(t, compressor.Close())
	return compressedLayer{static.NewLayer(packed.Bytes(), kind), digestOf(t, static.NewLayer(plain, kind))}
}

func TestImageLayersStackAsTheirMakerMeant(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	outside := filepath.Join(d.Dir, "outside")
	harness.Check(t, os.Mkdir(outside, 0o777))
	harness.Check(t, os.Chmod(outside, 0o777))
	lower := compressed(t, types.OCILayer,
		mock.File("gone", "x"), mock.File("gonedir/deep/file", "x"), mock.File("becomesdir", "x"), mock.File("becomesfile/old", "x"),
		mock.File("opaque/old", "x"), mock.File("opaque/sub/old", "x"), mock.File("original", "linked"), mock.File("again/old", "x"),
		mock.Entry{Header: tar.Header{Name: "private/", Mode: 0o750, Uid: 1000, Gid: 65534}}, mock.File("private/old", "x"),
		mock.Symlink("absolute", outside), mock.Symlink("relative", strings.Repeat("../", 20)+outside))
	upper := compressed(t, types.OCILayerZStd,
		mock.File(".wh.gone", ""), mock.File(".wh.gonedir", ""), mock.File(".wh.never", ""), mock.File("becomesdir/", ""), mock.File("becomesfile", "file"),
		mock.File("opaque/sub/early", "x"), mock.File("opaque/.wh..wh..opq", ""), mock.File("opaque/late", "x"),
		mock.File(".wh.again", ""), mock.File("again/new", "x"), mock.File("own", "x"), mock.File(".wh.own", ""),
		mock.HardLink("twin", "original"), mock.File("private/new", "x"), mock.File("lib/through", "x"),
		mock.File("absolute/one", "x"), mock.File("relative/two", "x"), mock.File(outside+"/three", "x"),
		mock.Entry{Header: tar.Header{Name: "device", Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3}},
		mock.Entry{Header: tar.Header{Name: "etc/", PAXRecords: map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y", "SCHILY.xattr.user.overlay.opaque": "y"}}},
		mock.Entry{Header: tar.Header{Name: "setid", Mode: 0o4755, Uid: 1 << 20, Gid: 7, ModTime: time.Unix(1e9, 0)}})
	layers := []v1.Layer{mock.ShellLayer(t), lower, upper}
	for i := range 14 { // more than one option of fsconfig can name
		layers = append(layers, mock.Layer(t, mock.File("top", fmt.Sprint(i))))
	}
	reference := mock.StartImageRegistry(t, "").Push(t, "stack:1", mock.Image(t, v1.Config{}, layers...))

	seen := runInImage(s, reference, `cd /
		for name in gone gonedir .wh.gone .wh.never device; do test ! -e $name; done
		test -d becomesdir; test -f becomesfile; test -f own; test -f etc/passwd; test -L lib; test -f usr/lib/through; test twin -ef original
		echo $(ls -A opaque opaque/sub again private); cat twin top; echo
		stat -c '%a %u:%g' private; stat -c '%a %u:%g %Y' setid`).WantCode(0).WantStderr("pulling "+reference, "of 17 layers")
	wantEqual(t, "the image", seen.Stdout,
		"again: new opaque: late sub opaque/sub: early private: new old\nlinked13\n750 1000:65534\n4755 65534:7 1000000000\n")
	root := d.As(harness.Root)
	root.Outside("ls " + imageStore(d, s) + "/*" + outside).WantStdout("one\nthree\ntwo\n")
	wantEqual(t, "what was written outside", s.Outside("ls -A "+outside).Stdout, "")
	wantEqual(t, "what a host account owns in a layer", root.Outside("find "+imageStore(d, s)+" -mindepth 1 ! -type c -uid -100000").Stdout, "")
	s.Outside("! ls " + imageStore(d, s))
}

func TestImageThatIsUnsafeOrTooLargeLeavesNothing(t *testing.T) {
	d, s, free := withAllowance(t, `disk = "8m"`, 0)
	s.Write("victim", "mine")
	climbing := strings.Repeat("../", 20) + s.Path("victim")
	registry := mock.StartImageRegistry(t, "")
	bomb := compressed(t, types.OCILayer, mock.File("zeros", strings.Repeat("\x00", 16<<20)))
	mislabelled := compressed(t, types.OCILayer, mock.File("other", "x"))
	mislabelled.diffID = bomb.diffID
	for _, bad := range []struct {
		layer v1.Layer
		cause string
	}{
		{mock.Layer(t, mock.File(climbing, "theirs")), "climbs out"},
		{mock.Layer(t, mock.HardLink("stolen", climbing)), "climbs out"},
		{mock.Layer(t, mock.Symlink("way", s.Dir), mock.HardLink("stolen", "way/victim")), "not in the image"},
		{mock.Layer(t, mock.File("dir/.wh...", "")), "names no file"},
		{static.NewLayer(mock.Tar(t, mock.File("cut", strings.Repeat("x", 4096)))[:2000], types.OCIUncompressedLayer), "unexpected EOF"},
		{mislabelled, "does not match its digest"},
		{bomb, "no room"},
	} {
		reference := registry.Push(t, "bad:1", mock.Image(t, v1.Config{}, mock.Layer(t, mock.File("good", "x")), bad.layer))
		s.Run("images", "pull", reference).WantCode(1).WantStderr(reference, bad.cause)
		wantStoredLayers(t, d, s, 0)
	}
	wantEqual(t, "the user's file", s.Read("victim"), "mine")
	free.Must("images", "pull", registry.Address+"/bad:1")
}

func TestImageIsCachedSharedRefreshedAndCollected(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	registry, shell := mock.StartImageRegistry(t, ""), mock.ShellLayer(t)
	push := func(note string) string {
		return registry.Push(t, "app:latest", mock.Image(t, v1.Config{}, shell, mock.Layer(t, mock.File("note", note))))
	}
	reference := push("first")
	runInImage(s, reference, "cat /note", "--keep").WantCode(0).WantStdout("first")
	var tasks []api.Task
	s.JSON(&tasks, "tasks")
	push("second")
	runInImage(s, reference, "cat /note").WantStdout("first").WantNo("pulling")
	s.Must("images", "pull", reference).WantStderr("of 1 layer")
	wantStoredLayers(t, d, s, 3)

	registry.Stop()
	d.Restart()
	runInImage(s, reference, "cat /note").WantStdout("second")
	wantEqual(t, "fetch workers", len(d.Find("fetch-worker")), 0)

	s.Must("images", "rm", reference).WantStdout("no images")
	s.Must("gc", "--discards", "--yes")
	wantStoredLayers(t, d, s, 2)
	s.Must("rm", tasks[0].ID)
	s.Must("gc")
	s.Must("restore", tasks[0].ID)
	s.Must("exec", tasks[0].ID, "--", "cat", "/note").WantStdout("first")
	s.Must("rm", tasks[0].ID)
	s.Must("gc", "--discards", "--yes")
	wantStoredLayers(t, d, s, 0)
}
