package auth

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/daemon/door/auth/issuertest"
	"github.com/runeward/runeward/daemon/door/control"
)

type with = issuertest.Claims

func trusting(t *testing.T, url, keysURL string) *Issuer {
	t.Helper()
	issuer, err := NewIssuer(url, issuertest.Audience, keysURL)
	if err != nil {
		t.Fatal(err)
	}
	return issuer
}

func TestClaimsMakeThePrincipal(t *testing.T) {
	mock := issuertest.Start(t)
	issuer := trusting(t, mock.URL, "")
	for _, c := range []struct {
		claims with
		want   control.Principal
	}{
		{nil, control.Principal{Name: "subject-1", Holder: "subject-1", Tenant: "subject-1"}},
		{with{"email": "ci@runeward.test", "runeward_admin": true}, control.Principal{Name: "ci@runeward.test", Holder: "subject-1", Tenant: "subject-1", Admin: true}},
		{with{
			"preferred_username": "ci", "email": "ci@runeward.test", "runeward_tenant": "billing", "runeward_profiles": []string{"b-*"},
			"runeward_can_approve": true, "runeward_approval_profiles": []string{"b-1"}, "runeward_auditor": true,
		}, control.Principal{Name: "ci", Holder: "subject-1", Tenant: "billing", Profiles: []string{"b-*"}, CanApprove: true, ApprovalProfiles: []string{"b-1"}, Auditor: true}},
	} {
		got, err := issuer.Authenticate(t.Context(), mock.Token(c.claims))
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%v: %v\n%s", c.claims, err, diff)
		}
	}
}

func TestBadTokensAdmitNobody(t *testing.T) {
	mock := issuertest.Start(t)
	issuer := trusting(t, mock.URL, "")
	good, admin := strings.Split(mock.Token(nil), "."), strings.Split(mock.Token(with{"runeward_admin": true}), ".")
	for name, token := range map[string]string{
		"expired":         mock.Token(with{"exp": time.Now().Add(-time.Second).Unix()}),
		"no expiry":       mock.Token(with{"exp": nil}),
		"not yet valid":   mock.Token(with{"nbf": time.Now().Add(4 * time.Minute).Unix()}),
		"wrong audience":  mock.Token(with{"aud": "another"}),
		"wrong issuer":    mock.Token(with{"iss": mock.URL + "/another"}),
		"no tenant":       mock.Token(with{"sub": nil, "preferred_username": "ci"}),
		"text for a bool": mock.Token(with{"runeward_admin": "false"}),
		"other algorithm": mock.SignedWith(jose.PS256, nil),
		"other payload":   good[0] + "." + admin[1] + "." + good[2],
		"unsigned":        base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".",
		"empty":           "",
	} {
		if principal, err := issuer.Authenticate(t.Context(), token); err == nil {
			t.Errorf("%s: admitted %+v", name, principal)
		}
	}
}

func TestKeysRotate(t *testing.T) {
	mock := issuertest.Start(t)
	issuer, now := trusting(t, mock.URL, mock.URL+"/keys"), time.Now()
	issuer.now = func() time.Time { return now }
	check := func(what, token string, admitted bool, fetches int32) {
		t.Helper()
		if _, err := issuer.Authenticate(t.Context(), token); (err == nil) != admitted || mock.KeyFetches.Load() != fetches {
			t.Fatalf("%s: %v after %d fetches", what, err, mock.KeyFetches.Load())
		}
	}
	first := mock.Token(nil)
	check("the first key", first, true, 1)
	mock.Rotate()
	second := mock.Token(nil)
	check("a new key within the pause", second, false, 1)
	now = now.Add(refreshPause)
	check("a new key after it", second, true, 2)
	check("the withdrawn key", first, false, 2)
	mock.Rotate()
	now = now.Add(keyLife + time.Second)
	check("a withdrawn key whose successor nobody has used", second, false, 3)
}

func TestOnlyLoopbackMayBePlain(t *testing.T) {
	for url, sound := range map[string]bool{
		"https://issuer.test": true, "http://127.0.0.1:1": true, "http://[::1]": true, "http://localhost": true,
		"http://issuer.test": false, "http://localhost.test": false, "http://127.0.0.1@issuer.test": false, "issuer.test": false,
	} {
		_, asIssuer := NewIssuer(url, "a", "")
		_, asKeys := NewIssuer("https://issuer.test", "a", url)
		if (asIssuer == nil) != sound || (asKeys == nil) != sound {
			t.Errorf("%s: %v, %v", url, asIssuer, asKeys)
		}
	}
}
