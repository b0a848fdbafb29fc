package evidence

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// chainOf signs one event for each letter, which names its session.
func chainOf(sessions string) *Bundle {
	public := testKey.Public().(ed25519.PublicKey)
	bundle := &Bundle{KeyID: KeyID(public), PublicKey: base64.StdEncoding.EncodeToString(public), Scope: ScopeAll}
	head, latest := "", map[string]string{}
	for i, session := range strings.Split(sessions, "") {
		event := Event{
			Seq: uint64(i + 1), Time: time.Unix(1_700_000_000, 5), SessionID: session, Tool: "shell",
			Action: "ls -l", Args: []string{"ls", "-l"}, Verdict: "deny", PrevHash: head,
			Meta: map[string]string{MetaSessionPrev: latest[session]},
		}
		event.Sign(testKey)
		head, latest[session] = event.Hash, event.Hash
		bundle.Events = append(bundle.Events, event)
	}
	return bundle
}

func (b *Bundle) verify() error {
	data, err := json.Marshal(b)
	if err == nil {
		_, err = Verify(data, nil)
	}
	return err
}

func sessionOf(bundle *Bundle, session string) *Bundle {
	bundle.Scope = ScopeSessionPrefix + session
	bundle.Events = slices.DeleteFunc(bundle.Events, func(e Event) bool { return e.SessionID != session })
	return bundle
}

func TestDigestFollowsTheFormat(t *testing.T) {
	event := Event{
		Seq: 7, Time: time.Date(2030, 1, 2, 4, 4, 5, 600_000_000, time.FixedZone("", 3600)),
		SessionID: "s", Sandbox: "b", Profile: "p", Tool: "shell", Action: "é x", Args: []string{"é", "x"},
		Verdict: "deny", ExitCode: -1, DurationMS: 12, Meta: map[string]string{"z": "1", "a": ""},
		Redacted: true, PayloadHash: "payload", PrevHash: "prev",
	}
	hash := sha256.New()
	for value := range strings.SplitSeq("7|2030-01-02T03:04:05.6Z|s|b|p|shell|é x|2|é|x|deny|-1|12|2|a||z|1|1|payload|prev", "|") {
		hash.Write(append([]byte{0, 0, 0, 0, 0, 0, 0, byte(len(value))}, value...))
	}
	if got, want := event.Digest(), hex.EncodeToString(hash.Sum(nil)); got != want {
		t.Errorf("digest %s, want %s", got, want)
	}
}

func TestVerifyFindsTampering(t *testing.T) {
	otherKey := ed25519.NewKeyFromSeed([]byte(strings.Repeat("x", ed25519.SeedSize)))
	for name, tamper := range map[string]func(*Bundle){
		"verdict":        func(b *Bundle) { b.Events[1].Verdict = "allow" },
		"argument split": func(b *Bundle) { b.Events[1].Args = []string{"ls-", "l"} },
		"time":           func(b *Bundle) { b.Events[1].Time = b.Events[1].Time.Add(1) },
		"link dropped":   func(b *Bundle) { b.Events[1].Meta = nil },
		"rehashed":       func(b *Bundle) { e := &b.Events[len(b.Events)-1]; e.Action = "x"; e.Hash = e.Digest() },
		"another signer": func(b *Bundle) { b.Events[1].Sign(otherKey); b.Events[1].KeyID = "" },
		"unsigned":       func(b *Bundle) { b.Events[1].Sig = "" },
		"reordered":      func(b *Bundle) { b.Events[1], b.Events[2] = b.Events[2], b.Events[1] },
		"repeated":       func(b *Bundle) { b.Events = slices.Insert(b.Events, 1, b.Events[1]) },
		"middle removed": func(b *Bundle) { b.Events = slices.Delete(b.Events, 1, 2) },
		"start removed":  func(b *Bundle) { b.Events = b.Events[1:] },
		"emptied":        func(b *Bundle) { b.Events = nil },
		"key id":         func(b *Bundle) { b.KeyID = "0000000000000000" },
		"short key":      func(b *Bundle) { b.PublicKey = "AAAA" },
		"other session":  func(b *Bundle) { b.Scope = ScopeSessionPrefix + "b" },
		"unknown scope":  func(b *Bundle) { b.Scope = "some" },
	} {
		for _, bundle := range []*Bundle{chainOf("babaaba"), sessionOf(chainOf("babaaba"), "a")} {
			scope := bundle.Scope
			if err := bundle.verify(); err != nil {
				t.Fatalf("untouched bundle of scope %s: %v", scope, err)
			}
			if tamper(bundle); bundle.verify() == nil {
				t.Errorf("%s, scope %s: the bundle still verifies", name, scope)
			}
		}
	}
}

func TestSessionLinksAreOptional(t *testing.T) {
	bundle := sessionOf(chainOf("baba"), "a")
	for i := range bundle.Events {
		bundle.Events[i].Meta = nil
		bundle.Events[i].Sign(testKey)
	}
	if err := bundle.verify(); err != nil {
		t.Error(err)
	}
}

func TestOtherWritersMayAddKeysOutsideTheEvents(t *testing.T) {
	bundle, policy := indented(chainOf("ab")), Policy{Name: "dev"}
	good := fmt.Sprintf(`{"format": %q, "host": {"tags": [1]}, "policy": {"name": "dev", "sha256": %q, "note": null}, "chronicle": {"count": 2, %s}`,
		Format, policy.Digest(), bundle[1:])
	if _, err := Verify([]byte(good), nil); err != nil {
		t.Fatal(err)
	}
	for name, bad := range map[string]string{
		"events beside the bundle": strings.Replace(good, `"host"`, `"events": `+string(indented(chainOf("abab").Events))+`, "host"`, 1),
		"a key in another case":    strings.Replace(good, `"count": 2`, `"Scope": "all"`, 1),
	} {
		if _, err := Verify([]byte(bad), nil); err == nil {
			t.Errorf("%s: verified", name)
		}
	}
}

func TestSealsThatCountNothingFail(t *testing.T) {
	var empty bytes.Buffer
	cover := &Cover{Format: Format}
	cover.Policy.SHA256 = cover.Policy.Digest()
	if err := NewWriter(&empty, testKey, ScopeAll, Seal{}, cover).Seal(); err != nil {
		t.Fatal(err)
	}
	bundle := chainOf("a")
	bundle.Seal = &Seal{Count: -1}
	bundle.Seal.Sig = sign(testKey, bundle.Seal.message(bundle.Scope))
	stripped := empty.String()[:strings.LastIndex(empty.String(), ",")] + "}"
	for _, file := range []string{empty.String(), stripped, string(indented(bundle))} {
		if _, err := Verify([]byte(file), nil); err == nil || !strings.HasPrefix(err.Error(), "event 1") {
			t.Errorf("%v\n%s", err, file)
		}
	}
}

func TestVerifyReadsStrictly(t *testing.T) {
	data, err := json.MarshalIndent(chainOf("ab"), "", " ")
	if err != nil {
		t.Fatal(err)
	}
	good := string(data)
	if _, err := Verify([]byte("\ufeff"+strings.ReplaceAll(good, "\n", "\r\n")), nil); err != nil {
		t.Fatalf("a bundle with BOM and CRLF does not verify: %v", err)
	}
	for name, bad := range map[string]string{
		"empty":        "",
		"cut short":    good[:len(good)/2],
		"trailing":     good + "{}",
		"second list":  strings.Replace(good, `"scope"`, `"events": [], "scope"`, 1),
		"deep":         strings.Repeat("[", 1<<20),
		"unsigned key": strings.Replace(good, `"verdict"`, `"approved_by": "root", "verdict"`, 1),
		"repeated key": strings.Replace(good, `"verdict"`, `"verdict": "allow", "verdict"`, 1),
		"folded key":   strings.Replace(good, `"verdict"`, `"verdict": "allow", "Verdict"`, 1),
	} {
		if _, err := Verify([]byte(bad), nil); err == nil {
			t.Errorf("%s: verified", name)
		}
	}
}
