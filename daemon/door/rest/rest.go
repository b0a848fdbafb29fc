// Package rest is the HTTP door: one table of routes, behind one gate.
package rest

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// DefaultMaxInFlight bounds calls, streams and answers to approvals, each by themselves.
const DefaultMaxInFlight = 256

// Options say whom a listener admits.
type Options struct {
	Plane         *control.Plane
	Authenticator control.Authenticator
	// Peer is who the kernel says is on the Unix socket. It needs no token, and any Host will do.
	Peer *control.Principal
	// Channel is recorded for all but /mcp. Empty is REST.
	Channel api.Channel

	// Hosts pass the Host check, as loopback names do, with any port. AnyHost is for a listener that is not on loopback.
	Hosts   []string
	AnyHost bool

	// RateLimit is per address and PrincipalRateLimit per principal, in requests a second. Zero is none.
	RateLimit, PrincipalRateLimit float64
	// MaxInFlight is [DefaultMaxInFlight] if zero.
	MaxInFlight int

	// MCP, if set, answers /mcp, and finds its caller with [control.CallerOf].
	MCP http.Handler
	// Web, if set, answers anyone on each path outside the API.
	Web http.Handler
	// OnlyMCP leaves out every route but /healthz and /mcp.
	OnlyMCP bool
}

type door struct {
	Options
	mux                  *http.ServeMux
	methods              []string
	addresses, principal *buckets
	inFlight             [lanes]*inFlight
	tickets              *tickets
	document             func() ([]byte, error)
}

type requestIDKey struct{}

// New returns the handler of one listener.
func New(options Options) http.Handler {
	d := &door{
		Options: options, mux: http.NewServeMux(), tickets: newTickets(), document: sync.OnceValues(describeTable),
		addresses: newBuckets(options.RateLimit), principal: newBuckets(options.PrincipalRateLimit),
	}
	d.Channel = cmp.Or(d.Channel, api.ChannelREST)
	for i := range d.inFlight {
		d.inFlight[i] = &inFlight{free: cmp.Or(options.MaxInFlight, DefaultMaxInFlight), shared: d.Plane.RBAC, held: map[string]int{}}
	}
	for _, route := range Routes() {
		if !d.OnlyMCP || route.Access == Anyone {
			d.handle(route, d.Channel)
		}
	}
	if d.MCP != nil {
		for _, route := range mcpRoutes() {
			d.handle(route, api.ChannelMCP)
		}
	}
	d.mux.HandleFunc("/", d.unrouted)
	return d
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := requestID(r)
	setHeaders(w.Header(), id, isAPI(r.URL.Path))
	r = r.WithContext(context.WithValue(r.Context(), requestIDKey{}, id))
	if err := d.screen(r); err != nil {
		d.request(w, r).fail(err)
		return
	}
	d.mux.ServeHTTP(w, r)
}

func (d *door) request(w http.ResponseWriter, r *http.Request) *request {
	id, _ := r.Context().Value(requestIDKey{}).(string)
	return &request{Request: r, response: w, door: d, id: id}
}

func (d *door) handle(route Route, channel api.Channel) {
	if !slices.Contains(d.methods, route.Method()) {
		d.methods = append(d.methods, route.Method())
	}
	d.mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, plain *http.Request) {
		r := d.request(w, plain)
		r.status, r.media = route.Status, route.Media
		if err := d.admit(r, &route, channel); err != nil {
			r.fail(err)
		}
	})
}

// unrouted tells only an authenticated caller whether the path or the method is wrong.
func (d *door) unrouted(w http.ResponseWriter, plain *http.Request) {
	if d.Web != nil && !isAPI(plain.URL.Path) {
		d.Web.ServeHTTP(w, plain)
		return
	}
	r := d.request(w, plain)
	if _, err := d.authenticate(r); err != nil && r.URL.Path != healthPath {
		r.fail(err)
		return
	}
	var allowed []string
	for _, method := range d.methods {
		if _, pattern := d.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		r.fail(api.Errorf(api.KindNotFound, "no route %.200q", r.URL.Path).WithFix("/v1/openapi.json lists them"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	r.fail(api.Errorf(control.KindMethod, "this route does not take %.20s", r.Method).WithFix("use %s", strings.Join(allowed, " or ")))
}

const healthPath = "/healthz"

func isAPI(path string) bool {
	return strings.HasPrefix(path, "/v1/") || path == "/mcp" || path == "/metrics" || path == healthPath
}

func mcpRoutes() []Route {
	pass := func(r *request) error {
		r.Body = http.MaxBytesReader(r.response, r.Body, maxBody)
		r.door.MCP.ServeHTTP(r.response, r.WithContext(control.WithCaller(r.Context(), r.caller)))
		return nil
	}
	return []Route{
		rawRoute("POST /mcp", Authenticated, "Send an MCP message", mediaJSON, pass),
		rawRoute("GET /mcp", Authenticated, "Follow an MCP session", mediaEvents, pass),
		rawRoute("DELETE /mcp", Authenticated, "End an MCP session", mediaJSON, pass),
	}
}
