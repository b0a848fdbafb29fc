// Package truststore makes the programs in a sandbox trust one more authority.
//
// It reads the host's own stores, which are root's, and changes none; an image's it does not parse.
// What a caller has installed is named by path alone, for the view to replace.
package truststore

import (
	"crypto/x509"
	"encoding/pem"
	"strings"

	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// Where a sandbox finds the authority.
const (
	authorityPath = "/etc/runeward/ca/ca.pem"
	bundlePath    = "/etc/runeward/ca/bundle.pem" // after the host's roots
	keystorePath  = "/etc/runeward/ca/cacerts"    // the same, for Java
)

// variables reach the programs that bring roots of their own, and override
// settings that name another bundle. Many more programs read the first.
const variables = `SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO AWS_CA_BUNDLE
	NODE_EXTRA_CA_CERTS DENO_CERT GRPC_DEFAULT_SSL_ROOTS_FILE_PATH`

// Env returns the variables for a command in a view that has had [Host.Extend].
func Env() []string {
	env := strings.Fields(variables)
	for i := range env {
		env[i] += "=" + bundlePath
	}
	return env
}

func pemOf(authority *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw})
}

// Extend adds an authority to each store in a view.
func (h *Host) Extend(view *mount.View, plan hostview.Plan, authority *x509.Certificate) {
	stores := h.current()
	text := pemOf(authority)
	alone := mount.File{Paths: []string{authorityPath}, Content: [][]byte{text}}
	for _, dir := range stores.hashed {
		alone.Paths = append(alone.Paths, dir+"/"+hashedName(authority))
	}
	for _, dir := range stores.anchors {
		alone.Paths = append(alone.Paths, dir+"/runeward.pem")
	}
	view.Files = append(view.Files, alone, mount.File{
		Paths: stores.keystorePaths, Replaces: privateKeystores(plan), Content: stores.keystore.with(authority),
	})
	for _, bundle := range stores.bundles {
		view.Files = append(view.Files, mount.File{Paths: bundle.paths, Content: [][]byte{bundle.roots, text}})
	}
	view.Files = append(view.Files, browserFiles(authority, stores.hasLauncher)...)
	view.Scratch = append(view.Scratch, nssDatabase(plan.OwnHome, authority))
}
