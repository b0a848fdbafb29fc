package integration

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func TestImageNeedsTheCallersLogin(t *testing.T) {
	const password = "dummy-password"
	d, s := memberProject(t, harness.Options{})
	registry := mock.StartImageRegistry(t, password)
	pull := []string{"images", "pull", registry.Push(t, "private:1", noteImage(t, "x"))}
	s.Run(pull...).WantCode(1).WantStderr("docker login " + registry.Address)
	s.Write("../.docker/config.json", registry.Login("dummy-wrong"))
	s.Run(pull...).WantCode(1).WantStderr("login is missing or wrong").WantNo("dummy-wrong")

	s.Write("podman.json", registry.Login(password))
	s.With("REGISTRY_AUTH_FILE=" + s.Path("podman.json")).Must(pull...)
	s.Write("helped/config.json", `{"credsStore": "test"}`)
	s.Write("helped/docker-credential-test", fmt.Sprintf("#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", mock.RegistryUser, password))
	s.Outside("chmod +x helped/docker-credential-test")
	helped := s.With("DOCKER_CONFIG=" + s.Path("helped"))
	helped.Run(pull...).WantCode(1).WantStderr("docker-credential-test", "PATH")
	helped.With("PATH=" + s.Path("helped")).Must(pull...)
	s.Write("../.docker/config.json", registry.Login(password))
	s.Must(pull...)

	// Another user gets neither the cached image nor a login that it cannot read.
	s.Outside("chmod 600 podman.json")
	other := d.As(harness.Other)
	other.Must("images").WantStdout("no images")
	other.With("REGISTRY_AUTH_FILE=" + s.Path("podman.json")).Run(pull...).WantCode(1).WantStderr("permission denied")
	wantEqual(t, "the password is stored", storedAnywhere(d.StateDir, password), false)
}

func TestImageFromARegistryIsTheOneAskedFor(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	registry := mock.StartImageRegistry(t, "")
	refused := func(reference string, causes ...string) {
		t.Helper()
		s.Run("images", "pull", reference).WantCode(1).WantStderr(causes...)
	}
	tamper := func(digest v1.Hash, from, to string) {
		content, err := os.ReadFile(registry.BlobPath(digest))
		harness.Check(t, err)
		harness.Check(t, os.WriteFile(registry.BlobPath(digest), bytes.Replace(content, []byte(from), []byte(to), 1), 0o644))
	}
	forPlatform := func(image v1.Image, architecture string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
	}
	layer := mock.Layer(t, mock.File("note", "genuine"))
	ours, theirs := mock.Image(t, v1.Config{}, layer), forPlatform(noteImage(t, "theirs"), "mips")
	refused(registry.Push(t, "app:mips", mutate.AppendManifests(empty.Index, theirs)), "made for linux/mips")
	refused(registry.Address+"/app:absent", "not found")
	foreign, err := mutate.Append(noteImage(t, "x"), mutate.Addendum{Layer: layer, URLs: []string{"http://" + registry.Address + "/elsewhere"}})
	harness.Check(t, err)
	refused(registry.Push(t, "app:foreign", foreign), "layer 2 is foreign")

	tag := registry.Push(t, "app:both", mutate.AppendManifests(empty.Index, theirs, forPlatform(ours, runtime.GOARCH)))
	pinned := tag + "@" + digestOf(t, ours).String()
	tamper(digestOf(t, layer), "genuine", "changed")
	refused(tag, digestOf(t, layer).Hex)
	wantStoredLayers(t, d, s, 0)
	tamper(digestOf(t, layer), "changed", "genuine")
	s.Must("images", "pull", tag).WantStdout(digestOf(t, ours).String())
	s.Must("images", "pull", pinned)
	tamper(digestOf(t, ours), `"size":`, `"size": `)
	refused(pinned, "does not match its digest")
}

func TestImageComesThroughTheCallersProxyAndAuthority(t *testing.T) {
	world := internet(t)
	_, s := memberProject(t, harness.Options{})
	registry, host := mock.StartImageRegistry(t, ""), world.PrivateHost(t, "images")
	registry.Push(t, "app:1", noteImage(t, "x"))
	host.Handle(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Address}))
	// For a private address, the library would fall back to plain HTTP.
	pull := []string{"images", "pull", host.Address + "/app:1"}
	s.Run(pull...).WantCode(1).WantStderr("SSL_CERT_FILE")
	wantEqual(t, "requests", len(host.Received()), 0)

	var tunnels atomic.Int32
	proxy := mock.Listen(t, "tcp4", "127.0.0.1:0")
	mock.Serve(proxy, func(net.Conn) { tunnels.Add(1) })
	s = s.With("SSL_CERT_FILE="+world.Authority.File, "HTTPS_PROXY=http://"+proxy.Addr().String())
	s.With("NO_PROXY=" + host.Address).Must(pull...)
	wantEqual(t, "tunnels", tunnels.Load(), 0)
	refusing := s.Start(pull...)
	harness.Await(t, "a connection to the proxy", func() bool { return tunnels.Load() > 0 || refusing.Done() })
	wantEqual(t, "the proxy was used", tunnels.Load() > 0, true)
}

func TestImageAtALinkLocalAddressNeedsConsent(t *testing.T) {
	const address = "169.254.77.77"
	world := internet(t)
	harness.Check(t, world.Assign(address+"/32"))
	var contacts atomic.Int32
	var listener net.Listener
	world.Do(t, func() { listener = mock.Listen(t, "tcp4", address+":0") })
	mock.Serve(listener, func(net.Conn) { contacts.Add(1) })
	pull := []string{"images", "pull", listener.Addr().String() + "/app:1"}

	_, s := memberProject(t, harness.Options{})
	s.Run(pull...).WantCode(3).WantStderr("allow_link_local")
	wantEqual(t, "connections", contacts.Load(), 0)
	s = harness.Start(t, harness.Options{HostConfig: "[network]\nallow_link_local = true\n"}).As(harness.Member)
	consented := s.Start(pull...)
	harness.Await(t, "a connection", func() bool { return contacts.Load() > 0 || consented.Done() })
	wantEqual(t, "it was reached with consent", contacts.Load() > 0, true)
}

func TestImageOnDisk(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	shell := mock.ShellLayer(t)
	withNote := func(note string) v1.Image {
		return mock.Image(t, v1.Config{}, shell, compressed(t, types.OCILayer, mock.File("note", note)))
	}
	dir, err := layout.Write(s.Path("my layout"), empty.Index)
	harness.Check(t, err)
	for _, tag := range []string{"one", "two"} {
		harness.Check(t, dir.AppendImage(withNote(tag), layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))
	}
	d.As(harness.Root).In(s.Dir).Outside("chmod -R a+rX 'my layout'")
	s.Run("images", "pull", "oci:my layout").WantCode(1).WantStderr("one, two")
	runInImage(s, "oci:"+s.Path("my layout")+":one", "cat /note").WantStdout("one")
	s.Outside("tar -cf layout.tar -C 'my layout' .; gzip -k1 layout.tar")
	runInImage(s, "oci-archive:"+s.Path("layout.tar")+":two", "cat /note").WantStdout("two")
	s.Outside("cp layout.tar ~/at-home.tar")
	s.Must("images", "pull", "oci-archive:~/at-home.tar:two")
	s.Must("images", "rm", "oci-archive:~/at-home.tar:two")
	s.Run("images", "pull", "./layout.tar.gz").WantCode(1).WantStderr("decompress it")

	saved := "docker-archive:" + s.Path("saved.tar")
	for _, note := range []string{"saved", "again"} {
		harness.Check(t, tarball.WriteToFile(s.Path("saved.tar"), name.MustParseReference("localhost/app:1"), withNote(note)))
		runInImage(s, saved, "cat /note").WantStdout(note)
	}
	runInImage(s, saved, "true").WantCode(0).WantNo("pulling")
	harness.Check(t, os.Chmod(s.Path("saved.tar"), 0o600))
	runInImage(s, saved, "true").WantCode(1).WantStderr("permission denied")
}

func TestImagePullsAreSharedAndLeaveNothingIfInterrupted(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	registry, slow := mock.StartImageRegistry(t, ""), mock.Layer(t, mock.File("slow", "x"))
	registry.Push(t, "app:1", mock.Image(t, v1.Config{}, mock.Layer(t, mock.File("quick", "x")), slow))
	var downloads atomic.Int32
	released, relay := make(chan struct{}), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Address})
	front := mock.Web(t, mock.Listen(t, "tcp4", "127.0.0.1:0"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, digestOf(t, slow).Hex) {
			downloads.Add(1)
			select {
			case <-released:
			case <-r.Context().Done():
				return
			}
		}
		relay.ServeHTTP(w, r)
	}))
	front.Start()
	start := func(download int32) *harness.Job {
		job := s.Start("images", "pull", front.Listener.Addr().String()+"/app:1")
		harness.Await(t, "the download", func() bool { return downloads.Load() == download })
		return job
	}

	interrupted := start(1)
	harness.Check(t, syscall.Kill(interrupted.Process.Pid, syscall.SIGINT))
	interrupted.Wait()
	harness.Await(t, "an empty store", func() bool {
		entries, _ := os.ReadDir(imageStore(d, s))
		return len(entries) == 0
	})

	crashed := start(2)
	d.Kill()
	crashed.Wait().WantCode(1)
	d.Restart()
	s.Must("gc")
	wantStoredLayers(t, d, s, 0)

	first, second := start(3), start(3)
	second.AwaitOutput("waiting for another pull")
	s.Must("gc").WantStderr("being pulled")
	close(released)
	first.Wait().WantCode(0)
	second.Wait().WantCode(0)
	wantEqual(t, "downloads", downloads.Load(), 3)
	wantStoredLayers(t, d, s, 2)
}
