package truststore

import (
	"bytes"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

const (
	// localAnchor is where update-ca-certificates finds the authority whenever it rebuilds the bundle.
	localAnchor = "/usr/local/share/ca-certificates/runeward.crt"
	// label precedes the authority, so that one which an earlier daemon left in a bundle can be found.
	label = "# Runeward's authority for this task\n"
)

// ExtendImage adds an authority to the stores of a view's image. One that has no roots is given the host's.
func (h *Host) ExtendImage(view *mount.View, plan hostview.Plan, authority *x509.Certificate) {
	host, image := h.current(), view.Image
	text := append([]byte(label), pemOf(authority)...)
	image.Rewrites = map[string][]byte{}
	var bundle []byte
	for path := range strings.FieldsSeq(bundleFiles) {
		old := image.Read(path)
		if len(old) == 0 {
			continue
		}
		extended := slices.Concat(withoutLabelled(old), text)
		if !bytes.Equal(old, extended) {
			image.Rewrites[path] = extended
		}
		if bundle == nil {
			bundle = extended
		}
	}
	if bundle == nil {
		bundle = slices.Concat(host.bundles[0].roots, text)
		image.Rewrites[usualBundle] = bundle
	}
	alone := mount.File{Paths: []string{authorityPath, localAnchor}, Content: [][]byte{text}}
	for dir := range strings.FieldsSeq(anchorDirs) {
		if image.HasDir(dir) {
			alone.Paths = append(alone.Paths, dir+"/runeward.pem")
		}
	}
	view.Files = append(view.Files, alone, mount.File{Paths: []string{bundlePath}, Content: [][]byte{bundle}},
		mount.File{Paths: []string{keystorePath}, Replaces: privateKeystores(plan), Content: host.keystore.with(authority)})
	view.Scratch = append(view.Scratch, nssDatabase(plan.OwnHome, authority))
}

// withoutLabelled returns a bundle's other roots, ending in a newline.
func withoutLabelled(bundle []byte) (roots []byte) {
	for len(bundle) > 0 {
		before, rest, _ := bytes.Cut(bundle, []byte(label))
		roots = append(roots, before...)
		_, bundle, _ = bytes.Cut(rest, []byte("-----END CERTIFICATE-----\n"))
	}
	if len(roots) > 0 && !bytes.HasSuffix(roots, []byte("\n")) {
		roots = append(roots, '\n')
	}
	return roots
}
