package api

import (
	"cmp"
	"path"
	"strings"
)

// Verbs of change rules, each with its request and result.
const (
	VerbPolicy      = "policy"       // PolicyRequest → Policy
	VerbAllowChange = "allow-change" // AllowChangeRequest → AllowResult
)

// Verdict is what change rules make of an effect.
type Verdict string

// Verdicts, from the most lenient to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Ruling is the worst verdict on a set of changes, and its grounds.
type Ruling struct {
	Verdict    Verdict     `json:"verdict"`
	Judgements []Judgement `json:"judgements"`
}

// Judgement is the verdict on one effect.
type Judgement struct {
	Subject string   `json:"subject"`
	Verdict Verdict  `json:"verdict"`
	Rules   []string `json:"rules"`
	Reason  string   `json:"reason,omitempty"` // of the first of Rules that gives one
}

// FileKind is a file's extension, or else its name, in lower case.
func FileKind(file string) string {
	name := path.Base(file)
	return strings.ToLower(cmp.Or(name[strings.LastIndexByte(name, '.')+1:], name))
}

// PolicyRequest asks which change rules apply in a directory.
type PolicyRequest struct {
	Cwd string `json:"cwd"`
	// Builtin names the built-in Charter to describe instead, or with Switch to use from now on.
	Builtin string `json:"builtin,omitempty"`
	Switch  bool   `json:"switch,omitempty"`
}

// Policy is the change rules that apply in one place.
type Policy struct {
	Name      string          `json:"policy"` // a built-in Charter's, or "custom"
	Charters  []PolicyCharter `json:"charters"`
	Narrowing []PolicyCharter `json:"narrowing,omitempty"` // untrusted, or the administrator's
}

// PolicyCharter is a Charter that has change rules. A built-in one has no Path.
type PolicyCharter struct {
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	Text string `json:"text,omitempty"` // left out of one that only narrows
}

// AllowChangeRequest previews a rule for Path or for Kind, and with Save stores it.
type AllowChangeRequest struct {
	Path   string `json:"path,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Rule   string `json:"rule,omitempty"`   // empty means the usual one for a path, or for a kind
	Folder string `json:"folder,omitempty"` // absolute and free of symlinks; empty means everywhere
	Save   bool   `json:"save,omitempty"`
}
