package evidence

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
)

// document is an evidence file.
type document struct {
	Cover
	Chronicle Bundle `json:"chronicle"`
	Seal      string `json:"seal,omitempty"` // a signature
}

// A Verified file is an evidence file or a bundle that passed every check. Only
// if it has a Seal is it known to be complete, and its Cover to be the signer's.
type Verified struct {
	Bundle
	Cover *Cover // nil for a bare bundle
}

// Verify reads an evidence file or a bare bundle and checks it. If signer is
// not nil, the file must be signed by that key. A fault that lies in the events
// is an [EventError].
func Verify(data []byte, signer ed25519.PublicKey) (*Verified, error) {
	parts, err := split(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, err
	}
	var file document
	var odd oddities
	if parts.isEvidence {
		odd, err = decodeStrictly(parts.envelope, &file)
	} else {
		odd, err = decodeStrictly(parts.envelope, &file.Chronicle)
	}
	// Without a seal nothing outside the events is signed, so another writer may add to it.
	if err == nil && file.Chronicle.Seal != nil {
		err = odd.unknown
	}
	if err != nil {
		return nil, cmp.Or(parts.malformed(), err)
	}
	key, err := file.Chronicle.check(parts.events, signer)
	if err != nil {
		return nil, err
	}
	verified := &Verified{Bundle: file.Chronicle}
	if parts.isEvidence {
		if err := file.checkCover(key); err != nil {
			return nil, err
		}
		verified.Cover = &file.Cover
	}
	return verified, nil
}

// check fills in the events, and returns the key that signed them.
func (b *Bundle) check(encoded [][]byte, signer ed25519.PublicKey) (ed25519.PublicKey, error) {
	key, err := ParseKey(b.PublicKey)
	switch {
	case err != nil:
		return nil, fmt.Errorf("public_key is %w", err)
	case b.KeyID != KeyID(key):
		return nil, fmt.Errorf("key_id is %.64q, but the public key's id is %s", b.KeyID, KeyID(key))
	case signer != nil && !signer.Equal(key):
		return nil, fmt.Errorf("it carries key %s, not the expected key %s", b.KeyID, KeyID(signer))
	}
	chain, err := NewChain(key, b.Scope)
	if err != nil {
		return nil, err
	}
	if b.Events, err = chain.Extend(encoded); err != nil {
		return nil, err
	}
	return key, b.checkSeal(key)
}

func (d *document) checkCover(key ed25519.PublicKey) error {
	if d.Format != Format {
		return fmt.Errorf("its format is %.64q, not %s", d.Format, Format)
	}
	for _, policy := range d.Policies() {
		if policy.SHA256 != policy.Digest() {
			return fmt.Errorf("the text of policy %.64q does not match its sha256", policy.Name)
		}
	}
	switch sealed := d.Chronicle.Seal; {
	case sealed == nil && d.Seal == "":
	case d.Seal == "":
		return d.Chronicle.blame(0, "it is from a sealed export, and the policy's seal was removed")
	case sealed == nil || !signedBy(key, d.message(sealed), d.Seal):
		return errors.New("the policy, time or version is not what was sealed with these events")
	}
	return nil
}
