package integration

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

const (
	requireSigned = "RUNEWARD_REQUIRE_SIGNED_PROFILES="
	verifyKey     = "RUNEWARD_PROFILE_VERIFY_KEY="
)

// A testKey writes keys and signatures from the formats' definitions, with none of the product's code.
type testKey struct{ ed25519.PrivateKey }

func newTestKey(seed string) testKey {
	sum := sha256.Sum256([]byte(seed))
	return testKey{ed25519.NewKeyFromSeed(sum[:])}
}

func (k testKey) private() string { return base64.StdEncoding.EncodeToString(k.PrivateKey) }
func (k testKey) public() string  { return base64.StdEncoding.EncodeToString(k.PrivateKey[32:]) }
func (k testKey) id() string      { return fmt.Sprintf("%x", sha256.Sum256(k.PrivateKey[32:]))[:16] }

func (k testKey) signature(text string) string {
	return base64.StdEncoding.EncodeToString(ed25519.Sign(k.PrivateKey, []byte(text)))
}

func (k testKey) signFile(s *harness.Session, path string) {
	s.Write(path+".sig", fmt.Sprintf(`{"format":"runeward.profile.sig.v1","sig":%q}`, k.signature(s.Read(path))))
}

func TestKeygenReplacesNoKey(t *testing.T) {
	s := withNoDaemon(t)
	s.Must("archive", "keygen").WantStdout("private key: ", "public key: ")
	made := s.Must("archive", "keygen", "--out", "keys", "--json")
	key := s.Read("keys/bundle.key")
	made.WantNo(strings.TrimSpace(key))
	s.Outside("stat -c %a keys/bundle.key").WantStdout("600")
	s.Run("archive", "keygen", "--out", "keys").WantCode(1).WantStderr("bundle.key already exists")
	s.Write("half/bundle.pub", "old")
	s.Run("archive", "keygen", "--out", "half").WantCode(1).WantStderr("bundle.pub already exists")
	s.Write("a.toml", "")
	s.Run("charter", "sign", "a.toml", "--key", "keys/bundle.key", "--out", "keys/bundle.key").WantCode(1).WantStderr("would replace")
	if s.Read("keys/bundle.key") != key || s.Exists("half/bundle.key") || s.Read("half/bundle.pub") != "old" {
		t.Error("a refused verb changed a key")
	}
	s.Must("charter", "sign", "a.toml", "--key", "keys/bundle.key")
	s.Must("charter", "verify", "a.toml", "--verify-key", "keys/bundle.pub")
}

func TestCharterSignAndVerify(t *testing.T) {
	s, key, other := withNoDaemon(t), newTestKey("one"), newTestKey("other")
	const text = "policy_default = 'deny'\n"
	s.Write("a.toml", text)
	s.Write("key", "\ufeff"+key.private()+"\r\n")
	s.Must("charter", "sign", "a.toml", "--key", "key", "--out", "-").WantStdout("runeward.profile.sig.v1", key.id(), key.signature(text))
	s.Run("charter", "verify", "a.toml", "--verify-key", key.public()).WantCode(1).WantStderr("cannot read a.toml.sig")
	s.Must("charter", "sign", "a.toml", "--key", "key", "--out", "apart")
	s.Must("charter", "verify", "a.toml", "--verify-key", key.public(), "--sig", "apart").WantStdout(key.id())
	s.Run("charter", "verify", "a.toml", "--verify-key", other.public(), "--sig", "apart").WantCode(1).WantStderr("names the key", key.id())
	s.Run("charter", "verify", "a.toml", "--verify-key", "key").WantCode(1).WantStderr("is a private key").WantNo(key.private())
	s.Run("charter", "sign", "a.toml", "--key", key.private()).WantCode(1).WantNo(key.private())

	key.signFile(s, "a.toml")
	s.Must("charter", "verify", "a.toml", "--verify-key", key.public())
	s.Write("a.toml", strings.ReplaceAll(text, "\n", "\r\n"))
	s.Run("charter", "verify", "a.toml", "--verify-key", key.public()).WantCode(1).WantStderr("CRLF")
	s.Write("a.toml", "policy_default = 'allow'\n")
	s.Run("charter", "verify", "a.toml", "--verify-key", key.public(), "--json").WantCode(1).WantStdout(`"verified": false`)
}

func TestCallerRequiresSignedCharters(t *testing.T) {
	t.Parallel()
	key := newTestKey("one")
	lax := harness.Start(t, harness.Options{}).As(harness.Member).In("project")
	lax.Must("init")
	lax.Write("signer.pub", key.public())
	s := lax.With(requireSigned+"Yes", verifyKey+"signer.pub")
	loads := [][]string{{"print", "quickstart"}, {"policy", "test", "quickstart", "--case", "tool=shell,arg=ls,expect=allow"}, {"quickstart-too", "--", "true"}}
	lax.Must("init", "--name", "quickstart-too")
	for _, args := range loads {
		s.Run(args...).WantCode(3).WantStderr("must be signed")
		s.With(requireSigned + "ture").Run(args...).WantCode(1).WantStderr("neither on nor off")
		s.With(verifyKey).Run(args...).WantCode(1).WantStderr("is not set")
		s.With(verifyKey + "absent.pub").Run(args...).WantCode(1).WantStderr("nor a readable file")
	}
	s.Run("validate").WantCode(1).WantStdout("must be signed", "2 errors")
	s.Must("list").WantStdout("must be signed")
	key.signFile(s, ".runeward/quickstart.toml")
	key.signFile(s, ".runeward/quickstart-too.toml")
	for _, args := range loads {
		s.Must(args...)
	}

	// A folder's Charter counts, in a task that was made before anyone asked.
	s.Write(".runeward/task.toml", "")
	lax.Inside("echo new >file")
	s.Run("exec", "--", "true").WantCode(3).WantStderr("task.toml does not verify")
	s.Run("commit").WantCode(3)
	key.signFile(s, ".runeward/task.toml")
	s.Must("exec", "--", "true")
	s.Must("commit")
}

func TestDaemonRequiresSignedCharters(t *testing.T) {
	t.Parallel()
	key, own := newTestKey("administrator"), newTestKey("user")
	rootsOnly := filepath.Join(t.TempDir(), "signer.pub")
	harness.Check(t, os.WriteFile(rootsOnly, []byte(key.public()), 0o600))
	d := harness.Start(t, harness.Options{Env: []string{requireSigned + "1", verifyKey + rootsOnly}})
	s := d.As(harness.Member).In("project")
	s.Write(".runeward/a.toml", "")
	own.signFile(s, ".runeward/a.toml")
	for _, caller := range []*harness.Session{s, s.With(requireSigned + "off"), s.With(requireSigned+"on", verifyKey+own.public())} {
		caller.Run("enter", "a", "--", "true").WantCode(3).WantStderr("is not what key " + key.id() + " signed")
	}
	s.Run("doctor", "a").WantCode(1).WantStdout("must be signed")
	key.signFile(s, ".runeward/a.toml")
	s.Must("enter", "a", "--", "true")
	s.Write(".runeward/task.toml", "")
	s.Run("exec", "--", "true").WantCode(3).WantStderr("task.toml does not verify")

	root := d.As(harness.Root).With(requireSigned + "ture")
	root.Spawn(root.Command("runewardd", "--state-dir", root.Path("state"), "--socket", root.Path("socket"))).Wait().
		WantCode(1).WantStderr("neither on nor off")
}
