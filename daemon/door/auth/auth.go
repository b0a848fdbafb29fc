// Package auth says who a bearer token stands for: the holder of a shared
// token, an entry of the principals file, or the subject of an OIDC issuer.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// The variables that turn principals on.
const (
	FileEnv     = "RUNEWARD_AUTHZ_FILE"
	IssuerEnv   = "RUNEWARD_OIDC_ISSUER"
	AudienceEnv = "RUNEWARD_OIDC_AUDIENCE"
	JWKSEnv     = "RUNEWARD_OIDC_JWKS_URL"
)

var errUnknownToken = errors.New("the token is not known")

// Any admits whom one of its members admits. Empty, it admits nobody.
type Any []control.Authenticator

// Authenticate asks each member in turn.
func (members Any) Authenticate(ctx context.Context, token string) (principal control.Principal, err error) {
	err = errUnknownToken
	for _, member := range members {
		if principal, err = member.Authenticate(ctx, token); err == nil {
			break
		}
	}
	return principal, err
}

// Principals returns the file and the issuer that the environment names, which may be neither.
func Principals() (Any, error) {
	var sources Any
	if path := os.Getenv(FileEnv); path != "" {
		file, err := LoadFile(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, file)
	}
	url, audience, keys := os.Getenv(IssuerEnv), os.Getenv(AudienceEnv), os.Getenv(JWKSEnv)
	if url+audience+keys == "" {
		return sources, nil
	}
	if url == "" || audience == "" {
		return nil, api.Errorf(api.KindRequest, "OIDC is set up in part").WithFix("set both %s and %s", IssuerEnv, AudienceEnv)
	}
	issuer, err := NewIssuer(url, audience, keys)
	return append(sources, issuer), err
}

// Shared admits the holders of one token, as an administrator of the tenant "default".
func Shared(token string) control.Authenticator {
	return tokens{{sha256.Sum256([]byte(token)), control.Principal{Name: "admin", Holder: "admin", Tenant: "default", Admin: true, Auditor: true, CanApprove: true}}}
}

type knownToken struct {
	digest    [sha256.Size]byte
	principal control.Principal
}

type tokens []knownToken

// Authenticate compares digests, and all of them, so that its time tells nothing of any token.
func (known tokens) Authenticate(_ context.Context, token string) (control.Principal, error) {
	digest, found := sha256.Sum256([]byte(token)), -1
	for i := range known {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], known[i].digest[:]), i, found)
	}
	if found < 0 || token == "" {
		return control.Principal{}, errUnknownToken
	}
	return known[found].principal, nil
}
