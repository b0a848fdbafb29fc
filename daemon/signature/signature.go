// Package signature makes and checks the detached signatures of Charters.
package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/signer"
)

const format = "runeward.profile.sig.v1"

// detached is the content of a .sig file.
type detached struct {
	Format string `json:"format"`
	KeyID  string `json:"key_id,omitempty"`
	Sig    string `json:"sig"`
}

// ParsePrivateKey reads a private key from base64. Its errors never repeat the text.
func ParsePrivateKey(text []byte) (ed25519.PrivateKey, error) {
	const fix = "use the private key that `runeward archive keygen` made, bundle.key"
	switch key := ed25519.PrivateKey(signer.Decode(string(text))); {
	case len(key) == ed25519.PublicKeySize:
		return nil, api.Errorf(api.KindRequest, "the signing key has the size of a public key").WithFix(fix)
	case len(key) != ed25519.PrivateKeySize:
		return nil, api.Errorf(api.KindRequest, "the signing key is not the base64 of %d bytes", ed25519.PrivateKeySize).WithFix(fix)
	case !key.Equal(ed25519.NewKeyFromSeed(key.Seed())):
		// Nothing that it signed would verify.
		return nil, api.Errorf(api.KindRequest, "the signing key is damaged: its halves do not belong together").WithFix(fix)
	default:
		return key, nil
	}
}

// Public is the public half of key.
func Public(key ed25519.PrivateKey) ed25519.PublicKey {
	return ed25519.PublicKey(key[ed25519.SeedSize:])
}

// Sign returns the content of the .sig file for content.
func Sign(content []byte, key ed25519.PrivateKey) ([]byte, error) {
	text, err := json.MarshalIndent(detached{
		Format: format, KeyID: evidence.KeyID(Public(key)), Sig: base64.StdEncoding.EncodeToString(ed25519.Sign(key, content)),
	}, "", "  ")
	return append(text, '\n'), err
}

// Verify checks that sigFile, the content of a .sig file, is key's signature of content.
func Verify(content, sigFile []byte, key ed25519.PublicKey) error {
	if len(key) != ed25519.PublicKeySize {
		return errors.New("the verify key is not an ed25519 key")
	}
	var found detached
	if err := json.Unmarshal(bytes.TrimPrefix(sigFile, []byte("\ufeff")), &found); err != nil {
		return fmt.Errorf("its signature file is damaged: %w", err)
	}
	sig, wanted := signer.Decode(found.Sig), evidence.KeyID(key)
	switch {
	case found.Format != format:
		return fmt.Errorf("its signature has the format %.40q, not %s", found.Format, format)
	case found.KeyID != "" && found.KeyID != wanted:
		return fmt.Errorf("its signature names the key %.40q, not %s", found.KeyID, wanted)
	case ed25519.Verify(key, content, sig):
		return nil
	case ed25519.Verify(key, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), sig):
		return errors.New("its line ends have changed to CRLF since it was signed")
	default:
		return fmt.Errorf("it is not what key %s signed", wanted)
	}
}

// Admit refuses a Charter that key has not signed. With no key it admits every one.
func Admit(file api.CharterFile, key ed25519.PublicKey) error {
	if len(key) == 0 {
		return nil
	}
	err := fmt.Errorf("no readable %s file lies beside it", api.SignatureSuffix)
	if len(file.Signature) > 0 {
		err = Verify(file.Content, file.Signature, key)
	}
	if err != nil {
		return api.Errorf(api.KindPolicy, "Charters must be signed, and %s does not verify: %v", file.Path, err).
			WithFix("have the holder of key %s run `runeward charter sign` on it", evidence.KeyID(key))
	}
	return nil
}
