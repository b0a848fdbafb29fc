package rest

import (
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
	"github.com/runeward/runeward/internal/random"
)

var validRequestID = regexp.MustCompile(`^[A-Za-z0-9._:-]+$`)

func requestID(r *http.Request) string {
	if given := r.Header.Get("X-Request-Id"); len(given) <= 128 && validRequestID.MatchString(given) {
		return given
	}
	return random.Hex(8)
}

func setHeaders(header http.Header, id string, ofAPI bool) {
	header.Set("X-Request-Id", id)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Frame-Options", "DENY")
	if ofAPI {
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	}
}

// screen refuses what no credential could make right.
func (d *door) screen(r *http.Request) error {
	switch {
	case !d.answersTo(r.Host):
		return api.Errorf(api.KindPermission, "this server does not answer to the name %.100q", r.Host).WithFix("reach it as localhost or 127.0.0.1")
	case crossesOrigins(r):
		return api.Errorf(api.KindPermission, "a page of another origin may not do this")
	// A page loads its many static files at once, and they cost nothing.
	case d.addresses != nil && isAPI(r.URL.Path) && !d.addresses.take(network(r.RemoteAddr)):
		return api.Errorf(control.KindRateLimited, "too many requests from this address").WithFix("slow down, or raise RUNEWARD_RATE_LIMIT")
	}
	return nil
}

// answersTo keeps out a page whose own name has been pointed at loopback.
func (d *door) answersTo(host string) bool {
	if d.AnyHost || d.Peer != nil {
		return true
	}
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil && address.IsLoopback() {
		return true
	}
	matches := func(known string) bool { return strings.EqualFold(known, name) }
	return matches("localhost") || slices.ContainsFunc(d.Hosts, matches)
}

func crossesOrigins(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	reads := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Header.Get("Upgrade") == ""
	if origin == "" || reads {
		return false
	}
	parsed, err := url.Parse(origin)
	return err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host)
}

// network is an IPv4 address, or the /64 that one IPv6 host has to itself.
func network(peer string) string {
	parsed, err := netip.ParseAddrPort(peer)
	if err != nil {
		return peer
	}
	address := parsed.Addr().Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

// admit serves a route to a caller who may use it, if there is room.
func (d *door) admit(r *request, route *Route, channel api.Channel) error {
	if route.Access == Anyone {
		return route.serve(r)
	}
	principal, err := d.identify(r, route)
	if err != nil {
		return err
	}
	if d.principal != nil && !d.principal.take(principal.Tenant+"\x00"+principal.Name) {
		return api.Errorf(control.KindRateLimited, "too many requests from this principal").WithFix("slow down, or raise RUNEWARD_PRINCIPAL_RATE_LIMIT")
	}
	if err := route.Access.check(principal); err != nil {
		return err
	}
	if err := d.inFlight[route.lane].enter(principal.Tenant); err != nil {
		return err
	}
	defer d.inFlight[route.lane].leave(principal.Tenant)
	r.caller = d.Plane.For(principal, channel, r.id)
	return route.serve(r)
}

func (d *door) identify(r *request, route *Route) (control.Principal, error) {
	if r.URL.RawQuery != "" && r.query("ticket") != "" {
		return d.tickets.redeem(r.query("ticket"), scopeOf(r, route))
	}
	return d.authenticate(r)
}

func (d *door) authenticate(r *request) (control.Principal, error) {
	if d.Peer != nil {
		return *d.Peer, nil
	}
	token := r.Header.Get("X-Runeward-Token")
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(bearer)
	}
	if token != "" && d.Authenticator != nil {
		if principal, err := d.Authenticator.Authenticate(r.Context(), token); err == nil {
			return principal, nil
		}
	}
	return control.Principal{}, api.Errorf(control.KindUnauthenticated, "a valid token is required").WithFix("send it as `Authorization: Bearer TOKEN`")
}
