package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// CredentialsPath is where `auth login` keeps its token.
func CredentialsPath() (string, error) {
	named, dir := os.Getenv("RUNEWARD_CREDENTIALS_FILE"), configDir()
	if named == "" && dir == "" {
		return "", api.Errorf(api.KindEnvironment, "there is no place for a login").WithFix("set HOME or RUNEWARD_CREDENTIALS_FILE")
	}
	return cmp.Or(named, filepath.Join(dir, "credentials.json")), nil
}

// SavedCredential has no token if nobody is logged in.
func SavedCredential() (saved api.Credential, err error) {
	path, err := CredentialsPath()
	if err != nil {
		return saved, err
	}
	content, err := ReadPolicyFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err != nil || json.Unmarshal(content, &saved) != nil || saved.Token == "" {
		return api.Credential{}, api.Errorf(api.KindEnvironment, "%s holds no login that can be read", path).WithFix("`runeward auth login` replaces it")
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
		return api.Credential{}, api.Errorf(api.KindEnvironment, "%s is open to its group or to others", path).WithFix("chmod 600 %s", path)
	}
	return saved, nil
}

// SavedToken is empty if nobody is logged in, and an error if the login has expired.
func SavedToken(now time.Time) (string, error) {
	saved, err := SavedCredential()
	if saved.Expired(now) {
		return "", api.Errorf(api.KindPermission, "the saved login has expired").WithFix("runeward auth login")
	}
	return saved.Token, err
}

// SaveCredential replaces the login whole, with a file that only its owner can read.
func SaveCredential(credential api.Credential) error {
	path, err := CredentialsPath()
	if err != nil {
		return err
	}
	if err := writePrivately(path, credential); err != nil {
		return api.Errorf(api.KindEnvironment, "cannot save the login: %v", err).WithFix("set RUNEWARD_CREDENTIALS_FILE to a path that you can write")
	}
	return nil
}

func writePrivately(path string, content any) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New(path + " is not a regular file")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".login")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(content), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// Login has [api.ToolsProgram] run an issuer's device flow. tell gets what the user must do.
func Login(ctx context.Context, request api.LoginRequest, tell func(string)) (credential api.Credential, err error) {
	err = withTools(ctx, func(link *wire.Conn) error {
		exchange, err := link.Open(api.OfflineLogin, request)
		if err != nil {
			return err
		}
		defer exchange.Close()
		_, err = exchange.Await(&credential, func(event *wire.Message) error { return deliver(event, tell) })
		return err
	})
	return credential, cmp.Or(context.Cause(ctx), err)
}
