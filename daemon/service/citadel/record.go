package citadel

import (
	"slices"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
)

// callerEvent starts a Chronicle entry for something that is allowed. Meta
// alternates keys and values, and an empty value is left out.
func callerEvent(caller Caller, tool, action string, meta ...string) chronicle.Entry {
	entry := chronicle.Entry{
		Owner: caller.UID, Tool: tool, Action: action, Verdict: string(policy.Allow), ExitCode: -1,
		Meta: map[string]string{"actor": caller.actor()},
	}
	addMeta(&entry, append(meta, "request_id", caller.RequestID, "tenant", caller.Tenant, "via", caller.via(), "channel", string(caller.Acting.Channel))...)
	return entry
}

func addMeta(entry *chronicle.Entry, meta ...string) {
	for pair := range slices.Chunk(meta, 2) {
		if pair[1] != "" {
			entry.Meta[pair[0]] = pair[1]
		}
	}
}

// transact stores a change and the events that tell of it, or neither.
func (s *Service) transact(change func(*bbolt.Tx) error, events ...chronicle.Entry) error {
	err := s.Store.Update(func(tx *bbolt.Tx) error {
		if err := s.Chronicle.RecordIn(tx, events...); err != nil {
			return err
		}
		return change(tx)
	})
	if err != nil {
		return errUnrecorded("that was not done", err)
	}
	return nil
}

func errUnrecorded(outcome string, err error) error {
	return api.Errorf(api.KindEnvironment, "%s, because it could not be recorded: %v", outcome, api.AsError(err)).
		WithFix("free space on the state directory's disk; `runeward doctor` shows it")
}

// findToAudit returns a task whose Chronicle the caller may read. Its full id also finds a removed task.
func (s *Service) findToAudit(caller Caller, ref api.TaskRef) (*citadel, error) {
	c, err := s.find(caller, ref)
	if api.IsKind(err, api.KindNotFound) {
		if c = s.anyonesTask(ref.Name); c != nil && (caller.audits(c.account) || s.seesAll(caller)) {
			err = nil
		}
	}
	return c, err
}
