package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

const (
	archivedRego   = "package runeward\n\nverdict := \"deny\" if input.arg == \"id\"\n"
	archivedConfig = `{"engine":"rego","query":"data.runeward.verdict"}`
)

// A handmadeArchive is built from the format's definition, with none of the product's code.
type handmadeArchive struct{ v1.Manifest }

func (a handmadeArchive) RawManifest() ([]byte, error)        { return json.Marshal(a.Manifest) }
func (a handmadeArchive) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func makeArchive(t *testing.T, r *mock.ImageRegistry, key testKey, config, policy string) handmadeArchive {
	repository, err := name.NewRepository(r.Address + "/policy")
	harness.Check(t, err)
	store := func(content string, mediaType types.MediaType) v1.Descriptor {
		blob := static.NewLayer([]byte(content), mediaType)
		harness.Check(t, remote.WriteLayer(repository, blob))
		digest, err := blob.Digest()
		harness.Check(t, err)
		return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: int64(len(content))}
	}
	settings, layer := store(config, "application/vnd.runeward.policy.config.v1+json"), store(policy, "application/vnd.runeward.policy.layer.v1.rego")
	return handmadeArchive{v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: "application/vnd.runeward.policy.v1",
		Config: settings, Layers: []v1.Descriptor{layer},
		Annotations: map[string]string{
			"runeward.dev/signature":   key.signature(fmt.Sprintf("runeward.policy.bundle.v1\nconfig=%s\nlayer=%s", settings.Digest, layer.Digest)),
			"runeward.dev/signing-key": key.public(), "runeward.dev/key-id": key.id(),
		},
	}}
}

func TestArchivesGoUpAndComeBack(t *testing.T) {
	s, key := withNoDaemon(t), newTestKey("one")
	r := mock.StartImageRegistry(t, "")
	ref := r.Address + "/policy:1"
	s.Write("key", key.private())
	s.Write("policy.rego", archivedRego)
	var pushed api.Archive
	s.JSON(&pushed, "archive", "push", "oci://"+ref, "--policy", "policy.rego", "--engine", "rego", "--query", "data.runeward.verdict", "--key", "key")

	tag, err := name.NewTag(ref)
	harness.Check(t, err)
	stored, err := remote.Get(tag)
	harness.Check(t, err)
	want, err := makeArchive(t, r, key, archivedConfig, archivedRego).RawManifest()
	if harness.Check(t, err); !bytes.Equal(stored.Manifest, want) || stored.Digest.String() != pushed.Digest {
		t.Errorf("pushed %s as\n%s\nwant\n%s", pushed.Digest, stored.Manifest, want)
	}

	s.Must("archive", "pull", r.Address+"/policy@"+pushed.Digest, "--verify-key", key.public(), "--out", "back.rego").WantStdout(key.id()).WantNo("not checked")
	unchecked := s.Must("archive", "pull", ref, "--plain-http").WantStderr("the signer was not checked").WantNo(key.id())
	if s.Read("back.rego") != archivedRego || unchecked.Stdout != archivedRego {
		t.Errorf("came back as %q and %q", s.Read("back.rego"), unchecked.Stdout)
	}
	s.Run("archive", "pull", r.Address+"/policy:2").WantCode(1).WantStderr("not found")
	s.Run("archive", "push", ref, "--policy", "policy.rego", "--engine", "cel", "--key", "key").WantCode(1).WantStderr("nothing was pushed")
	s.Run("archive", "pull", "team/policy:1").WantCode(1).WantStderr("does not name an archive")
}

func TestArchivesUseTheRegistryLogin(t *testing.T) {
	s, key := withNoDaemon(t), newTestKey("one")
	r := mock.StartImageRegistry(t, "dummy-password")
	const rules = "[[cel]]\nexpr = 'tool == \"shell\"'\n"
	s.Write("key", key.private())
	s.Write("rules.toml", rules)
	push := []string{"archive", "push", r.Address + "/policy:cel", "--policy", "rules.toml", "--engine", "cel", "--key", "key"}
	s.Run(push...).WantCode(1).WantStderr("login")
	s.Write(s.Home+"/.docker/config.json", r.Login("dummy-password"))
	s.Must(push...)
	var pulled api.Archive
	if s.JSON(&pulled, "archive", "pull", r.Address+"/policy:cel", "--verify-key", key.public()); !pulled.Verified || pulled.Engine != "cel" || pulled.Policy != rules {
		t.Errorf("pulled %+v", pulled)
	}
}

func TestTamperedArchivesAreRefused(t *testing.T) {
	s, key := withNoDaemon(t), newTestKey("one")
	r := mock.StartImageRegistry(t, "")
	laxRego, laxConfig := strings.Replace(archivedRego, `"id"`, `"xx"`, 1), strings.Replace(archivedConfig, "verdict", "nothing", 1)
	pull := func(archive handmadeArchive) harness.Result {
		result := s.Run("archive", "pull", r.Push(t, "policy:1", archive), "--verify-key", key.public(), "--out", "out")
		if s.Exists("out") != (result.Code == 0) {
			t.Errorf("the output does not follow the outcome of %s", result)
		}
		s.Outside("rm -f out")
		return result
	}
	signed := makeArchive(t, r, key, archivedConfig, archivedRego)
	pull(signed).WantCode(0)

	forged := makeArchive(t, r, newTestKey("other"), laxConfig, laxRego)
	pull(forged).WantCode(1).WantStderr("did not sign it")
	for _, tamper := range []struct {
		edit func(*handmadeArchive)
		want string
	}{
		{func(a *handmadeArchive) { a.Layers = forged.Layers }, "did not sign it"},
		{func(a *handmadeArchive) { a.Config = forged.Config }, "did not sign it"},
		{func(a *handmadeArchive) {
			a.Annotations = map[string]string{"runeward.dev/signature": key.signature("else")}
		}, "did not sign it"},
		{func(a *handmadeArchive) { a.Annotations = nil }, "no signature"},
		{func(a *handmadeArchive) { a.Layers = []v1.Descriptor{a.Layers[0], forged.Layers[0]} }, "2 layers"},
		{func(a *handmadeArchive) { a.ArtifactType = "application/other" }, "not a Runeward policy"},
	} {
		edited := signed
		tamper.edit(&edited)
		pull(edited).WantCode(1).WantStderr(tamper.want)
	}
	pull(makeArchive(t, r, key, `{"engine":"cel"}`, archivedRego)).WantCode(1).WantStderr("its engine is cel")
	pull(makeArchive(t, r, key, archivedConfig, strings.Repeat("#", 1<<20+1))).WantCode(1).WantStderr("larger than")

	// The registry itself serves other bytes under a signed digest.
	harness.Check(t, os.WriteFile(r.BlobPath(signed.Layers[0].Digest), []byte(laxRego), 0o600))
	pull(signed).WantCode(1).WantStderr("its layer")
	harness.Check(t, os.WriteFile(r.BlobPath(signed.Config.Digest), []byte(laxConfig), 0o600))
	pull(signed).WantCode(1).WantStderr("its config")
}
