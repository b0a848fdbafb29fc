// Package charter reads Charters, the policy files that sandboxes are made from.
//
// A Charter is hostile input that root parses: its size and depth are bounded,
// and no path in it is opened here. Nothing in it is silently dropped: a key is
// enforced, is inert by definition, or fails the load.
package charter

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/runeward/runeward/client/api"
)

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
	Text          string       `toml:"-"` // kept only if there are Changes, and without secret values
	Digest        string       `toml:"-"` // of the file's exact bytes: SHA-256, in hex
	source        *document
}

// Has reports whether the file sets a place, such as policy_default or cel[2].expr.
func (c *Charter) Has(place string) bool { return c.source != nil && c.source.has(place) }

// Line returns the line on which a place is written, or else the table around it, or else 0.
func (c *Charter) Line(place string) int {
	if !c.Has(place) {
		return 0
	}
	return 1 + bytes.Count(c.source.text[:c.source.offsets[place]], []byte("\n"))
}

// Blame returns an error that reads "FILE:LINE: PLACE MESSAGE".
func (c *Charter) Blame(place, format string, args ...any) *api.Error {
	return cmp.Or(c.source, &document{path: c.Path}).invalid(place, format, args...)
}

// Resolved returns the Charter as TOML, with its defaults filled in and its secrets left out.
func (c *Charter) Resolved() string {
	shown := *c
	shown.Env = nil
	text, _ := toml.Marshal(shown)
	return string(text)
}

// Lint returns what validate says about a Charter without reading any other file.
func Lint(c *Charter) (findings []api.Finding) {
	if c.Host.Image == "" {
		findings = append(findings, api.Finding{Severity: "warn", Field: "host.image", Message: "no image is named"})
	}
	return findings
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

// Parse reads and checks a Charter. Its errors are *[api.Error].
func Parse(file api.CharterFile) (*Charter, error) {
	if filepath.Ext(file.Path) != ".toml" {
		return nil, api.Errorf(api.KindRequest, "%s: this version reads Charters in TOML only", file.Path).
			WithFix("write it as a .toml file")
	}
	if len(file.Content) > MaxBytes {
		return nil, api.Errorf(api.KindRequest, "%s: a Charter may be at most %d KiB", file.Path, MaxBytes>>10).
			WithFix("merge rules with wildcards")
	}
	doc := &document{
		path:     file.Path,
		text:     bytes.TrimPrefix(file.Content, []byte("\ufeff")),
		offsets:  map[string]int{},
		lengths:  map[string]int{},
		literals: map[string]unstable.Range{},
	}
	// The decoder folds case and skips what it has no field for, so the keys are checked first.
	if err := doc.checkKeys(); err != nil {
		return nil, err
	}
	charter := &Charter{
		PolicyDefault: Allow, Engine: EngineBuiltin, Host: Host{Type: TypeContainer, Workdir: DefaultWorkdir},
		Approval: Approval{By: ByOwner}, Chronicle: Chronicle{Redact: true},
	}
	written := struct {
		*Charter
		Rations rationingKeys `toml:"rationing"`
	}{Charter: charter}
	if err := toml.Unmarshal(doc.text, &written); err != nil {
		return nil, doc.syntaxError(err)
	}
	charter.Name, charter.Path = file.Name, file.Path
	charter.source, charter.Digest = doc, fmt.Sprintf("%x", sha256.Sum256(file.Content))
	if len(charter.Changes) > 0 {
		charter.Text = doc.withoutSecrets(charter.Env)
	}
	if err := cmp.Or(doc.checkValues(charter), doc.checkRationing(written.Rations, &charter.Rationing)); err != nil {
		return nil, err
	}
	return charter, nil
}

// A document is a Charter's text, kept so that errors can give a line.
type document struct {
	path     string
	text     []byte
	offsets  map[string]int            // by place, such as policy[2].verdict
	lengths  map[string]int            // of the lists of tables
	literals map[string]unstable.Range // where each variable's value is written
}

func (d *document) has(place string) bool {
	_, found := d.offsets[place]
	return found
}

func (d *document) errorAt(offset int, format string, args ...any) *api.Error {
	line := 1 + bytes.Count(d.text[:offset], []byte("\n"))
	return api.Errorf(api.KindRequest, "%s:%d: %s", d.path, line, fmt.Sprintf(format, args...))
}

// invalid blames a place, or the table around it if the key is missing.
func (d *document) invalid(place, format string, args ...any) *api.Error {
	written := place
	if dot := strings.LastIndexByte(place, '.'); dot >= 0 && !d.has(place) {
		written = place[:dot]
	}
	return d.errorAt(d.offsets[written], "%s %s", place, fmt.Sprintf(format, args...))
}

func (d *document) syntaxError(err error) *api.Error {
	where := d.path
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		where = fmt.Sprintf("%s:%d", d.path, line)
	}
	return api.Errorf(api.KindRequest, "%s: not valid TOML: %.200s", where, strings.TrimPrefix(err.Error(), "toml: ")).
		WithFix("correct the file, and save it as UTF-8")
}
