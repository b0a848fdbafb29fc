package rest

import (
	"cmp"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

const maxActor = 128

type approvalList struct {
	Approvals []control.Approval `json:"approvals"`
}

func listApprovals(r *request, _ none) (approvalList, error) {
	open, err := r.caller.Conclave(r.Context())
	return approvalList{open}, err
}

type approveRequest struct {
	Remember bool `json:"remember,omitempty" jsonschema:"save a rule; not for a token's principal"`
}

func approve(r *request, wanted approveRequest) (done, error) {
	if wanted.Remember && r.caller.Tenant != "" {
		return done{}, api.Errorf(api.KindPermission, "a token cannot save a rule").WithFix("allow it in the Charter")
	}
	return r.decide(api.DecideRequest{Approve: true, Remember: wanted.Remember})
}

func deny(r *request, _ none) (done, error) { return r.decide(api.DecideRequest{}) }

func (r *request) decide(answer api.DecideRequest) (done, error) {
	answer.ID = r.PathValue("id")
	r.caller.Daemon.Acting.Name = r.decider()
	_, err := r.caller.Daemon.Decide(r.Context(), answer)
	return done{true}, err
}

// decider is a principal's own name. The shared token has none, so its holder may give one.
func (r *request) decider() string {
	if r.caller.Tenant == "" || r.door.Plane.RBAC {
		return r.caller.Name
	}
	name := cmp.Or(r.Header.Get("X-Runeward-Actor"), r.query("actor"), r.RemoteAddr)
	return strings.ToValidUTF8(name[:min(len(name), maxActor)], "")
}
