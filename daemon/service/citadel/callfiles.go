package citadel

import (
	"bytes"
	"errors"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/guest"
)

var errEnough = errors.New("the output is full")

// useFile has the sandbox do a file tool's work.
func (e *execution) useFile(r *room) (err error) {
	c := e.call
	request := guest.FileRequest{Tool: c.Tool, Root: e.citadel.record().Workdir, Path: c.path}
	var content []byte
	switch c.Tool {
	case api.CallSearch:
		request.Query = c.Text
	case api.CallWrite:
		if err := e.admitWrite(r); err != nil {
			return err
		}
		content = []byte(c.Text)
	}
	var text bounded
	c.leadsTo, err = r.sandbox.UseFile(e.caller.Context, request, content, func(piece guest.Piece) error {
		if c.Tool == api.CallSearch && !e.mayShowHits(piece.Path) {
			return nil
		}
		if _ = text.take(bytes.NewReader(piece.Text)); text.cut {
			return errEnough
		}
		return nil
	})
	switch {
	case errors.Is(err, sandbox.ErrEnded):
		return api.Errorf(api.KindConflict, "the sandbox ended during %s of %q", c.Tool, c.Path).WithFix("try again")
	case text.cut && c.Tool == api.CallRead: // a client would write the part back for the whole
		return api.Errorf(api.KindRequest, "%q is larger than %d MiB", c.Path, api.MaxCallBytes>>20).WithFix("read parts of it with a shell command")
	case err != nil && !text.cut:
		return err
	case c.Tool == api.CallSearch:
		c.stdout = e.scrub(text.String())
	default: // content and names are used again, so nothing is hidden on a guess
		c.stdout = e.terms.regime.Mask(text.String(), e.citadel.fetched.secrets())
	}
	c.stderr = text.cutNotice("the output")
	return nil
}

// mayShowHits is true of a file that can be read, or that asks by the rule under which this search was approved.
func (e *execution) mayShowHits(path string) bool {
	decision := e.terms.policy.Judge(policy.Action{Tool: string(api.CallRead), Text: path, Argv: []string{path}})
	return decision.Verdict == policy.Allow || decision.Verdict == policy.Ask && e.call.approvalID != "" && decision.Rule == e.call.decision.Rule
}

// admitWrite holds a write to the disk's room and the task's limit beforehand, since it is not stopped halfway.
func (e *execution) admitWrite(r *room) error {
	size := int64(len(e.call.Text))
	if headroom, err := e.headroom(e.citadel.account); err != nil {
		return err
	} else if size > headroom {
		return api.Errorf(api.KindBudget, "there is no room for %d bytes more", size).WithFix(freeSpaceFix)
	}
	warden, err := e.newWarden(r.sandbox)
	if err != nil {
		return err
	}
	defer warden.close()
	if growth := &warden.growth; growth.limit > 0 && size > 0 && growth.onDisk+size >= growth.limit {
		return growth.exceeded(warden.limits, growth.onDisk+size)
	}
	return nil
}
