package citadel

import (
	"context"
	"io"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/chronicle"
)

// ExportRecord writes a sealed bundle or evidence file of events that the caller may read.
func (s *Service) ExportRecord(caller Caller, request api.RecordRequest, to io.Writer) error {
	if request.Task != nil {
		// A full id also finds a task that gc has deleted; the Chronicle knows whose it was.
		if c, err := s.findToAudit(caller, *request.Task); err == nil {
			request.Task = &api.TaskRef{Name: c.id}
		} else if !api.IsKind(err, api.KindNotFound) || !s.Chronicle.Knows(request.Task.Name) {
			return err
		}
	}
	reader := chronicle.Reader{UID: caller.UID, SeesAll: s.seesAll(caller)}
	for _, a := range s.auditable(caller) {
		reader.Others = append(reader.Others, a.uid)
	}
	// A door's whole Chronicle is all that its caller may read.
	reader.Extracts = caller.Acting.Admin || caller.Acting.Auditor || !caller.IsTenant() && caller.Acting.Channel != ""
	return s.Chronicle.Export(to, reader, request)
}

// PublicKey returns the key that verifies the Chronicle.
func (s *Service) PublicKey(Caller, struct{}) (api.PublicKey, error) {
	return evidence.Describe(s.Chronicle.PublicKey()), nil
}

// VerifyChronicle checks the whole stored chain. A broken one is its result, not its error.
func (s *Service) VerifyChronicle(caller Caller, _ struct{}) (api.ChainCheck, error) {
	checked, err := s.Chronicle.Verify(caller.Context)
	if err != nil {
		return api.ChainCheck{Error: err.Error()}, caller.Context.Err()
	}
	return api.ChainCheck{OK: true, Events: checked}, nil
}

// ScrubOutput masks what a task's command has printed, by the rules for its events.
func (s *Service) ScrubOutput(caller Caller, ref api.TaskRef, text string) (string, error) {
	c, err := s.findToAudit(caller, ref)
	if err != nil {
		return "", err
	}
	regime := s.Chronicle.RegimeOf(c.id)
	return regime.Scrub(text, c.fetched.secrets()), nil
}

// AtStop runs end if the daemon is told to stop before cancel is called, so that no stalled reader of an export keeps it.
func (s *Service) AtStop(end func()) (cancel func() bool) { return context.AfterFunc(s.stopping, end) }
