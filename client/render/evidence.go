package render

import "github.com/runeward/runeward/client/evidence"

// Verification says what was proved of an exported file, and what was not.
type Verification struct {
	Verified      bool             `json:"verified"`
	Events        int              `json:"events"`
	KeyID         string           `json:"key_id,omitempty"`
	SignerChecked bool             `json:"signer_checked"`
	Complete      bool             `json:"complete"`
	Selection     string           `json:"selection,omitempty"`
	SealedAt      string           `json:"sealed_at,omitempty"`
	Renumbered    bool             `json:"renumbered,omitempty"`
	Losses        int              `json:"losses,omitempty"` // places at which the record says that it lost events
	Policies      []VerifiedPolicy `json:"policies,omitempty"`
	Error         string           `json:"error,omitempty"`
	BadEvent      int              `json:"bad_event,omitempty"` // its place in the file, from 1
}

// VerifiedPolicy is one whose text fits its digest.
type VerifiedPolicy struct {
	Name   string `json:"name"`
	Role   string `json:"role,omitempty"`
	SHA256 string `json:"sha256"`
}

// VerificationOf sums up a file that has verified.
func VerificationOf(file *evidence.Verified, signerChecked bool) Verification {
	v := Verification{Verified: true, Events: len(file.Events), KeyID: file.KeyID, SignerChecked: signerChecked}
	if file.Seal != nil {
		v.Complete, v.Selection, v.SealedAt = true, file.Seal.Selection, file.Seal.Time
	}
	for i := range file.Events {
		event := &file.Events[i]
		v.Renumbered = v.Renumbered || event.Meta[evidence.MetaOriginSeq] != ""
		if event.Tool == evidence.LossTool && event.Action == evidence.LossAction {
			v.Losses++
		}
	}
	if file.Cover != nil {
		for _, policy := range file.Cover.Policies() {
			v.Policies = append(v.Policies, VerifiedPolicy{policy.Name, policy.Role, policy.SHA256})
		}
	}
	return v
}

// Verification prints a success.
func (p *Printer) Verification(v Verification) {
	p.Line("verified %s · signed by key %s", count(v.Events, "event"), v.KeyID)
	for i, policy := range v.Policies {
		if i > 0 {
			p.Line("also under %s (%s) · sha256 %s", policy.Name, policy.Role, policy.SHA256)
		} else {
			p.Line("policy %s · sha256 %s", policy.Name, policy.SHA256)
		}
	}
	switch {
	case v.Complete:
		p.Line("complete: %s, as of %s", v.Selection, v.SealedAt)
	case v.Policies != nil:
		p.Line("completeness is not proved: the file has no seal, so events may be missing, and no signature covers the policy")
	default:
		p.Line("completeness is not proved: the file has no seal, so events may be missing")
	}
	if v.Renumbered {
		p.Line("the events are renumbered copies from some tasks, not the whole Chronicle")
	}
	if v.Losses > 0 {
		p.Line("some events were lost before they could be stored: see the file's %s", count(v.Losses, evidence.LossAction+" event"))
	}
	if v.SignerChecked {
		p.Line("the signer is the one that --key names")
	} else {
		p.Line("the signer was not checked: anyone can make a key; name the one that you expect with --key")
	}
}
