package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// How long a link waits to be opened, and how long the session that it starts lasts.
const (
	LinkLife    = 2 * time.Minute
	SessionLife = 12 * time.Hour
)

// Links hands out one-time links, and is the [control.Authenticator] of the
// sessions that they start. The zero value is ready.
type Links struct {
	codes, sessions secrets
}

// New returns a link to the dashboard at origin, such as http://127.0.0.1:8080.
// The code is in the fragment, which no request line or log gets.
func (l *Links) New(origin string) string { return origin + "/#code=" + l.codes.issue(LinkLife) }

// Authenticate gives the door's own user for a session's token.
func (l *Links) Authenticate(_ context.Context, token string) (control.Principal, error) {
	if !l.sessions.valid(token) {
		return control.Principal{}, api.Errorf(api.KindPermission, "this session has ended").WithFix("run `runeward dashboard` for a new link")
	}
	return control.Unix(), nil
}

// secrets are kept by digest, so that a look-up's time says nothing about them.
type secrets struct {
	mu      sync.Mutex
	expires map[[sha256.Size]byte]time.Time
}

func (s *secrets) issue(life time.Duration) string {
	secret, now := rand.Text(), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expires == nil {
		s.expires = map[[sha256.Size]byte]time.Time{}
	}
	maps.DeleteFunc(s.expires, func(_ [sha256.Size]byte, end time.Time) bool { return !now.Before(end) })
	s.expires[sha256.Sum256([]byte(secret))] = now.Add(life)
	return secret
}

func (s *secrets) valid(secret string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.expires[sha256.Sum256([]byte(secret))])
}

// spend forgets a secret, and reports whether it was valid.
func (s *secrets) spend(secret string) bool {
	digest := sha256.Sum256([]byte(secret))
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.expires, digest)
	return time.Now().Before(s.expires[digest])
}
