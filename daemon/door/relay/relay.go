// Package relay answers a client's call in a daemon's place, by asking a REST door.
// The verbs thereby print and exit alike with and without --base, and the client needs no HTTP.
package relay

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/door/control"
)

const linkFD = 3

// Serve answers one call from the process that started this one.
func Serve() error {
	link, err := wire.FromFD(linkFD)
	if err != nil {
		return err
	}
	var remote api.Remote
	request, err := link.Receive()
	for ; err == nil && (request.Kind == api.MessageRemote || request.Kind == api.MessageSigner); request, err = link.Receive() {
		if request.Kind == api.MessageRemote && request.Decode(&remote) != nil {
			return errors.New("unreadable settings")
		}
	}
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	go func() {
		_, _ = link.Receive()
		hangUp()
	}()
	var result any
	d, err := newDoor(ctx, remote)
	if err == nil {
		result, err = d.answer(link, request)
	}
	_ = link.Reply(result, err) // a client that has left needs no answer
	return nil
}

func (d *door) answer(link *wire.Conn, request *wire.Message) (any, error) {
	handler, known := map[string]wire.Handler{
		api.VerbCitadel:       wire.Handle(d.status),
		api.VerbForkCitadel:   wire.Handle(d.fork),
		api.VerbSleep:         wire.Handle(d.sleep),
		api.VerbWake:          wire.Handle(d.wake),
		api.VerbPerimeter:     wire.Handle(d.perimeter),
		api.VerbRun:           wire.Handle(d.turn),
		api.VerbAttach:        wire.Handle(d.attach),
		api.VerbCancelSession: wire.Handle(d.cancel),
	}[request.Kind]
	if !known {
		return nil, api.Errorf(api.KindRequest, "%s does not go over REST", request.Kind).WithFix("leave out --base and RUNEWARD_BASE")
	}
	result, _, err := handler(link, request)
	return result, err
}

// object calls a route beneath one object of a collection.
func (d *door) object(method, collection, id, rest string, body, result any) error {
	if id == "" {
		return api.Errorf(api.KindRequest, "a server does not know your current folder").WithFix("with --base, give the id")
	}
	return d.call(method, "/v1/"+collection+"/"+url.PathEscape(id)+rest, body, result)
}

func (d *door) status(_ *wire.Conn, request api.SandboxRequest) (status api.CitadelStatus, err error) {
	err = d.object(http.MethodGet, "citadels", request.Task.Name, "", nil, &status)
	return status, err
}

func (d *door) fork(_ *wire.Conn, request api.ForkCitadelRequest) (made api.Citadel, err error) {
	wanted := control.Fork{Labels: request.Labels, NanoCPUs: request.NanoCPUs, MemoryBytes: request.MemoryBytes}
	if request.Charter != nil {
		wanted.Profile = request.Charter.Name
	}
	err = d.object(http.MethodPost, "citadels", request.Task.Name, "/fork", wanted, &made)
	return made, err
}

func (d *door) sleep(_ *wire.Conn, task api.TaskRef) (bool, error) {
	var answer struct{ Slept bool }
	err := d.object(http.MethodPost, "citadels", task.Name, "/sleep", nil, &answer)
	return answer.Slept, err
}

func (d *door) wake(_ *wire.Conn, request api.SandboxRequest) (none struct{}, err error) {
	return none, d.object(http.MethodPost, "citadels", request.Task.Name, "/wake", nil, &none)
}

func (d *door) perimeter(_ *wire.Conn, task api.TaskRef) (decisions api.Perimeter, err error) {
	err = d.object(http.MethodGet, "citadels", task.Name, "/perimeter", nil, &decisions)
	return decisions, err
}
