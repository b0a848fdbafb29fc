package rest

import (
	"cmp"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
	"github.com/runeward/runeward/internal/random"
)

// Kinds of ticket.
const (
	ticketTerminal     = "terminal"
	ticketConversation = "conversation"
	ticketIDE          = "ide"
	ticketDownload     = "download"
)

const (
	defaultTicketSeconds = 30
	maxTicketSeconds     = 120
	maxTicketPath        = 1 << 10
	// maxTickets is for each principal, so that none can use up another's.
	maxTickets = 256
)

// scope is the one request that a ticket covers.
type scope struct {
	Kind      string `json:"kind"`
	SandboxID string `json:"sandbox_id"`
	Path      string `json:"path"`
}

func scopeOf(r *request, route *Route) scope {
	switch {
	case r.Method != http.MethodGet:
		return scope{}
	case route.ticket != "":
		return scope{Kind: route.ticket, SandboxID: r.PathValue("id")}
	}
	return scope{Kind: ticketDownload, Path: r.URL.Path}
}

type ticket struct {
	issuer  control.Principal
	scope   scope
	expires time.Time
}

// tickets stand in for a token where a browser can send no header.
type tickets struct {
	mu   sync.Mutex
	open map[string]ticket
}

func newTickets() *tickets { return &tickets{open: map[string]ticket{}} }

func (t *tickets) issue(wanted ticket) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, held := time.Now(), 0
	maps.DeleteFunc(t.open, func(_ string, other ticket) bool { return now.After(other.expires) })
	for _, other := range t.open {
		if other.issuer.Name == wanted.issuer.Name && other.issuer.Tenant == wanted.issuer.Tenant {
			held++
		}
	}
	if held >= maxTickets {
		return "", api.Errorf(control.KindRateLimited, "you hold %d unused tickets", held).WithFix("use them, or let them expire")
	}
	secret := random.Hex(16)
	t.open[secret] = wanted
	return secret, nil
}

// redeem spends a ticket, even one that is misused.
func (t *tickets) redeem(secret string, use scope) (control.Principal, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, known := t.open[secret]
	delete(t.open, secret)
	if !known || found.scope != use || time.Now().After(found.expires) {
		return control.Principal{}, api.Errorf(control.KindUnauthenticated, "the ticket is used, expired or for something else").
			WithFix("get another from POST /v1/tickets")
	}
	return found.issuer, nil
}

type ticketRequest struct {
	Kind       string `json:"kind,omitempty"`
	SandboxID  string `json:"sandbox_id,omitempty"`
	Path       string `json:"path,omitempty"`
	TTLSeconds int    `json:"ttl_seconds,omitempty"`
}

type issuedTicket struct {
	Ticket    string    `json:"ticket"`
	ExpiresAt time.Time `json:"expires_at"`
	Scope     scope     `json:"scope,omitzero"`
}

func issueTicket(r *request, wanted ticketRequest) (issued issuedTicket, err error) {
	if wanted.TTLSeconds < 0 {
		return issued, api.Errorf(api.KindRequest, "ttl_seconds is negative").WithFix("give 1 to %d", maxTicketSeconds)
	}
	if issued.Scope, err = wanted.scope(r); err != nil {
		return issued, err
	}
	life := time.Duration(min(cmp.Or(wanted.TTLSeconds, defaultTicketSeconds), maxTicketSeconds)) * time.Second
	expires := time.Now().Add(life)
	issued.ExpiresAt = expires.UTC()
	issued.Ticket, err = r.door.tickets.issue(ticket{issuer: r.caller.Principal, scope: issued.Scope, expires: expires})
	return issued, err
}

func (wanted ticketRequest) scope(r *request) (scope, error) {
	kind := wanted.Kind
	if kind == "" && wanted.SandboxID != "" {
		kind = ticketTerminal
	}
	switch kind {
	case "", ticketDownload:
		path, _, _ := strings.Cut(cmp.Or(wanted.Path, "/v1/chronicle/export"), "?")
		if !strings.HasPrefix(path, "/v1/") || len(path) > maxTicketPath {
			return scope{}, api.Errorf(api.KindRequest, "no download is at %.80q", path).WithFix("give a route's path, from /v1/")
		}
		return scope{Kind: ticketDownload, Path: path}, nil
	case ticketTerminal, ticketConversation, ticketIDE:
		if wanted.SandboxID == "" {
			return scope{}, api.Errorf(api.KindRequest, "a %s ticket needs a sandbox_id", kind)
		}
		_, err := r.caller.Citadel(r.Context(), wanted.SandboxID)
		return scope{Kind: kind, SandboxID: wanted.SandboxID}, err
	}
	return scope{}, api.Errorf(api.KindRequest, "no ticket is of the kind %.40q", kind).WithFix("use terminal, conversation, ide or download")
}

func issueTerminalTicket(r *request, _ none) (issuedTicket, error) {
	issued, err := issueTicket(r, ticketRequest{Kind: ticketTerminal, SandboxID: r.PathValue("id")})
	issued.Scope = scope{}
	return issued, err
}
