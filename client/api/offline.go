package api

// Calls that [ToolsProgram] answers with no daemon.
const (
	OfflineList     = "list"     // []CharterFile → []CharterSummary
	OfflinePrint    = "print"    // CharterFile → Resolved
	OfflineValidate = "validate" // []CharterFile → []Validation
	OfflineTest     = "test"     // TestRequest → TestReport
	OfflineScaffold = "scaffold" // a name, or none for all → []Template
	OfflineLearn    = "learn"    // LearnRequest → Proposals
	OfflineSign     = "sign"     // SignRequest → Signed
	OfflineVerify   = "verify"   // VerifyRequest → Signed
	OfflineKeygen   = "keygen"   // nothing → KeyPair
	OfflinePush     = "push"     // PushRequest → Archive
	OfflinePull     = "pull"     // PullRequest → Archive
)

// SignatureSuffix is added to a Charter's path to name its detached signature.
const SignatureSuffix = ".sig"

// MaxSignatureSize bounds a file that holds a signature or a key, in bytes.
const MaxSignatureSize = 4 << 10

// MessageSigner may precede a request. Its body is the public key by which the caller wants every Charter signed.
const MessageSigner = "signer"

// A NamedText is a file as the client read it.
type NamedText struct {
	Path    string
	Content []byte
}

// CharterSummary is a line of list. A Charter that does not load has only its name, path and error.
type CharterSummary struct {
	Name    string `json:"name"`
	Path    string `json:"path"`
	Host    string `json:"host,omitempty"`
	Image   string `json:"image,omitempty"`
	Engine  string `json:"engine,omitempty"`
	Network string `json:"network,omitempty"` // the verdict on hosts that no rule names
	Error   string `json:"error,omitempty"`
}

// Resolved is a Charter with its defaults filled in and its secrets redacted.
type Resolved struct {
	Name   string `json:"name"`
	Path   string `json:"path"`
	Text   string `json:"resolved"`
	SHA256 string `json:"sha256"` // of Text
}

// Validation is what validate found in one Charter.
type Validation struct {
	Name     string    `json:"name"`
	Path     string    `json:"path,omitempty"`
	Findings []Finding `json:"findings"`
}

// FindingOf describes why a Charter, or its field, cannot be used.
func FindingOf(field string, err error) Finding {
	failure := AsError(err)
	return Finding{Severity: SeverityError, Field: field, Message: failure.Cause, Fix: failure.Fix}
}

// TestRequest asks how a Charter judges some actions.
type TestRequest struct {
	Charter CharterFile
	File    NamedText // holds [[case]] tables, if it has a path
	Inline  []string  // each is KEY=VALUE,...
}

// CaseResult is the verdict on one case.
type CaseResult struct {
	Name    string `json:"name"`
	Tool    string `json:"tool"`
	Action  string `json:"action"`
	Expect  string `json:"expect"`
	Verdict string `json:"verdict"`
	Rule    string `json:"rule"`
	Reason  string `json:"reason,omitempty"`
	Passed  bool   `json:"passed"`
}

// TestReport has a result for each case, in order.
type TestReport struct {
	Cases  []CaseResult `json:"cases"`
	Passed int          `json:"passed"`
	Failed int          `json:"failed"`
}

// Template is a ready-made part of a Charter.
type Template struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Text    string `json:"toml"`
}

// PastAction is what rules can be learnt from in a verified event.
type PastAction struct {
	Tool, Action, Verdict string
	OfRequest             bool // the verdict is on one request, not on its connection
}

// LearnRequest asks for rules that repeat past verdicts.
type LearnRequest struct {
	Actions []PastAction
}

// Proposal is a rule for one action, or for one host if Tool is "net".
type Proposal struct {
	Tool    string `json:"tool"`
	Action  string `json:"action"`
	Verdict string `json:"verdict"`
	Why     string `json:"why,omitempty"` // no rule can say just this
}

// Proposals are sorted by tool and action.
type Proposals struct {
	Rules   []Proposal `json:"rules"`
	Omitted []Proposal `json:"omitted"`
	Text    string     `json:"toml"`
}

// SignRequest asks for a detached signature.
type SignRequest struct {
	Charter NamedText
	Key     []byte // base64
}

// VerifyRequest asks whether Key made Signature.
type VerifyRequest struct {
	Charter        NamedText
	Signature, Key []byte
}

// Signed says which key signed a file.
type Signed struct {
	Path      string `json:"path"`
	Verified  bool   `json:"verified"`
	KeyID     string `json:"key_id,omitempty"`
	Error     string `json:"error,omitempty"`
	Signature string `json:"-" cbor:"signature"` // the content of its .sig file
}

// KeyPair holds keys in base64.
type KeyPair struct {
	Private string `json:"private_key,omitempty"`
	Public  string `json:"public_key"`
	KeyID   string `json:"key_id"`
}

// PushRequest signs a policy and stores it in a registry.
type PushRequest struct {
	Ref, Engine, Query string
	Policy             NamedText
	Key                []byte // base64
	PlainHTTP          bool
}

// PullRequest fetches an archive. With no Key, its signer is not checked.
type PullRequest struct {
	Ref       string
	Key       []byte
	PlainHTTP bool
}

// Archive is a signed policy in a registry.
type Archive struct {
	Ref      string `json:"ref"`
	Digest   string `json:"digest"`
	Engine   string `json:"engine"`
	Query    string `json:"query,omitempty"`
	Verified bool   `json:"verified"`
	KeyID    string `json:"key_id,omitempty"` // only if Verified
	Policy   string `json:"policy,omitempty"`
}
