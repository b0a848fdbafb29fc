package chronicle

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

// Export writes a sealed bundle or evidence file. It knows a task only by its
// full id. No transaction is open while it writes.
func (c *Chronicle) Export(to io.Writer, reader Reader, request api.RecordRequest) error {
	now := time.Now().UTC().Format(time.RFC3339Nano) // first, so that all that was queued by then is stored
	if err := c.Flush(); err != nil {
		return err
	}
	s, err := c.choose(reader, request)
	if err != nil {
		return err
	}
	var cover *evidence.Cover
	if request.Evidence {
		if len(s.policies) == 0 {
			return api.Errorf(api.KindRequest, "the Chronicle has no policy for %s", s.words).WithFix("`runeward chronicle export` gives the events alone")
		}
		cover = &evidence.Cover{Format: evidence.Format, GeneratedAt: now, Version: api.Version, Policy: s.policies[0], Others: s.policies[1:]}
	}
	scope, count, seqAt := evidence.ScopeAll, s.head, func(i uint64) uint64 { return i + 1 }
	if len(s.tasks) > 0 {
		count, seqAt = uint64(len(s.seqs)), func(i uint64) uint64 { return s.seqs[i] }
	}
	if len(s.tasks) == 1 {
		scope = evidence.ScopeSessionPrefix + s.tasks[0]
	}
	file := evidence.NewWriter(to, c.key, scope, evidence.Seal{Time: now, Selection: s.words}, cover)
	copied := extract{key: c.key}
	for done := uint64(0); done < count; done += eventsPerRead {
		events, err := c.load(min(count-done, eventsPerRead), func(i uint64) uint64 { return seqAt(done + i) })
		if err == nil && !reader.SeesAll {
			err = reader.checkOwns(events)
		}
		if err == nil && len(s.tasks) > 1 {
			err = copied.reissue(events)
		}
		for i := 0; i < len(events) && err == nil; i++ {
			err = file.Add(events[i].Hash, events[i].JSON)
		}
		if err != nil {
			return err
		}
	}
	return file.Seal()
}

// checkOwns guards against two owners' tasks that have had the same id, one after the other.
func (r Reader) checkOwns(events []Stored) error {
	// Within a JSON string the quotes would be escaped.
	mark := fmt.Appendf(nil, `%q:"`, metaOwner)
	for _, event := range events {
		_, rest, _ := bytes.Cut(event.JSON, mark)
		if owner, _, _ := bytes.Cut(rest, []byte(`"`)); !r.reads(string(owner)) {
			return api.Errorf(api.KindPermission, "another owner's task has had the same id").WithFix("ask an administrator to export it")
		}
	}
	return nil
}

// An extract is several tasks' events as a chain of their own. The format has
// no scope between one task and everything, and other tasks' events must stay out.
type extract struct {
	key  ed25519.PrivateKey
	head evidence.Event
}

// reissue replaces the events by their copies, each of which says what it was.
func (x *extract) reissue(stored []Stored) error {
	events, public := make([]evidence.Event, len(stored)), x.key.Public().(ed25519.PublicKey)
	// Nothing is signed anew that the key has not signed before.
	if bad, err := evidence.OnEveryCore(len(events), func(i int) error { return events[i].Decode(stored[i].JSON, public) }); err != nil {
		return fmt.Errorf("%w: the event with seq %d: %w", errDamaged, stored[bad].Seq, err)
	}
	for i := range events {
		event := &events[i]
		event.Meta[evidence.MetaOriginSeq] = strconv.FormatUint(event.Seq, 10)
		event.Meta["origin_prev_hash"], event.Meta["origin_hash"] = event.PrevHash, event.Hash
		event.Seq, event.PrevHash = x.head.Seq+1, x.head.Hash
		event.Hash = event.Digest()
		x.head = *event
	}
	return signAll(x.key, events, stored)
}
