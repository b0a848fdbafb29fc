package control

// Identity says who a caller is.
type Identity struct {
	Authenticated bool   `json:"authenticated"`
	RBAC          bool   `json:"rbac"`
	Principal     Rights `json:"principal"`
}

// Rights are a principal's. Only one from a file or an issuer has those from Tenant on.
type Rights struct {
	Name             string   `json:"name"`
	Admin            bool     `json:"admin"`
	CanApprove       bool     `json:"can_approve"`
	CanLaunch        bool     `json:"can_launch"`
	Tenant           string   `json:"tenant,omitempty"`
	AllowedProfiles  []string `json:"allowed_profiles,omitzero"`
	ApprovalProfiles []string `json:"approval_profiles,omitzero"`
	CanManageAll     *bool    `json:"can_manage_all,omitempty"`
	CanExportAudit   *bool    `json:"can_export_audit,omitempty"`
}

// Whoami describes the caller.
func (c *Caller) Whoami() Identity {
	rights := Rights{Name: c.Name, Admin: c.Admin, CanApprove: c.CanApprove || c.Admin, CanLaunch: c.Admin || len(c.Profiles) > 0}
	if c.Plane.RBAC && c.Tenant != "" {
		rights.Tenant, rights.CanManageAll, rights.CanExportAudit = c.Tenant, new(c.Admin), new(c.Admin || c.Auditor)
		rights.AllowedProfiles, rights.ApprovalProfiles = List(c.Profiles), List(c.ApprovalProfiles)
	}
	return Identity{Authenticated: true, RBAC: c.Plane.RBAC, Principal: rights}
}

// List keeps an empty list from being null in JSON.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
