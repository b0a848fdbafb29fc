package api

import "time"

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
