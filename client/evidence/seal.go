package evidence

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
)

// sealPrefix starts what a seal signs, so that no event's signature is a seal's.
const sealPrefix = "runeward-seal/v1:"

// Seal says that a bundle holds all that was selected at a time. It is no link
// of the chain, so a file that is cut back to where an earlier one ended lacks one.
type Seal struct {
	Time      string `json:"time"`
	Selection string `json:"selection"` // in words
	Count     int    `json:"count"`
	Hashes    string `json:"hashes_sha256"` // of the events' hashes, one after the other
	Sig       string `json:"sig"`
}

func (s *Seal) message(scope string) string {
	return sealPrefix + preimage(nil).text("chronicle", scope, s.Time, s.Selection).number(int64(s.Count)).text(s.Hashes).sum()
}

// message ties the cover to one bundle, by the signature of its seal.
func (c *Cover) message(bundle *Seal) string {
	p := preimage(nil).text("evidence", c.Format, c.GeneratedAt, c.Version, bundle.Sig).number(int64(1 + len(c.Others)))
	for _, policy := range c.Policies() {
		p = p.text(policy.Name, policy.Role, policy.Source, policy.Image, policy.SHA256).number(int64(len(policy.Findings)))
		for _, finding := range policy.Findings {
			p = p.text(finding.Severity, finding.Field, finding.Message).number(int64(finding.Line)).text(finding.Fix)
		}
	}
	return sealPrefix + p.sum()
}

// Policies returns Policy, then Others.
func (c *Cover) Policies() []Policy { return append([]Policy{c.Policy}, c.Others...) }

func (e *Event) wantsSeal() bool { return e.Meta[MetaSeal] != "" }

// checkSeal follows the check of the events.
func (b *Bundle) checkSeal(key ed25519.PublicKey) error {
	switch held := len(b.Events); {
	case held == 0: // as any export is, once it has been stripped of everything
		return &EventError{Place: 1, Err: errors.New("it is missing: the bundle holds no events")}
	case b.Seal == nil:
		if i := slices.IndexFunc(b.Events, func(e Event) bool { return e.wantsSeal() }); i >= 0 {
			return b.blame(i, "it is from a sealed export, and the bundle's seal was removed")
		}
		return nil
	case !signedBy(key, b.Seal.message(b.Scope), b.Seal.Sig):
		return errors.New("the bundle's seal or scope was changed")
	case held < b.Seal.Count:
		return &EventError{Place: held + 1, Err: fmt.Errorf("it is missing: the seal counts %d events", b.Seal.Count)}
	case held > b.Seal.Count:
		return b.blame(max(b.Seal.Count, 0), "it was added after the bundle was sealed")
	}
	hashes := sha256.New()
	for i := range b.Events {
		_, _ = io.WriteString(hashes, b.Events[i].Hash)
	}
	if hex.EncodeToString(hashes.Sum(nil)) != b.Seal.Hashes {
		return &EventError{Place: 1, Err: errors.New("the seal is that of other events")}
	}
	return nil
}

func (b *Bundle) blame(index int, why string) error {
	return &EventError{Place: index + 1, Seq: b.Events[index].Seq, Err: errors.New(why)}
}
