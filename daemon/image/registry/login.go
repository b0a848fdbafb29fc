package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/runeward/runeward/client/api"
)

const helperTimeout = time.Minute

// logins finds what Docker or Podman would. The library's own keychain cannot
// serve, since it reads this process's environment and not the caller's.
type logins struct {
	ctx context.Context
	env environment
}

type loginFile struct {
	Auths       map[string]authn.AuthConfig `json:"auths"`
	CredHelpers map[string]string           `json:"credHelpers"`
	CredsStore  string                      `json:"credsStore"`
}

func (l logins) files() []string {
	home := l.env.get("HOME")
	return []string{
		l.env.get("REGISTRY_AUTH_FILE"),
		filepath.Join(cmp.Or(l.env.get("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json"),
		filepath.Join(l.env.get("XDG_RUNTIME_DIR"), "containers/auth.json"),
		filepath.Join(cmp.Or(l.env.get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "containers/auth.json"),
	}
}

// Resolve implements [authn.Keychain]. The first file that has a login for the target counts.
func (l logins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	for _, path := range l.files() {
		if !filepath.IsAbs(path) {
			continue
		}
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
			continue
		} else if err != nil {
			return nil, api.Errorf(api.KindEnvironment, "read your registry logins: %v", err)
		}
		var file loginFile
		if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &file) != nil { // its error could quote a password
			return nil, api.Errorf(api.KindEnvironment, "%s is not a valid file of registry logins", path).WithFix("repair it, or remove it and log in again")
		}
		if login, err := l.find(file, target); err != nil || login != (authn.AuthConfig{}) {
			return authn.FromConfig(login), err
		}
	}
	return authn.Anonymous, nil
}

func (l logins) find(file loginFile, target authn.Resource) (authn.AuthConfig, error) {
	if helper := cmp.Or(nearest(file.CredHelpers, target), file.CredsStore); helper != "" {
		if login, err := l.ask(helper, target.RegistryStr()); err != nil || login != (authn.AuthConfig{}) {
			return login, err
		}
	}
	login := nearest(file.Auths, target)
	if login.Password == "" && login.IdentityToken == "" && login.RegistryToken == "" {
		return authn.AuthConfig{}, nil
	}
	return login, nil
}

// nearest returns the entry for the target's repository, or else a namespace above it, or else its registry.
func nearest[T any](entries map[string]T, target authn.Resource) (none T) {
	scoped := map[string]T{}
	for key, entry := range entries {
		_, address, isURL := strings.Cut(key, "://")
		host, namespace, _ := strings.Cut(cmp.Or(address, key), "/")
		if isURL {
			namespace = ""
		}
		if registry, err := name.NewRegistry(host, name.StrictValidation); err == nil {
			scoped[path.Join(registry.RegistryStr(), namespace)] = entry
		}
	}
	for scope := target.String(); scope != "." && scope != "/"; scope = path.Dir(scope) {
		if entry, ok := scoped[scope]; ok {
			return entry
		}
	}
	return none
}

// ask runs a credential helper. One that knows no login is no error.
func (l logins) ask(helper, server string) (authn.AuthConfig, error) {
	program := "docker-credential-" + helper
	found := l.lookPath(program)
	if found == "" {
		return authn.AuthConfig{}, api.Errorf(api.KindEnvironment, "your registry logins are kept by %q, which is not on your PATH", program).
			WithFix("install it, or take it out of credsStore and credHelpers in Docker's config.json")
	}
	if server == name.DefaultRegistry {
		server = authn.DefaultAuthKey
	}
	ctx, cancel := context.WithTimeout(l.ctx, helperTimeout)
	defer cancel()
	// A worker's umask is 0, and helpers write caches of tokens.
	command := exec.CommandContext(ctx, "/bin/sh", "-c", `umask 077 && exec "$0" get`, found)
	command.Env, command.Dir, command.Stdin, command.WaitDelay = l.env, "/", strings.NewReader(server), time.Second
	output, err := command.Output()
	var answer struct{ Username, Secret string }
	switch {
	case err != nil && bytes.Contains(output, []byte("credentials not found")):
		return authn.AuthConfig{}, nil
	case err != nil || json.Unmarshal(output, &answer) != nil:
		return authn.AuthConfig{}, api.Errorf(api.KindEnvironment, "%s gave no login for %s", program, server).
			WithFix("see why with `echo %s | %s get`", server, program)
	case answer.Username == "<token>":
		return authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}

func (l logins) lookPath(program string) string {
	for _, dir := range filepath.SplitList(l.env.get("PATH")) {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) && filepath.Base(found) == program {
			return found
		}
	}
	return ""
}
