package evidence

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// Format names an evidence file's.
const Format = "runeward-evidence/v1"

// Scopes of a bundle. An empty scope means ScopeAll.
const (
	ScopeAll           = "all"
	ScopeSessionPrefix = "session:" // followed by the session's id
)

// Bundle is a run of events with the key that signed them.
type Bundle struct {
	KeyID     string  `json:"key_id"`
	PublicKey string  `json:"public_key"` // standard base64
	Scope     string  `json:"scope,omitempty"`
	Events    []Event `json:"events"`
	Seal      *Seal   `json:"seal,omitempty"`
}

// Cover is what an evidence file says beside its bundle.
type Cover struct {
	Format      string `json:"format"`
	GeneratedAt string `json:"generated_at"`
	Version     string `json:"runeward_version"`
	Policy      Policy `json:"policy"`
	// Others are the other Charters, and the other versions of this one, that events ran under.
	Others []Policy `json:"other_policies,omitempty"`
}

// Roles of a policy.
const (
	RoleOwn      = "charter" // the task was made from it
	RoleFolder   = "folder"
	RoleCeiling  = "ceiling"
	RoleProgram  = "program"  // a Rego file or an archive that a Charter names
	RoleDefaults = "defaults" // for a task that has no Charter, and whose folder has none
)

// Policy is a Charter as it was when events ran under it.
type Policy struct {
	Name     string        `json:"name"`
	Role     string        `json:"role,omitempty"`
	Source   string        `json:"source,omitempty"`
	Image    string        `json:"image,omitempty"`
	Resolved string        `json:"resolved"`
	SHA256   string        `json:"sha256"`
	Findings []api.Finding `json:"findings,omitempty"`
}

// Digest computes what the policy's SHA256 must be.
func (p *Policy) Digest() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(p.Resolved))) }

// ParseKey reads a public key in base64.
func ParseKey(text string) (ed25519.PublicKey, error) {
	key, err := base64.StdEncoding.Strict().DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("not an ed25519 public key in base64")
	}
	return key, nil
}

// Describe writes a public key as [ParseKey] reads it, beside its id.
func Describe(key ed25519.PublicKey) api.PublicKey {
	return api.PublicKey{Key: base64.StdEncoding.EncodeToString(key), ID: KeyID(key)}
}

func sign(key ed25519.PrivateKey, message string) string {
	return base64.StdEncoding.EncodeToString(ed25519.Sign(key, []byte(message)))
}

func signedBy(key ed25519.PublicKey, message, signature string) bool {
	decoded, err := base64.StdEncoding.DecodeString(signature)
	return err == nil && base64.StdEncoding.EncodeToString(decoded) == signature && ed25519.Verify(key, []byte(message), decoded)
}
