package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

const (
	// refreshPause keeps made-up key ids from being turned into requests to the issuer.
	refreshPause = 30 * time.Second
	// keyLife is how long a key that the issuer has withdrawn may still be honoured.
	keyLife   = 5 * time.Minute
	clockSkew = 30 * time.Second
	maxKeySet = 1 << 20
)

// Issuer admits the subjects of an OIDC provider.
type Issuer struct {
	url      string
	verifier *oidc.IDTokenVerifier
	now      func() time.Time
	keys     atomic.Pointer[keySet]

	fetching sync.Mutex
	keysURL  string
}

type keySet struct {
	jose.JSONWebKeySet
	asked time.Time
}

// NewIssuer makes no request, so a door starts while its issuer is down. An empty keysURL is discovered.
func NewIssuer(url, audience, keysURL string) (*Issuer, error) {
	if err := cmp.Or(CheckURL(url), CheckURL(cmp.Or(keysURL, url))); err != nil {
		return nil, err
	}
	issuer := &Issuer{url: url, keysURL: keysURL, now: time.Now}
	issuer.keys.Store(&keySet{})
	issuer.verifier = oidc.NewVerifier(url, issuer, &oidc.Config{
		ClientID: audience, SupportedSigningAlgs: []string{oidc.RS256}, Now: func() time.Time { return issuer.now() },
	})
	return issuer, nil
}

type claims struct {
	api.Claims
	NotBefore        float64  `json:"nbf"`
	Tenant           string   `json:"runeward_tenant"`
	Profiles         []string `json:"runeward_profiles"`
	CanApprove       bool     `json:"runeward_can_approve"`
	ApprovalProfiles []string `json:"runeward_approval_profiles"`
	Admin            bool     `json:"runeward_admin"`
	Auditor          bool     `json:"runeward_auditor"`
}

// Authenticate verifies a JWT and maps its claims.
func (i *Issuer) Authenticate(ctx context.Context, token string) (control.Principal, error) {
	verified, err := i.verifier.Verify(ctx, token)
	if err != nil {
		return control.Principal{}, err
	}
	var c claims
	if err := verified.Claims(&c); err != nil {
		return control.Principal{}, err
	}
	if c.NotBefore > float64(i.now().Add(clockSkew).Unix()) { // the library allows five minutes
		return control.Principal{}, errors.New("the token is not valid yet")
	}
	principal := control.Principal{
		Name: c.Name(), Holder: verified.Subject, Tenant: cmp.Or(c.Tenant, verified.Subject),
		Admin: c.Admin, Auditor: c.Auditor, CanApprove: c.CanApprove, Profiles: c.Profiles, ApprovalProfiles: c.ApprovalProfiles,
	}
	if err := checkPrincipal(principal); err != nil {
		return control.Principal{}, err
	}
	return principal, nil
}

// VerifySignature is [oidc.KeySet]. The library's own asks again for every bad token, and never forgets a key by itself.
func (i *Issuer) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return nil, err
	}
	id, keys := signed.Signatures[0].Header.KeyID, i.keys.Load()
	if len(keys.Key(id)) == 0 || i.now().Sub(keys.asked) > keyLife {
		keys = i.refresh(context.WithoutCancel(ctx))
	}
	for _, key := range keys.Key(id) {
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, errors.New("no key of the issuer's has signed the token")
}

// refresh keeps the keys that it has while the issuer does not answer.
func (i *Issuer) refresh(ctx context.Context) *keySet {
	i.fetching.Lock()
	defer i.fetching.Unlock()
	next := *i.keys.Load()
	if i.now().Sub(next.asked) < refreshPause {
		return &next
	}
	if keys, err := i.fetch(ctx); err != nil {
		slog.Warn("fetch the issuer's keys", "error", err)
	} else {
		next.Keys = keys
	}
	next.asked = i.now()
	i.keys.Store(&next)
	return &next
}

func (i *Issuer) fetch(ctx context.Context) ([]jose.JSONWebKey, error) {
	if i.keysURL == "" {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, issuerClient()), i.url)
		if err != nil {
			return nil, err
		}
		var document struct {
			KeysURL string `json:"jwks_uri"`
		}
		if err := provider.Claims(&document); err != nil {
			return nil, err
		}
		i.keysURL = document.KeysURL
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, i.keysURL, nil)
	if err != nil {
		return nil, err
	}
	response, err := issuerClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var set struct{ Keys []json.RawMessage }
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxKeySet)).Decode(&set) != nil {
		return nil, fmt.Errorf("%s answers %s, and no key set", i.keysURL, response.Status)
	}
	keys := make([]jose.JSONWebKey, len(set.Keys))
	for n, encoded := range set.Keys {
		_ = keys[n].UnmarshalJSON(encoded) // one of an unknown type must not spoil the rest
	}
	return slices.DeleteFunc(keys, func(key jose.JSONWebKey) bool { return !key.Valid() || key.Use == "enc" }), nil
}
