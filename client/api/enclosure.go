package api

// Verbs that describe a task's sandbox.
const (
	VerbEnclosure    = "enclosure"    // SandboxRequest → Enclosure
	VerbCapabilities = "capabilities" // SandboxRequest → []string
)

// Capabilities that a sandbox can have.
const (
	CapabilityPython  = "python"
	CapabilityNode    = "node"
	CapabilityBrowser = "browser"
)

// SandboxRequest names a task, for a caller whose environment shapes its view.
type SandboxRequest struct {
	Task TaskRef  `json:"task"`
	Env  []string `json:"env,omitempty"`
}

// Enclosure says what stands around a task's commands.
type Enclosure struct {
	Isolation   string            `json:"isolation"`
	Evidence    IsolationEvidence `json:"isolation_evidence"`
	Enforcement Enforcement       `json:"enforcement"`
}

// IsolationEvidence gives the grounds for a tier.
type IsolationEvidence struct {
	Tier        string `json:"tier"`
	Backend     string `json:"backend"`
	Source      string `json:"source"` // "backend" or "probe"
	Runtime     string `json:"runtime,omitempty"`
	GuestKernel string `json:"guest_kernel,omitempty"`
	HostKernel  string `json:"host_kernel,omitempty"`
	Floor       string `json:"floor,omitempty"`
	MeetsFloor  *bool  `json:"meets_floor,omitempty"`
}

// Enforcement says what a Charter's [filesystem] and [process] have come to.
type Enforcement struct {
	Supervisor        string `json:"supervisor"` // "enforced" or "absent"
	Required          bool   `json:"required"`
	LandlockRequested string `json:"landlock_requested"` // the firmest of any Charter, or "off"
	Landlock          string `json:"landlock"`           // "full", "partial", "unavailable" or "off"
	LandlockABI       int    `json:"landlock_abi"`
	Seccomp           bool   `json:"seccomp"`
	NoNewPrivileges   bool   `json:"no_new_privs"`
	UID               uint32 `json:"uid"`
	GID               uint32 `json:"gid"`
	// CapabilitiesDropped is false for root in an image, who has some in its user namespace.
	CapabilitiesDropped bool `json:"capabilities_dropped"`
	ProtectedByLandlock bool `json:"protected_by_landlock"`
}
