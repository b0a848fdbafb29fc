package rest

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// Access says who gets past the gate. The daemon then confines each caller to its own objects.
type Access string

// Access levels. The zero value admits nobody.
const (
	Anyone        Access = "anyone"
	Authenticated Access = "authenticated"
	Approver      Access = "approver"
	Auditor       Access = "auditor"
	Admin         Access = "admin"
)

func (a Access) check(p control.Principal) error {
	switch {
	case a == Authenticated, a == Approver && (p.CanApprove || p.Admin), a == Auditor && (p.Auditor || p.Admin), a == Admin && p.Admin:
		return nil
	}
	return api.Errorf(api.KindPermission, "this route needs the rights of an %s", a).WithFix("use the token of a principal that has them")
}

// A lane has a bound of its own on requests in flight, so that held calls and open streams leave room for an answer.
type lane int

const (
	laneCalls lane = iota
	laneStreams
	laneOversight
	lanes
)

// Media types of responses.
const (
	mediaJSON   = "application/json"
	mediaEvents = "text/event-stream"
)

// Route is one row of the table.
type Route struct {
	Pattern string // a method and a path, as for [http.ServeMux]
	Access  Access
	Summary string
	Query   []string
	// Request and Response are the types of the JSON bodies, or nil.
	Request, Response reflect.Type
	Status            int    // of success
	Media             string // of the response; empty for a WebSocket
	Governed          bool   // a rule may answer in its place, with a result and 403 or 202

	ticket string // the kind that opens it, if not a download's
	lane   lane
	serve  func(*request) error
}

// Method and Path are the halves of the pattern.
func (r Route) Method() string { method, _, _ := strings.Cut(r.Pattern, " "); return method }

// Path has a {name} for each variable segment.
func (r Route) Path() string { _, path, _ := strings.Cut(r.Pattern, " "); return path }

// none is the body of a request that takes no fields.
type none struct{}

// done is the answer of a route that has nothing else to say.
type done struct {
	OK bool `json:"ok"`
}

// jsonRoute decodes a strict JSON body, and encodes what handle returns.
func jsonRoute[In, Out any](pattern string, access Access, summary string, handle func(*request, In) (Out, error)) Route {
	route := Route{Pattern: pattern, Access: access, Summary: summary, Response: reflect.TypeFor[Out](), Status: http.StatusOK, Media: mediaJSON}
	if in := reflect.TypeFor[In](); in != reflect.TypeFor[none]() {
		route.Request = in
	}
	route.serve = func(r *request) error {
		var in In
		if err := r.decode(&in); err != nil {
			return err
		}
		out, err := handle(r, in)
		if err != nil {
			return err
		}
		return r.reply(r.status, out)
	}
	return route
}

// rawRoute writes its own response. An error after the first byte cuts the connection.
func rawRoute(pattern string, access Access, summary, media string, serve func(*request) error) Route {
	route := Route{Pattern: pattern, Access: access, Summary: summary, Status: http.StatusOK, Media: media, serve: serve}
	if media == mediaEvents {
		route.lane = laneStreams
	}
	return route
}

// socketRoute is a WebSocket of a Citadel, which a ticket of the given kind opens too.
func socketRoute(pattern string, access Access, summary, ticket string, serve func(*request) error) Route {
	route := rawRoute(pattern, access, summary, "", func(r *request) error {
		if _, err := r.caller.Citadel(r.Context(), r.PathValue("id")); err != nil {
			return err
		}
		if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			return api.Errorf(api.KindRequest, "this route is a WebSocket").WithFix("connect with a WebSocket client")
		}
		return serve(r)
	})
	route.ticket = ticket
	return route.inLane(laneStreams).answering(http.StatusSwitchingProtocols).withQuery("ticket")
}

func (r Route) governed() Route { r.Governed = true; return r }

func (r Route) answering(status int) Route { r.Status = status; return r }

func (r Route) withQuery(names ...string) Route { r.Query = names; return r }

func (r Route) inLane(l lane) Route { r.lane = l; return r }

func list[T any](items []T) []T { return control.List(items) }
