package rest

import (
	"encoding/json"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/door/control"
)

func perimeter(r *request, _ none) (api.Perimeter, error) {
	found, err := r.caller.Daemon.Perimeter(r.Context(), r.task())
	found.Decisions = list(found.Decisions)
	return found, err
}

type signedEvents struct {
	Events []evidence.Event `json:"events"`
}

func citadelEvents(r *request, _ none) (events signedEvents, _ error) {
	bundle, err := r.caller.Daemon.Chronicle(r.Context(), r.task())
	if err == nil {
		err = json.Unmarshal(bundle, &events)
	}
	events.Events = list(events.Events)
	return events, err
}

func downloadEvidence(r *request) error {
	return r.caller.Daemon.StreamRecord(r.Context(), api.RecordRequest{Task: new(r.task()), Evidence: true}, r)
}

func exportChronicle(r *request) error {
	wanted := api.RecordRequest{All: true}
	if session := r.query("session"); session != "" {
		wanted = api.RecordRequest{Task: new(control.Ref(session))}
	}
	return r.caller.Daemon.StreamRecord(r.Context(), wanted, r)
}

// signed is always true, since signing cannot be turned off.
type signed struct {
	Signed bool `json:"signed"`
}

type chainCheck struct {
	api.ChainCheck
	signed
}

func verifyChronicle(r *request, _ none) (chainCheck, error) {
	check, err := r.caller.VerifyChronicle(r.Context())
	return chainCheck{check, signed{true}}, err
}

type signingKey struct {
	signed
	api.PublicKey
}

func publicKey(r *request, _ none) (signingKey, error) {
	key, err := r.caller.Daemon.PublicKey(r.Context())
	return signingKey{signed{true}, key}, err
}
