// Package signer reads the public keys that Charters and archives are checked against.
package signer

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/runeward/runeward/client/api"
)

// The variables by which a process asks that every Charter be signed.
const (
	RequireEnv = "RUNEWARD_REQUIRE_SIGNED_PROFILES"
	KeyEnv     = "RUNEWARD_PROFILE_VERIFY_KEY"
)

const usePublicKey = "use the public key that `runeward archive keygen` made, bundle.pub"

// Decode reads base64 as an editor may have saved it. It returns nil for other text.
func Decode(text string) []byte {
	data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return nil
	}
	return data
}

// Parse reads a public key from base64. Its errors never repeat the text, which may be a private key.
func Parse(text string) (ed25519.PublicKey, error) {
	switch key := Decode(text); len(key) {
	case ed25519.PublicKeySize:
		return key, nil
	case ed25519.PrivateKeySize:
		return nil, api.Errorf(api.KindRequest, "the verify key is a private key").WithFix(usePublicKey)
	default:
		return nil, api.Errorf(api.KindRequest, "the verify key is not the base64 of %d bytes", ed25519.PublicKeySize).WithFix(usePublicKey)
	}
}

// Load takes a public key in base64, or the path of a file that holds one.
func Load(keyOrPath string) (ed25519.PublicKey, error) {
	if size := len(Decode(keyOrPath)); size == ed25519.PublicKeySize || size == ed25519.PrivateKeySize {
		return Parse(keyOrPath)
	}
	text, err := readFile(keyOrPath)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, api.Errorf(api.KindRequest, "the verify key is neither the base64 of %d bytes nor a readable file: %v", ed25519.PublicKeySize, failure.Err).
			WithFix(usePublicKey)
	}
	key, err := Parse(string(text))
	return key, about(keyOrPath, err)
}

func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, api.MaxSignatureSize))
}

// Required returns the key by which this process wants every Charter signed, or nil if it asks for none.
// A switch that is neither on nor off, or one with no usable key, is an error.
func Required() (ed25519.PublicKey, error) {
	switch setting := os.Getenv(RequireEnv); strings.ToLower(strings.TrimSpace(setting)) {
	case "", "0", "false", "no", "off":
		return nil, nil
	case "1", "true", "yes", "on":
	default:
		return nil, api.Errorf(api.KindRequest, "%s is %q, which is neither on nor off", RequireEnv, setting).
			WithFix("set it to 1, true, yes or on; or to 0, false, no or off")
	}
	if os.Getenv(KeyEnv) == "" {
		return nil, api.Errorf(api.KindRequest, "%s is on, but %s is not set", RequireEnv, KeyEnv).
			WithFix("set it to the signer's public key in base64, or to a file that holds it")
	}
	key, err := Load(os.Getenv(KeyEnv))
	return key, about(KeyEnv, err)
}

func about(source string, err error) error {
	if failure, ok := errors.AsType[*api.Error](err); ok {
		failure.Cause = fmt.Sprintf("%s: %s", source, failure.Cause)
	}
	return err
}
