package truststore

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/authority"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/internal/kerneltest"
	"github.com/runeward/runeward/internal/osthread"
)

func TestMain(m *testing.M) { kerneltest.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRoot(t testing.TB, name string) (root *x509.Certificate, text []byte) {
	t.Helper()
	issuer, err := authority.New(name)
	check(t, err)
	root, err = issuer.Certificate()
	check(t, err)
	return root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})
}

func save(t *testing.T, name string, parts ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, bytes.Join(parts, nil), 0o600))
	return path
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", program, err, output)
	}
	return string(output)
}

func TestHashedNameIsOpenSSLs(t *testing.T) {
	root, text := newRoot(t, "Two  Words")
	want := strings.TrimSpace(run(t, "openssl", "x509", "-noout", "-subject_hash", "-in", save(t, "ca.pem", text))) + ".0"
	if got := hashedName(root); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestToolchainKeytoolReadsTheKeystore(t *testing.T) {
	ours, _ := newRoot(t, "ours")
	_, bundled := newRoot(t, "bundled")
	_, imported := newRoot(t, "imported")
	for format, kept := range map[string]string{"JKS": "imported", "PKCS12": "bundled"} {
		path := filepath.Join(t.TempDir(), "cacerts")
		run(t, "keytool", "-importcert", "-noprompt", "-storetype", format, "-keystore", path, "-storepass", "changeit", "-file", save(t, "ca.pem", imported))
		existing, err := os.ReadFile(path)
		check(t, err)
		listing := run(t, "keytool", "-list", "-v", "-storepass", "changeit", "-keystore", save(t, "cacerts", newKeystore(existing, bundled).with(ours)...))
		for _, want := range []string{"2 entries", "task ours", "task " + kept} {
			if !strings.Contains(listing, want) {
				t.Errorf("from a keystore in %s, %q is missing in:\n%s", format, want, listing)
			}
		}
	}
}

func TestToolchainNSSReadsAndExtendsTheDatabase(t *testing.T) {
	ours, _ := newRoot(t, "ours")
	_, another := newRoot(t, "another")
	database := "sql:" + filepath.Dir(save(t, "cert9.db", nssDatabase("/home/user", ours).Files["cert9.db"]))
	run(t, "certutil", "-A", "-d", database, "-n", "Another", "-t", "C,,", "-i", save(t, "ca.pem", another))
	for _, name := range []string{"Runeward", "Another"} {
		run(t, "certutil", "-V", "-d", database, "-u", "L", "-n", name)
	}
}

// layouts are scripts that put the file $1 where a distribution has its roots. Each prints the paths that programs open.
var layouts = map[string]string{
	"Debian": `mkdir -p /etc/ssl/certs; cp $1 /etc/ssl/certs/ca-certificates.crt; echo /etc/ssl/certs/ca-certificates.crt`,
	"Alpine": `mkdir -p /etc/ssl/certs; cp $1 /etc/ssl/certs/ca-certificates.crt; ln -s certs/ca-certificates.crt /etc/ssl/cert.pem
		echo /etc/ssl/cert.pem`,
	"Fedora": `real=/etc/pki/ca-trust/extracted/pem; mkdir -p $real /etc/pki/tls/certs /etc/ssl; cp $1 $real/tls-ca-bundle.pem
		ln -s $real/tls-ca-bundle.pem /etc/pki/tls/certs/ca-bundle.crt; ln -s $real/tls-ca-bundle.pem /etc/pki/tls/cert.pem
		ln -s ../pki/tls/certs /etc/ssl/certs; echo /etc/pki/tls/cert.pem /etc/ssl/certs/ca-bundle.crt`,
	"Arch": `real=/etc/ca-certificates/extracted; mkdir -p $real /etc/ssl/certs; cp $1 $real/tls-ca-bundle.pem
		for link in /etc/ssl/cert.pem /etc/ssl/certs/ca-certificates.crt; do ln -s $real/tls-ca-bundle.pem $link; echo $link; done`,
	"SUSE": `real=/var/lib/ca-certificates; mkdir -p $real/pem /etc/ssl; cp $1 $real/ca-bundle.pem
		ln -s $real/ca-bundle.pem /etc/ssl/ca-bundle.pem; ln -s $real/pem /etc/ssl/certs; echo /etc/ssl/ca-bundle.pem`,
}

// emptyHost gives the test an /etc and a /var/lib with nothing in them.
func emptyHost(t *testing.T) {
	for _, dir := range []string{"/etc", "/var/lib"} {
		check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=0755"))
		t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	}
}

// inView runs look with a view as its root.
func inView(t testing.TB, host *Host, view mount.View, root *x509.Certificate, look func() error) {
	t.Helper()
	host.Extend(&view, hostview.Plan{Home: "/home/user", OwnHome: "/home/user"}, root)
	network, err := os.Open("/proc/self/ns/net")
	check(t, err)
	defer network.Close()
	tree, err := mount.Assemble(network, view)
	check(t, err)
	defer tree.Close()
	check(t, osthread.Once(func() error {
		if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Fchdir(int(tree.Fd())), unix.Chroot(".")); err != nil {
			return err
		}
		return look()
	}))
}

func wantContent(path string, parts ...[]byte) error {
	content, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(content, bytes.Join(parts, nil)) {
		err = errors.New(path + " holds:\n" + string(content))
	}
	return err
}

func TestEachDistributionsStoreGetsTheAuthority(t *testing.T) {
	root, ours := newRoot(t, "ours")
	_, theirs := newRoot(t, "theirs")
	var host Host
	for name, script := range layouts {
		t.Run(name, func(t *testing.T) {
			source := save(t, "roots.pem", bytes.TrimSpace(theirs))
			check(t, os.Chmod(source, 0o644))
			emptyHost(t)
			paths := strings.Fields(run(t, "sh", "-ec", "umask 22; "+script, "sh", source))
			inView(t, &host, mount.View{}, root, func() error {
				errs := []error{wantContent(authorityPath, ours), wantContent("/etc/ssl/certs/"+hashedName(root), ours)}
				for _, path := range append(paths, bundlePath) {
					errs = append(errs, wantContent(path, theirs, ours))
				}
				return errors.Join(errs...)
			})
			check(t, wantContent(paths[0], bytes.TrimSpace(theirs)))
		})
	}
}

func TestViewFollowsTheHostAndOpensNothingOfIt(t *testing.T) {
	root, ours := newRoot(t, "ours")
	_, theirs := newRoot(t, "theirs")
	emptyHost(t)
	var host Host
	inView(t, &host, mount.View{}, root, func() error { return wantContent(usualBundle, []byte(nil), ours) })

	run(t, "sh", "-ec", "umask 22; mkdir -p /etc/ssl/certs /etc/runeward; mkdir -m 700 /etc/chromium; touch /etc/runeward/host.toml")
	check(t, errors.Join(os.WriteFile(usualBundle, theirs, 0o644), os.Chmod(usualBundle, 0o644)))
	inView(t, &host, mount.View{Hidden: []string{"/etc/runeward"}}, root, func() error {
		if entries, _ := os.ReadDir("/etc/runeward"); len(entries) != 1 {
			t.Errorf("the hidden directory holds %v", entries)
		}
		if info, err := os.Stat("/etc/chromium"); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the closed directory is now %v: %v", info, err)
		}
		return wantContent(bundlePath, theirs, ours)
	})
}
