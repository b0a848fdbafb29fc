package citadel

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/request"
)

const maxDecisions = 128

// timeline is one reader's place in a task's Chronicle. It queues nothing, so a stalled reader costs nothing.
type timeline struct {
	citadel *citadel
	kinds   []api.LogKind
	send    func(context.Context, []api.LogEvent) error
	after   uint64 // the sequence number that the reader has reached
}

// Log sends a task's events in batches. Send may block until its context ends.
func (s *Service) Log(caller Caller, request api.TimelineRequest, send func(context.Context, []api.LogEvent) error) error {
	for _, kind := range request.Kinds {
		if !slices.Contains(api.LogKinds(), kind) {
			return api.Errorf(api.KindRequest, "no events are of the kind %.40q", kind).WithFix("use one of %s", api.LogKinds())
		}
	}
	c, err := s.findToAudit(caller, request.Task)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(caller.Context)
	defer end()
	defer context.AfterFunc(s.stopping, end)()

	s.flushForReader(caller)
	t := &timeline{citadel: c, kinds: request.Kinds, send: send}
	newest, err := t.seek(request.Tail)
	switch {
	case err != nil:
	case request.Follow:
		err = t.follow(ctx, caller)
	default:
		err = t.sendUpTo(ctx, newest) // a busy task must not keep a plain reader for ever
	}
	if err != nil && s.stopping.Err() != nil {
		return api.Errorf(api.KindEnvironment, "the daemon is stopping").WithFix("try again once it has restarted")
	}
	return err
}

// flushForReader lets a reader see what is stored even when the disk is full.
func (s *Service) flushForReader(caller Caller) {
	if err := s.Chronicle.Flush(); err != nil {
		caller.notice("the latest events are missing: %v", err)
	}
}

// seek moves to just before the last tail events, if that is set, and returns the newest sequence number.
func (t *timeline) seek(tail *int) (newest uint64, _ error) {
	found := 0
	for event, err := range t.citadel.service.Chronicle.Backward(t.citadel.id) {
		newest = max(newest, event.Seq)
		if err != nil || tail == nil {
			return newest, err
		}
		if found >= *tail {
			t.after = event.Seq
			break
		}
		if t.selects(event) {
			found++
		}
	}
	return newest, nil
}

func (t *timeline) follow(ctx context.Context, caller Caller) error {
	c := t.citadel
	for {
		changed := c.service.Chronicle.Changed(c.id)
		removed := c.removed()
		if removed {
			c.awaitUnlocked() // removal has more to record before it lets go
			c.service.flushForReader(caller)
		}
		if err := t.sendUpTo(ctx, math.MaxUint64); err != nil || removed {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *citadel) awaitUnlocked() {
	c.mu.Lock()
	defer c.mu.Unlock()
}

func (t *timeline) sendUpTo(ctx context.Context, last uint64) error {
	for t.after < last && ctx.Err() == nil {
		events, err := t.citadel.service.Chronicle.After(t.citadel.id, t.after)
		if len(events) == 0 {
			return err
		}
		var batch []api.LogEvent
		for _, event := range events {
			if t.after = event.Seq; event.Seq <= last && t.selects(event) {
				batch = append(batch, describeEvent(event))
			}
		}
		if len(batch) > 0 {
			if err := t.send(ctx, batch); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (t *timeline) selects(event evidence.Event) bool {
	return len(t.kinds) == 0 || slices.Contains(t.kinds, kindOf(event)) ||
		event.Verdict == string(policy.Deny) && slices.Contains(t.kinds, api.LogRefusal) ||
		cmp.Or(event.Meta["secrets"], event.Meta["credential"]) != "" && slices.Contains(t.kinds, api.LogSecret)
}

func kindOf(event evidence.Event) api.LogKind {
	switch event.Tool {
	case charter.ToolShell, charter.ToolTerminal:
		return api.LogCommand
	case "exec":
		return api.LogProgram
	case "refusal", "approval", "secret", toolPort:
		return api.LogKind(event.Tool)
	case "workspace":
		if strings.HasPrefix(event.Action, "commit") || strings.HasPrefix(event.Action, "undo") {
			return api.LogCommit
		}
	case toolEgress:
		switch {
		case event.Meta["method"] != "":
			return api.LogRequest
		case event.Meta["secrets"] != "" && event.Meta["outcome"] == "":
			return api.LogSecret
		}
		return api.LogConnection
	}
	return api.LogTask
}

func describeEvent(event evidence.Event) api.LogEvent {
	meta := maps.Clone(event.Meta)
	delete(meta, evidence.MetaSessionPrev)
	delete(meta, evidence.MetaSeal)
	return api.LogEvent{
		Seq: event.Seq, Time: event.Time, Kind: kindOf(event), Tool: event.Tool, Action: event.Action, Args: event.Args,
		Verdict: event.Verdict, ExitCode: event.ExitCode, DurationMS: event.DurationMS, Meta: meta,
	}
}

// Perimeter returns a task's latest network decisions.
func (s *Service) Perimeter(caller Caller, ref api.TaskRef) (perimeter api.Perimeter, _ error) {
	c, err := s.findToAudit(caller, ref)
	if err != nil {
		return perimeter, err
	}
	s.flushForReader(caller)
	for event, err := range s.Chronicle.Backward(c.id) {
		if err != nil {
			return perimeter, err
		}
		if kind := kindOf(event); kind == api.LogConnection || kind == api.LogRequest {
			if perimeter.Decisions = append(perimeter.Decisions, describeDecision(event)); len(perimeter.Decisions) == maxDecisions {
				break
			}
		}
	}
	slices.Reverse(perimeter.Decisions)
	return perimeter, nil
}

func describeDecision(event evidence.Event) api.NetworkDecision {
	meta := event.Meta
	decision := api.NetworkDecision{
		Timestamp: event.Time, Host: event.Action, Allow: event.Verdict == string(policy.Allow), Verdict: event.Verdict,
		Reason: cmp.Or(meta["reason"], meta["rule"], meta["outcome"]), Rule: meta["rule"], Outcome: api.Outcome(meta["outcome"]), Program: meta["program"],
		Endpoint: meta["endpoint"], Protocol: meta["protocol"], Method: meta["method"], Path: meta["path"], Tool: meta["tool"],
		Effect: meta["effect"], ReasonCode: meta["reason_code"], Credential: meta["credential"], Binary: meta["binary"],
	}
	if binaries := meta["binaries"]; binaries != "" {
		decision.Binaries = strings.Split(binaries, "\n")
	}
	decision.BinaryEnforced = decision.Binaries != nil || decision.ReasonCode == string(request.Binary)
	if host, port, err := net.SplitHostPort(event.Action); err == nil {
		number, _ := strconv.ParseUint(port, 10, 16)
		decision.Host, decision.Port = host, uint16(number)
	}
	if address, err := netip.ParseAddr(decision.Host); err == nil {
		decision.IP = address.String()
	}
	return decision
}
