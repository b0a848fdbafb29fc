// Package issuertest is an OIDC issuer on loopback, for tests.
package issuertest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// What the issuer's tokens and its device flow use.
const (
	Audience = "runeward"
	UserCode = "WXYZ-1234"
)

// Claims add to a token's usual ones. A nil value takes one away.
type Claims = map[string]any

// Issuer publishes one key at a time.
type Issuer struct {
	URL string
	// KeyFetches counts the requests for its keys.
	KeyFetches atomic.Int32
	// Granted is what the device flow ends with.
	Granted atomic.Pointer[Claims]

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// Start runs an issuer until the test ends.
func Start(t testing.TB) *Issuer {
	i, mux := &Issuer{t: t}, http.NewServeMux()
	i.Rotate()
	answer := func(pattern string, body func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body(r))
		})
	}
	answer("GET /.well-known/openid-configuration", func(*http.Request) any {
		return Claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys", "device_authorization_endpoint": i.URL + "/device", "token_endpoint": i.URL + "/token"}
	})
	answer("GET /keys", func(*http.Request) any {
		i.KeyFetches.Add(1)
		return Claims{"keys": []any{Claims{"kty": "unheard-of"}, i.key.Load().Public()}}
	})
	answer("POST /device", func(r *http.Request) any {
		return Claims{"device_code": r.FormValue("audience"), "user_code": UserCode, "verification_uri": i.URL + "/verify", "interval": 1, "expires_in": 600}
	})
	answer("POST /token", func(r *http.Request) any {
		granted := i.Granted.Load()
		if granted == nil || r.FormValue("device_code") != Audience {
			return Claims{"error": "access_denied"}
		}
		return Claims{"access_token": i.Token(*granted), "token_type": "Bearer", "id_token": i.Token(Claims{"aud": r.FormValue("client_id")})}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Rotate withdraws the key, and signs with a new one.
func (i *Issuer) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		i.t.Fatal(err)
	}
	i.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Use: "sig"})
}

// Token is good for an hour, unless the claims say otherwise.
func (i *Issuer) Token(more Claims) string { return i.SignedWith(jose.RS256, more) }

// SignedWith is [Issuer.Token] under any algorithm that fits the key.
func (i *Issuer) SignedWith(algorithm jose.SignatureAlgorithm, more Claims) string {
	claims := Claims{"iss": i.URL, "aud": Audience, "sub": "subject-1", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, more)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: i.key.Load()}, nil)
	if err != nil {
		i.t.Error(err)
		return ""
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		i.t.Error(err)
	}
	return token
}
