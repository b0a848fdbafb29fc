package identity

// Each tenant's account is keyed by an id of its own, after those of the inits and proxies. No process has it.
const firstTenantID = firstServiceID + 2*MaxOwners

// TenantID is the uid that stands for the tenant which has a slot.
func TenantID(slot uint32) uint32 { return firstTenantID + slot }

// IsTenantID reports whether a uid is kept for tenants.
func IsTenantID(uid uint32) bool { return uid-firstTenantID < MaxOwners }

// IsTenant reports whether the user is a tenant, and so no account of the host's.
func (u User) IsTenant() bool { return u.Tenant != "" }

// AsTenant is the tenant that has uid, beneath this Unix user.
func (u User) AsTenant(name string, uid uint32) User {
	return User{UID: uid, GID: u.GID, Groups: u.Groups, Tenant: name, Patron: u.UID}
}

// Unix is the user of the host's whose rights and allowance this one has: a tenant's patron, or else itself.
func (u User) Unix() User {
	if u.IsTenant() {
		return User{UID: u.Patron, GID: u.GID, Groups: u.Groups}
	}
	return u
}
