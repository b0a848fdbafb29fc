package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// Calls by which [ToolsProgram] speaks HTTP for the client.
const (
	OfflineLogin = "login" // LoginRequest → Credential, with an EventNotice that says what the user must do
)

// LoginRequest asks an OIDC issuer for a token, by the device flow.
type LoginRequest struct {
	Issuer, ClientID, Audience, Scope string
}

// Credential is what `auth login` saves.
type Credential struct {
	Token     string    `json:"token"`
	Issuer    string    `json:"issuer,omitempty"`
	ClientID  string    `json:"client_id,omitempty"`
	Audience  string    `json:"audience,omitempty"`
	ExpiresAt time.Time `json:"expires_at"` // zero if it is not known
}

// Expired reports whether the token is known to be of no more use.
func (c Credential) Expired(now time.Time) bool {
	return !c.ExpiresAt.IsZero() && !now.Before(c.ExpiresAt)
}

// CheckToken refuses what could not travel in a header unchanged.
func CheckToken(token string) error {
	if token == "" {
		return errors.New("the token is missing or empty")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token holds a space, or a character that is not printable ASCII")
	}
	return nil
}

// Claims say whom a JWT names, and for how long.
type Claims struct {
	Subject  string  `json:"sub"`
	Username string  `json:"preferred_username"`
	Email    string  `json:"email"`
	Expires  float64 `json:"exp"`
}

// ClaimsOf verifies nothing, so it is only for telling users of their own tokens. Any other token has no claims.
func ClaimsOf(token string) (claims Claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
	}
	return claims
}

// Name is the actor that the claims stand for.
func (c Claims) Name() string { return cmp.Or(c.Username, c.Email, c.Subject) }

// Expiry is zero if there is none.
func (c Claims) Expiry() time.Time {
	if c.Expires <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(c.Expires), 0).UTC()
}
