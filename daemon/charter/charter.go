// Package charter reads Charters, the policy files that sandboxes are made from.
//
// A Charter is hostile input that root parses: its size and depth are bounded,
// and no path in it is opened here. Nothing in it is silently dropped: a key is
// enforced, is inert by definition, or fails the load.
package charter

import "net/netip"

// Limits on a Charter.
const (
	MaxBytes     = 256 << 10
	MaxRules     = 1024 // in each of [[policy]], [[network.rule]] and [[change]], and in all endpoints together
	MaxGlobBytes = 1024
)

// DefaultWorkdir is the workspace of a Citadel that has no folder.
const DefaultWorkdir = "/workspace"

// Verdict is what a rule decides.
type Verdict string

// Verdicts, from the most lenient to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "require-approval"
	Deny  Verdict = "deny"
)

// Tools that rules can name and that have calls to judge.
const (
	ToolAny      = "*"
	ToolShell    = "shell"
	ToolTerminal = "terminal"
)

// Charter is a valid policy file. Callers must not change it.
type Charter struct {
	Name, Path    string       `toml:"-"`
	PolicyDefault Verdict      `toml:"policy_default"` // Allow or Deny
	Host          Host         `toml:"host"`
	Network       Network      `toml:"network"`
	Policy        []Rule       `toml:"policy"`
	Changes       []ChangeRule `toml:"change"`
	Env           []EnvVar     `toml:"env"`
	Credentials   []Credential `toml:"credential"`
	Endpoints     []Endpoint   `toml:"endpoint"`
	Approval      Approval     `toml:"approval"`
	Rationing     Rationing    `toml:"-"`
	Engine        string       `toml:"policy_engine"`
	CEL           []CELRule    `toml:"cel"`
	Rego          Rego         `toml:"rego"`
	Bundle        Bundle       `toml:"policy_bundle"`
	Capabilities  []string     `toml:"capabilities"`
	Packages      []string     `toml:"packages"`
	Prompt        Prompt       `toml:"prompt"`
	Files         []File       `toml:"file"`
	Isolation     Isolation    `toml:"isolation"`
	Filesystem    *Filesystem  `toml:"filesystem"` // nil without the section
	Process       *Process     `toml:"process"`    // nil without the section
	Workspace     Workspace    `toml:"workspace"`
	Schedule      Schedule     `toml:"schedule"`
	Cohort        Cohort       `toml:"cohort"`
	Chronicle     Chronicle    `toml:"chronicle"`
	IDE           IDE          `toml:"ide"`
	Text          string       `toml:"-"` // TOML without secrets, kept only if there are Changes
	Digest        string       `toml:"-"` // of the file's exact bytes: SHA-256, in hex
	source        *document
}

// Who may approve.
const (
	ByOwner = "owner"
	ByOther = "other" // an administrator who is not the owner
)

// Approval says who answers what asks.
type Approval struct {
	By string `toml:"by"`
}

// Host shapes the sandbox.
type Host struct {
	// Workdir is absolute, clean and not a system directory.
	Workdir string `toml:"workdir"`
	// CopyFrom is as written: it may be relative or start with ~/, and is to be
	// resolved and read with the caller's rights.
	CopyFrom string `toml:"copy_from"`
	ReadOnly bool   `toml:"read_only"`

	Type string `toml:"type"`
	Name string `toml:"name"`
	// Image is as written. See [Host.OwnImage].
	Image        string   `toml:"image"`
	User         string   `toml:"user"` // NAME, UID or UID:GID, inside the sandbox
	Command      []string `toml:"command"`
	Runtime      string   `toml:"runtime"`
	RuntimeClass string   `toml:"runtime_class"`
	Seccomp      string   `toml:"seccomp"` // a path, to be read with the caller's rights, or "unconfined"
	AppArmor     string   `toml:"apparmor"`
}

// Network says where a sandbox may connect.
type Network struct {
	// Default is Allow or Deny, or empty to leave unlisted hosts to the built-in policy.
	Default Verdict       `toml:"default"`
	Rules   []NetworkRule `toml:"rule"`
	// Enforce is inert, since enforcement is always strict.
	Enforce string `toml:"enforce"`
}

// NetworkRule matches by Hostname or by Range; it has at least one.
type NetworkRule struct {
	Verdict Verdict `toml:"verdict"`
	// Hostname is a normalised name or address, or "*." and a normalised name.
	Hostname string       `toml:"hostname"`
	CIDR     string       `toml:"cidr"`
	Range    netip.Prefix `toml:"-"` // CIDR, parsed
}

// Rule judges a tool's actions. An empty glob matches everything.
type Rule struct {
	Tool      string  `toml:"tool"`
	Match     string  `toml:"match"`
	MatchArgv string  `toml:"match_argv"`
	Verdict   Verdict `toml:"verdict"`
	Reason    string  `toml:"reason"`
}
