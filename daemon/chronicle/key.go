package chronicle

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/internal/durable"
)

const privateKeyFile = "ledger.key"

// loadKey returns the key whose id is signer. With no signer any key will do, or a new one.
func loadKey(stateDir, signer string) (ed25519.PrivateKey, error) {
	key, err := readKey(stateDir, signer)
	if err != nil {
		return nil, err
	}
	return key, publish(filepath.Join(stateDir, api.PublicKeyFile), key.Public().(ed25519.PublicKey))
}

// readKey writes nothing if there is a signer.
func readKey(stateDir, signer string) (ed25519.PrivateKey, error) {
	path := filepath.Join(stateDir, privateKeyFile)
	unusable := func(why string) error {
		problem := api.Errorf(api.KindEnvironment, "the Chronicle's signing key %s %s", path, why)
		if signer == "" {
			return problem.WithFix("it has signed nothing yet: remove it, and a new one is made")
		}
		return problem.WithFix("restore the key with id %s from a backup, or use a new state directory", signer)
	}

	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if signer != "" {
			return nil, unusable("is missing")
		}
		if _, key, err = ed25519.GenerateKey(nil); err == nil {
			err = durable.WriteFile(path, key, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(key) != ed25519.PrivateKeySize || !bytes.Equal(key, ed25519.NewKeyFromSeed(key[:ed25519.SeedSize])) {
		return nil, unusable("is damaged")
	}
	public := ed25519.PublicKey(key[ed25519.SeedSize:])
	if signer != "" && evidence.KeyID(public) != signer {
		return nil, unusable("is not the one that signed the stored events")
	}
	return key, nil
}

// publish writes the public key unless it is there already.
func publish(path string, key ed25519.PublicKey) error {
	text := append(base64.StdEncoding.AppendEncode(nil, key), '\n')
	if existing, err := os.ReadFile(path); err == nil && bytes.Equal(existing, text) {
		return nil
	}
	return durable.WriteFile(path, text, 0o644)
}
