package evidence

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Scopes of a bundle. An empty scope means ScopeAll.
const (
	ScopeAll           = "all"
	ScopeSessionPrefix = "session:" // followed by the session's id
)

// Bundle is a run of events with the key that signed them.
type Bundle struct {
	KeyID     string  `json:"key_id"`
	PublicKey string  `json:"public_key"` // standard base64
	Scope     string  `json:"scope,omitempty"`
	Events    []Event `json:"events"`
}

// ParseBundle reads a bundle's JSON. It refuses unknown and repeated keys,
// which would show a reader text that no signature covers.
func ParseBundle(data []byte) (*Bundle, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var bundle Bundle
	// Unmarshal goes first: it bounds the nesting and refuses trailing text.
	err := json.Unmarshal(data, &bundle)
	if err == nil {
		err = checkKeys(json.NewDecoder(bytes.NewReader(data)), "")
	}
	if err != nil {
		return nil, fmt.Errorf("not a Chronicle bundle: %w", err)
	}
	return &bundle, nil
}

// checkKeys reads the next value, which lies under the key parent.
func checkKeys(decoder *json.Decoder, parent string) error {
	opening, err := decoder.Token()
	if _, nested := opening.(json.Delim); err != nil || !nested {
		return err
	}
	seen := map[string]bool{}
	for decoder.More() {
		key := parent
		if opening == json.Delim('{') {
			token, err := decoder.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string)
			if seen[key] || !knownKey(parent, key) {
				return fmt.Errorf("unknown or repeated key %.64q", key)
			}
			seen[key] = true
		}
		if err := checkKeys(decoder, key); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

func knownKey(parent, key string) bool {
	switch key {
	case "key_id":
		return true
	case "public_key", "scope", "events":
		return parent != "events"
	case "seq", "time", "session_id", "sandbox", "profile", "tool", "action", "args", "verdict",
		"exit_code", "duration_ms", "meta", "redacted", "payload_hash", "prev_hash", "hash", "sig":
		return parent != ""
	default:
		return parent == "meta"
	}
}

// Verify checks that the bundle's key signed every event, and that none was
// changed, moved, or removed from before the last. Whether that key is the
// daemon's is for the caller to check, by KeyID.
func (b *Bundle) Verify() error {
	key, err := base64.StdEncoding.DecodeString(b.PublicKey)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return errors.New("public_key is not an ed25519 key in base64")
	}
	if id := KeyID(key); b.KeyID != id {
		return fmt.Errorf("key_id is %.64q, but the public key's id is %s", b.KeyID, id)
	}
	session, partial := strings.CutPrefix(b.Scope, ScopeSessionPrefix)
	if !partial && b.Scope != "" && b.Scope != ScopeAll {
		return fmt.Errorf("unknown scope %.64q", b.Scope)
	}
	if len(b.Events) == 0 {
		return errors.New("the bundle holds no events")
	}
	previous := &Event{}
	for i := range b.Events {
		event := &b.Events[i]
		err := event.checkSignature(key, b.KeyID)
		if err == nil {
			err = event.checkFollows(previous, partial)
		}
		if err == nil && partial && event.SessionID != session {
			err = errors.New("it belongs to another session")
		}
		if err != nil {
			return fmt.Errorf("event %d (seq %d): %w", i+1, event.Seq, err)
		}
		previous = event
	}
	return nil
}

func (e *Event) checkSignature(key ed25519.PublicKey, keyID string) error {
	if e.Hash != e.Digest() {
		return errors.New("its content does not match its hash")
	}
	if e.KeyID != "" && e.KeyID != keyID {
		return errors.New("it names another key")
	}
	signature, err := base64.StdEncoding.DecodeString(e.Sig)
	if err != nil || !ed25519.Verify(key, []byte(e.Hash), signature) {
		return errors.New("its signature is not valid")
	}
	return nil
}

// checkFollows checks the links to the bundle's previous event, which is zero for the first.
func (e *Event) checkFollows(previous *Event, partial bool) error {
	consecutive := e.Seq == previous.Seq+1
	sessionPrev, linked := e.Meta[MetaSessionPrev]
	switch {
	case e.Seq <= previous.Seq:
		return errors.New("it is out of order")
	case !partial && !consecutive, partial && linked && sessionPrev != previous.Hash:
		return errors.New("the event before it is missing or out of order")
	case consecutive && e.PrevHash != previous.Hash:
		return errors.New("it does not link to the event before it")
	}
	return nil
}
