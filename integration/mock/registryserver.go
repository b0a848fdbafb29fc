package mock

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// RegistryUser is the one account of an [ImageRegistry] that has a password.
const RegistryUser = "reader"

// ImageRegistry is Debian's docker-registry, on loopback and in plain HTTP.
type ImageRegistry struct {
	Address string // with the port
	Stop    func()

	dir, password string
}

// StartImageRegistry runs one until the test ends. With a password, it serves [RegistryUser] alone.
func StartImageRegistry(t testing.TB, password string) *ImageRegistry {
	t.Helper()
	r := &ImageRegistry{dir: t.TempDir(), password: password}
	config := fmt.Sprintf("version: 0.1\nlog: {accesslog: {disabled: true}}\nhttp: {addr: '127.0.0.1:0'}\n"+
		"validation: {disabled: true}\nstorage: {filesystem: {rootdirectory: %q}}\n", r.dir)
	if password != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		check(t, err)
		accounts := filepath.Join(r.dir, "htpasswd")
		check(t, os.WriteFile(accounts, fmt.Appendf(nil, "%s:%s\n", RegistryUser, hash), 0o600))
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", accounts)
	}
	check(t, os.WriteFile(filepath.Join(r.dir, "config.yml"), []byte(config), 0o600))

	server := exec.Command("docker-registry", "serve", filepath.Join(r.dir, "config.yml"))
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())
	r.Stop = func() { _, _ = server.Process.Kill(), server.Wait() }
	t.Cleanup(r.Stop)
	listening, said := regexp.MustCompile(`listening on ([\d.:]+)`), ""
	for lines := bufio.NewScanner(log); lines.Scan(); said += lines.Text() + "\n" {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			r.Address = match[1]
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return r
		}
	}
	t.Fatalf("docker-registry did not start:\n%s", said)
	return nil
}

// Push stores an image or an index as REPOSITORY:TAG, and returns its full reference.
func (r *ImageRegistry) Push(t testing.TB, tag string, image remote.Taggable) string {
	t.Helper()
	ref, err := name.NewTag(r.Address + "/" + tag)
	check(t, err)
	check(t, remote.Push(ref, image, remote.WithAuth(&authn.Basic{Username: RegistryUser, Password: r.password})))
	return ref.String()
}

// Login returns a config.json as `docker login` writes it.
func (r *ImageRegistry) Login(password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Address, base64.StdEncoding.EncodeToString([]byte(RegistryUser+":"+password)))
}

// BlobPath is the file that the registry serves for a digest, unchecked.
func (r *ImageRegistry) BlobPath(digest v1.Hash) string {
	return filepath.Join(r.dir, "docker/registry/v2/blobs", digest.Algorithm, digest.Hex[:2], digest.Hex, "data")
}
