// Package control is what the REST, MCP and web doors share.
//
// A door runs as a Unix user and is a client of the daemon, so it can have no
// more than that user's rights, and root parses no HTTP. The door says who a
// principal is and which Charters it may launch. The daemon keeps tenants apart.
package control

import (
	"path"
	"slices"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

// Plane is one Unix user's way to the daemon.
type Plane struct {
	Daemon   client.Client
	Charters client.CharterPath
	// Env is what Charters' references are resolved in.
	Env []string
	// Roots are those of RUNEWARD_COPY_FROM_ROOTS.
	Roots []string
	// RBAC says that principals come from a file or an issuer.
	RBAC bool
}

// Principal is who a credential stands for.
type Principal struct {
	Name string
	// Holder is as in [api.Acting].
	Holder string
	// Tenant is empty for the door's own Unix user, who has every right below.
	Tenant                     string
	Admin, Auditor, CanApprove bool
	// These hold [path.Match] patterns of Charters' names.
	Profiles, ApprovalProfiles []string
}

// Unix is the door's own user.
func Unix() Principal { return Principal{Admin: true, Auditor: true, CanApprove: true} }

// MayLaunch reports whether the principal may make a Citadel from a Charter.
func (p Principal) MayLaunch(charter string) bool {
	return p.Admin || slices.ContainsFunc(p.Profiles, func(pattern string) bool {
		matched, _ := path.Match(pattern, charter)
		return matched
	})
}

// Caller is a principal's side of one request.
type Caller struct {
	Principal
	Plane *Plane
	// Daemon speaks for the principal alone.
	Daemon *client.Client
}

// For returns a principal's way to the daemon.
func (p *Plane) For(principal Principal, channel api.Channel, requestID string) *Caller {
	daemon := p.Daemon
	daemon.Acting = &api.Acting{
		Channel: channel, RequestID: requestID, Name: principal.Name, Holder: principal.Holder, Tenant: principal.Tenant,
		Admin: principal.Admin, Auditor: principal.Auditor,
		Approves: principal.CanApprove || principal.Admin, ApprovalCharters: principal.ApprovalProfiles, Roots: p.Roots,
	}
	return &Caller{Principal: principal, Plane: p, Daemon: &daemon}
}
