// Package evidence defines the Chronicle's signed events and verifies them offline.
//
// It needs no daemon. Every field of an event but its hash, key id and signature
// is covered by the hash, and all else in a sealed file by a seal.
package evidence

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"time"
)

// Keys of an event's meta that verification reads.
const (
	// MetaSessionPrev holds the hash of the session's previous event. A session's
	// bundle skips sequence numbers, so only this shows where one was removed.
	MetaSessionPrev = "session_prev_hash"
	// MetaSeal marks an event that is exported only under a seal, so that none can be stripped.
	MetaSeal = "seal"
	// MetaOriginSeq marks a renumbered copy, and holds the original's number.
	MetaOriginSeq = "origin_seq"
)

// The tool and action of an event that stands for others, which could not be stored.
const (
	LossTool   = "chronicle"
	LossAction = "witnesses-lost"
)

// Event is one entry of the Chronicle. All its text is valid UTF-8.
type Event struct {
	Seq         uint64            `json:"seq"`
	Time        time.Time         `json:"time"`
	SessionID   string            `json:"session_id"`
	Sandbox     string            `json:"sandbox"`
	Profile     string            `json:"profile"` // the Charter's name
	Tool        string            `json:"tool"`
	Action      string            `json:"action"`
	Args        []string          `json:"args,omitempty"`
	Verdict     string            `json:"verdict"`
	ExitCode    int               `json:"exit_code"` // -1 if nothing ran
	DurationMS  int64             `json:"duration_ms"`
	Meta        map[string]string `json:"meta,omitempty"`
	Redacted    bool              `json:"redacted"`
	PayloadHash string            `json:"payload_hash,omitempty"` // set with Redacted; see [PayloadDigest]
	PrevHash    string            `json:"prev_hash"`
	Hash        string            `json:"hash"`
	KeyID       string            `json:"key_id,omitempty"`
	Sig         string            `json:"sig,omitempty"`
}

// Digest computes what the event's Hash must be.
func (e *Event) Digest() string {
	return make(preimage, 0, 1024).
		text(strconv.FormatUint(e.Seq, 10), e.Time.UTC().Format(time.RFC3339Nano)).
		text(e.SessionID, e.Sandbox, e.Profile, e.Tool, e.Action).
		list(e.Args).
		text(e.Verdict).
		number(int64(e.ExitCode)).
		number(e.DurationMS).
		pairs(e.Meta).
		flag(e.Redacted).
		text(e.PayloadHash, e.PrevHash).
		sum()
}

// Sign sets the event's Hash, KeyID and Sig.
func (e *Event) Sign(key ed25519.PrivateKey) {
	e.Hash = e.Digest()
	e.SignHash(key)
}

// SignHash is Sign for an event that has its Hash.
func (e *Event) SignHash(key ed25519.PrivateKey) {
	e.KeyID = KeyID(key.Public().(ed25519.PublicKey))
	e.Sig = sign(key, e.Hash)
}

// PayloadDigest hashes an event's text as it was before redaction.
func PayloadDigest(action string, args []string, meta map[string]string) string {
	return preimage(nil).text(action).list(args).pairs(meta).sum()
}

// KeyID is the short name of a public key.
func KeyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
}

// A preimage is a run of values, each behind its length, so that no two runs share bytes.
type preimage []byte

func (p preimage) text(values ...string) preimage {
	for _, value := range values {
		p = append(binary.BigEndian.AppendUint64(p, uint64(len(value))), value...)
	}
	return p
}

func (p preimage) number(n int64) preimage { return p.text(strconv.FormatInt(n, 10)) }

func (p preimage) flag(set bool) preimage {
	if set {
		return p.number(1)
	}
	return p.number(0)
}

func (p preimage) list(values []string) preimage {
	return p.number(int64(len(values))).text(values...)
}

func (p preimage) pairs(values map[string]string) preimage {
	p = p.number(int64(len(values)))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p = p.text(key, values[key])
	}
	return p
}

func (p preimage) sum() string {
	sum := sha256.Sum256(p)
	return hex.EncodeToString(sum[:])
}
