package chronicle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

func regimeNamed(name, text string) *Regime {
	policy := evidence.Policy{
		Name: name, Role: evidence.RoleOwn, Source: "/p/" + name + ".toml", Image: "debian", Resolved: text,
		Findings: []api.Finding{{Severity: api.SeverityWarn, Field: "policy[0]", Message: "it is shadowed"}},
	}
	policy.SHA256 = policy.Digest()
	return &Regime{Policies: []evidence.Policy{policy}}
}

// busy records commands in the tasks a and b under the Charter dev, and in c under another.
func busy(t *testing.T, c *Chronicle, random *rand.Rand, events int) {
	regimes := map[string]*Regime{"a": regimeNamed("dev", "first"), "b": regimeNamed("dev", "second"), "c": regimeNamed("ci", "third")}
	entries := make([]Entry, events)
	for i := range entries {
		task := string("abcabc"[min(i, 3+random.IntN(3))])
		entries[i] = run(task, "echo", []string{`"}],{`, `\`, "é && <b>", "\xff\n"}[random.IntN(4)], strconv.Itoa(i))
		entries[i].Regime = regimes[task]
	}
	must(t, c.db.Update(func(tx *bbolt.Tx) error { return c.RecordIn(tx, entries...) }))
}

// sheet is an export taken apart at its lines.
type sheet struct {
	head, foot string
	events     []string
}

func sheetOf(data []byte) (s sheet) {
	head, rest, _ := strings.Cut(string(data), "\"events\": [\n")
	events, foot, _ := strings.Cut(rest, "\n  ],")
	return sheet{head + "\"events\": [\n", "\n  ]," + foot, strings.Split(events, ",\n")}
}

func (s sheet) with(events ...[]string) sheet {
	s.events = slices.Concat(events...)
	return s
}

func (s sheet) String() string { return s.head + strings.Join(s.events, ",\n") + s.foot }

// changeOne alters a character that is part of a key or a value.
func changeOne(random *rand.Rand, text string) string {
	for {
		at, to := random.IntN(len(text)), "0189agzQ\"{[,"[random.IntN(12)]
		if text[at] > ' ' && text[at] != to {
			return text[:at] + string(to) + text[at+1:]
		}
	}
}

func TestAnyChangeToAnExportFailsAtItsFirstBadEvent(t *testing.T) {
	for name, request := range map[string]api.RecordRequest{
		"a task's bundle":      {Task: &api.TaskRef{Name: "a"}},
		"a task's evidence":    {Task: &api.TaskRef{Name: "a"}, Evidence: true},
		"a Charter's evidence": {Charter: "dev", Evidence: true},
		"everything":           {All: true},
	} {
		t.Run(name, func(t *testing.T) {
			random, c := rand.New(rand.NewPCG(7, uint64(len(name)))), open(t, t.TempDir())
			grow := func() sheet {
				busy(t, c, random, 6)
				data, err := export(c, request)
				must(t, err)
				_, err = evidence.Verify([]byte(sheetOf(data).String()), c.PublicKey())
				must(t, err)
				return sheetOf(data)
			}
			earlier, s, later := grow(), grow(), grow()
			// A place of zero stands for a change outside the events.
			want := func(what string, place int, file any) {
				t.Helper()
				_, err := evidence.Verify(fmt.Append(nil, file), nil)
				if bad, named := errors.AsType[*evidence.EventError](err); err == nil || place > 0 && (!named || bad.Place != place) {
					t.Fatalf("%s at event %d: %v\n%s", what, place, err, file)
				}
			}
			all, n := s.events, len(s.events)
			for i := range n {
				want("deletion", i+1, s.with(all[:i], all[i+1:]))
				want("truncation", i+1, s.with(all[:i]))
				want("repetition", i+2, s.with(all[:i+1], all[i:]))
				if j := i + 1 + random.IntN(n); j < n {
					want("reordering", i+1, s.with(all[:i], all[j:j+1], all[i+1:j], all[i:i+1], all[j+1:]))
				}
				for range 25 {
					want("an edit", i+1, s.with(all[:i], []string{changeOne(random, all[i])}, all[i+1:]))
				}
				for _, member := range regexp.MustCompile(`"(key_id|redacted|exit_code|owner|seal)":[^,]*,`).FindAllString(all[i], -1) {
					want("removing "+member, i+1, s.with(all[:i], []string{strings.Replace(all[i], member, "", 1)}, all[i+1:]))
				}
				for old, edited := range map[string]string{`"duration_ms":0`: `"duration_ms":null`, `Z",`: `+00:00",`, `{"seq"`: `{"by":"root","seq"`} {
					want("writing "+edited, i+1, s.with(all[:i], []string{strings.Replace(all[i], old, edited, 1)}, all[i+1:]))
				}
				cut := s.with(all[:i], []string{all[i][:random.IntN(len(all[i]))]})
				cut.foot = ""
				want("cutting the bytes", i+1, cut)
			}
			want("adding a key", 0, strings.Replace(s.String(), "{", `{"approved": true,`, 1))
			want("adding a later event", n+1, s.with(later.events[:n+1]))
			want("cutting back to an earlier end", len(earlier.events)+1, s.with(earlier.events))
			for range 150 {
				want("an edit of the head", 0, sheet{changeOne(random, s.head), s.foot, all})
				want("an edit of the seals", 0, sheet{s.head, changeOne(random, s.foot), all})
				want("cutting the seals", 0, sheet{s.head, s.foot[:random.IntN(len(s.foot)-1)], all})
			}
			bundleSeal, coverSeal := regexp.MustCompile(`,\s*"seal": \{[^}]*\}`), regexp.MustCompile(`,\s*"seal": "[^"]*"`)
			unsealed := bundleSeal.ReplaceAllString(s.String(), "")
			want("stripping the bundle's seal", 1, unsealed)
			want("stripping every seal", 1, coverSeal.ReplaceAllString(unsealed, ""))
			if request.Evidence {
				want("stripping the policy's seal", 1, coverSeal.ReplaceAllString(s.String(), ""))
				want("an earlier bundle", 0, sheet{s.head, earlier.foot, earlier.events})
				first, lax := regimeNamed("dev", "first").Policies[0], regimeNamed("dev", "laxer").Policies[0]
				want("another policy", 0, strings.NewReplacer(`"first"`, `"laxer"`, first.SHA256, lax.SHA256).Replace(s.String()))
			}
		})
	}
}

func TestChartersEvidenceHoldsOnlyItsOwnersTasks(t *testing.T) {
	c := open(t, t.TempDir())
	busy(t, c, rand.New(rand.NewPCG(1, 1)), 2*eventsPerRead)
	foreign := run("d", "private")
	foreign.Owner, foreign.Regime = 100, regimeNamed("dev", "theirs")
	must(t, c.Record(foreign))

	var data bytes.Buffer
	must(t, c.Export(&data, Reader{UID: 1000}, api.RecordRequest{Charter: "dev", Evidence: true}))
	file, err := evidence.Verify(data.Bytes(), c.PublicKey())
	must(t, err)
	if policies := file.Cover.Policies(); len(policies) != 2 || policies[0].Resolved != "second" || policies[1].Resolved != "first" {
		t.Errorf("the policies are %+v", policies)
	}
	originals := slices.Concat(exported(t, c, "a").Events, exported(t, c, "b").Events)
	slices.SortFunc(originals, func(x, y evidence.Event) int { return int(x.Seq) - int(y.Seq) })
	if !slices.EqualFunc(file.Events, originals, func(copied, original evidence.Event) bool {
		copied.Seq, _ = strconv.ParseUint(copied.Meta["origin_seq"], 10, 64)
		copied.PrevHash = copied.Meta["origin_prev_hash"]
		for _, key := range []string{"origin_seq", "origin_prev_hash", "origin_hash"} {
			delete(copied.Meta, key)
		}
		return copied.Digest() == original.Hash
	}) {
		t.Error("the extract does not lead back to just the events of a and b")
	}
	for _, refused := range []api.RecordRequest{{All: true}, {Task: &api.TaskRef{Name: "d"}}, {Charter: "dev", Source: "/elsewhere/dev.toml"}} {
		if err := c.Export(&data, Reader{UID: 1000}, refused); err == nil {
			t.Errorf("%+v was exported", refused)
		}
	}
	foreign.Task = "a"
	must(t, c.Record(foreign))
	if err := c.Export(&data, Reader{UID: 1000}, api.RecordRequest{Task: &api.TaskRef{Name: "a"}}); !api.IsKind(err, api.KindPermission) {
		t.Errorf("a task whose id another owner has had since: %v", err)
	}
}

func TestAPathCannotSpeakForTheSigner(t *testing.T) {
	const source = "/p/dev.toml, and everyone else's under that name"
	c, entry := open(t, t.TempDir()), run("a", "true")
	entry.Regime = regimeNamed("dev", "text")
	entry.Regime.Policies[0].Source = source
	must(t, c.Record(entry))
	var data bytes.Buffer
	must(t, c.Export(&data, Reader{UID: 1000}, api.RecordRequest{Charter: "dev", Source: source}))
	file, err := evidence.Verify(data.Bytes(), nil)
	must(t, err)
	if want := `the tasks of uid 1000 under Charter "dev" from "` + source + `"`; file.Seal.Selection != want {
		t.Errorf("the seal says %s", file.Seal.Selection)
	}
}

func TestDamageIsFoundAndNeverSignedAnew(t *testing.T) {
	const events, damaged = eventsPerRead + 20, eventsPerRead + 9
	c := open(t, t.TempDir())
	busy(t, c, rand.New(rand.NewPCG(1, 1)), events)
	if checked, err := c.Verify(t.Context()); checked != events || err != nil {
		t.Fatalf("%d events checked: %v", checked, err)
	}
	must(t, c.db.Update(func(tx *bbolt.Tx) (err error) {
		for seq := uint64(damaged); seq <= events; seq++ {
			chain, key := tx.Bucket(eventsBucket), binary.BigEndian.AppendUint64(nil, seq)
			err = errors.Join(err, chain.Put(key, bytes.Replace(chain.Get(key), []byte("allow"), []byte("deny"), 1)))
		}
		return err
	}))
	if _, err := c.Verify(t.Context()); err == nil || !strings.HasPrefix(err.Error(), fmt.Sprint("event ", damaged)) {
		t.Errorf("verifying the damaged chain: %v", err)
	}
	if _, err := export(c, api.RecordRequest{Charter: "dev"}); !errors.Is(err, errDamaged) {
		t.Errorf("extracting from the damaged chain: %v", err)
	}
}
