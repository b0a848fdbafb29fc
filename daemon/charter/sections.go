package charter

import (
	"slices"
	"time"
)

// Policy engines.
const (
	EngineBuiltin = "builtin"
	EngineCEL     = "cel"
	EngineRego    = "rego"
)

// CELRule decides if its expression is true.
type CELRule struct {
	Expr    string  `toml:"expr"`
	Verdict Verdict `toml:"verdict"`
	Reason  string  `toml:"reason"`
}

// Rego has one of Module and File.
type Rego struct {
	Module string `toml:"module"`
	File   string `toml:"file"` // to be read with the caller's rights
	Query  string `toml:"query"`
}

// Bundle names a policy in a registry. If Ref is set, it replaces the engine's own sections.
type Bundle struct {
	Ref        string `toml:"ref"`
	VerifyKey  string `toml:"verify_key"`
	PlainHTTP  bool   `toml:"plain_http"`
	SkipVerify bool   `toml:"insecure_skip_verify"`
}

// Types of host.
const (
	TypeContainer  = "container"
	TypeKubernetes = "k8s"
	TypeMicroVM    = "microvm"
)

var stockImages = []string{
	"ghcr.io/runewardd/runeward-sandbox:latest", "ghcr.io/runewardd/runeward-agent:latest",
	"ghcr.io/runeeward/runeward-sandbox:latest", "ghcr.io/runeeward/runeward-agent:latest",
}

// OwnImage returns the image to run in, or nothing for the host view, which a stock image's name means too.
func (h Host) OwnImage() string {
	if slices.Contains(stockImages, h.Image) {
		return ""
	}
	return h.Image
}

// Prompt is shown by print, and has no other effect.
type Prompt struct {
	Inline string `toml:"inline"`
	File   string `toml:"file"`
}

// File is put into the sandbox. A relative Path lies in the workdir.
type File struct {
	Path    string `toml:"path"`
	Content string `toml:"content"`
	File    string `toml:"file"` // to be read with the caller's rights, in place of Content
	Mode    string `toml:"mode"`
	Perm    uint32 `toml:"-"` // Mode, parsed
}

// Tier is a strength of isolation.
type Tier string

// Tiers, from the weakest to the strongest.
const (
	TierProcess   Tier = "process"
	TierContainer Tier = "container"
	TierKernel    Tier = "kernel"
	TierVM        Tier = "vm"
)

// Below reports whether t is weaker than other. No tier at all is the weakest.
func (t Tier) Below(other Tier) bool {
	order := []Tier{TierProcess, TierContainer, TierKernel, TierVM}
	return slices.Index(order, t) < slices.Index(order, other)
}

// Isolation sets a floor.
type Isolation struct {
	Minimum Tier `toml:"minimum"`
}

// How firmly a Charter asks for Landlock.
const (
	LandlockOff        = "off"
	LandlockBestEffort = "best-effort"
	LandlockRequired   = "required"
)

// Filesystem lists all that commands can reach. Its paths are absolute and clean.
type Filesystem struct {
	ReadOnly       []string `toml:"read_only"`
	ReadWrite      []string `toml:"read_write"`
	IncludeWorkdir bool     `toml:"include_workdir" shown:"always"`
	Landlock       string   `toml:"landlock"`
}

// Process names, inside the sandbox, who commands run as.
type Process struct {
	RunAsUser  string `toml:"run_as_user"`
	RunAsGroup string `toml:"run_as_group"`
}

// Workspace says whether a Citadel may be put to sleep, and when it does so by itself.
type Workspace struct {
	Persist     bool          `toml:"persist"`
	IdleTimeout time.Duration `toml:"idle_timeout"`
}

// Schedule says who may make schedules.
type Schedule struct {
	SelfService bool `toml:"self_service"`
}

// Cohort sizes a group that is made from the Charter.
type Cohort struct {
	Replicas  int      `toml:"replicas"`
	TaskBoard []string `toml:"task_board"`
}

// Chronicle says what is masked in events and in returned output.
type Chronicle struct {
	Redact        bool     `toml:"redact" shown:"always"`
	ScrubPatterns []string `toml:"scrub_patterns"` // each compiles
	Sink          string   `toml:"sink"`           // inert
}

// IDE describes an editor that the sandbox serves.
type IDE struct {
	Enabled bool     `toml:"enabled"`
	Port    uint16   `toml:"port"`
	Path    string   `toml:"path"`
	Agents  []string `toml:"agents"`
}
