// Package tarball turns a task's workspace into a tar stream, and such a
// stream into a directory. It runs as the owner.
//
// Only directories, files and symbolic links travel, with their times and
// permission bits: no owner, set-id bit or extended attribute.
package tarball

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/export"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

const (
	maxSkipped = 40
	bufferSize = 64 << 10
)

// Handlers serves the calls of [export] on an owner's layer store.
func Handlers(layers *os.File) map[string]wire.Handler {
	store := tree.NewStore(layers)
	return map[string]wire.Handler{
		export.CallPack: onStream(func(daemon *wire.Conn, source export.Source, stream *os.File) (any, error) {
			return pack(daemon, store, source, stream)
		}),
		export.CallUnpack: onStream(func(_ *wire.Conn, request api.ExportRequest, stream *os.File) (any, error) {
			return nil, unpack(stream, request.Destination, fs.ModePerm&^fs.FileMode(request.Umask))
		}),
	}
}

func onStream[Request any](answer func(*wire.Conn, Request, *os.File) (any, error)) wire.Handler {
	return func(daemon *wire.Conn, message *wire.Message) (any, []*os.File, error) {
		defer message.Close()
		var request Request
		if err := message.Decode(&request); err != nil || len(message.Files) != 1 {
			return nil, nil, cmp.Or(err, errors.New("want one stream"))
		}
		result, err := answer(daemon, request, message.Files[0])
		return result, nil, err
	}
}

type packer struct {
	*tar.Writer
	summary api.Export
	entries int
}

func pack(daemon *wire.Conn, store *tree.Store, source export.Source, to io.Writer) (none api.Export, _ error) {
	base, err := freeze.OpenVeiled(store, source.Base, source.Veil)
	if err != nil {
		return none, err
	}
	defer base.Close()
	upper, err := store.Files(source.Upper)
	if err != nil {
		return none, err
	}
	defer upper.Close()
	top, err := tree.Merge(upper, base.Top, tree.MarksFrom(daemon))
	if err == nil {
		top, err = top.Find(source.Dir)
	}
	if err != nil {
		return none, err
	}
	buffered := bufio.NewWriterSize(to, bufferSize)
	p := &packer{Writer: tar.NewWriter(buffered)}
	if err := p.addAll(tree.Top, top); err != nil {
		return none, err
	}
	return p.summary, errors.Join(p.Close(), buffered.Flush())
}

func (p *packer) addAll(path string, dir *tree.Node) error {
	return dir.Each(func(name string, child *tree.Node) error {
		path := tree.Join(path, name)
		p.entries++
		if err := tree.CheckLimits(path, p.entries); err != nil {
			return err
		}
		err := p.add(path, child)
		if tree.Vanished(err) || errors.Is(err, io.EOF) {
			return api.Errorf(api.KindBusy, "nothing was exported: %q changed as it was read", path).WithFix("try again, or after `runeward stop`")
		}
		return err
	})
}

func (p *packer) add(path string, node *tree.Node) (err error) {
	header := &tar.Header{Name: path, Mode: int64(node.Stat.Mode & 0o777), ModTime: time.Unix(node.Stat.Mtim.Unix()), Format: tar.FormatPAX}
	switch {
	case node.IsSpecial():
		reason := "it is a socket, a pipe or a device"
		if node.IsMountPoint() {
			reason = "a Charter's [[file]] puts it there"
		}
		if len(p.summary.Skipped) < maxSkipped {
			p.summary.Skipped = append(p.summary.Skipped, api.Skipped{Path: path, Reason: reason})
		}
		return nil
	case node.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, path+"/"
		if err := p.WriteHeader(header); err != nil {
			return err
		}
		return p.addAll(path, node)
	case node.IsSymlink():
		p.summary.Files++
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = node.Readlink(); err != nil {
			return err
		}
		return p.WriteHeader(header)
	}
	file, err := node.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, node.Stat.Size
	if err := p.WriteHeader(header); err != nil {
		return err
	}
	p.summary.Files++
	p.summary.Bytes += header.Size
	_, err = io.CopyN(p, file, header.Size)
	return err
}
