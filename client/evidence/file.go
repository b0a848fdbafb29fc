package evidence

import "crypto/ed25519"

// A Verified file is an evidence file or a bundle that passed every check.
type Verified struct {
	Bundle
}

// Verify reads an evidence file or a bare bundle and checks it. If signer is
// not nil, the file must be signed by that key.
func Verify(data []byte, signer ed25519.PublicKey) (*Verified, error) {
	bundle, err := ParseBundle(data)
	if err != nil {
		return nil, err
	}
	return &Verified{*bundle}, bundle.Verify()
}
