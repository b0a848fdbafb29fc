package offline

import (
	"crypto/ed25519"
	"encoding/base64"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/signature"
)

func keygen(struct{}) (api.KeyPair, error) {
	public, private, err := ed25519.GenerateKey(nil)
	return api.KeyPair{
		Private: base64.StdEncoding.EncodeToString(private), Public: base64.StdEncoding.EncodeToString(public), KeyID: evidence.KeyID(public),
	}, err
}

func sign(request api.SignRequest) (api.Signed, error) {
	key, err := signature.ParsePrivateKey(request.Key)
	if err != nil {
		return api.Signed{}, err
	}
	text, err := signature.Sign(request.Charter.Content, key)
	return api.Signed{Path: request.Charter.Path, Verified: true, KeyID: evidence.KeyID(signature.Public(key)), Signature: string(text)}, err
}

func verify(request api.VerifyRequest) (api.Signed, error) {
	if err := signature.Verify(request.Charter.Content, request.Signature, request.Key); err != nil {
		return api.Signed{}, api.Errorf(api.KindRequest, "%s does not verify: %v", request.Charter.Path, err).
			WithFix("do not rely on it; check the key, or have it signed again")
	}
	return api.Signed{Path: request.Charter.Path, Verified: true, KeyID: evidence.KeyID(request.Key)}, nil
}
