package citadel

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/approval"
)

// principals are those who have acted in a tenant's task. Any of them may be behind its next question.
type principals struct {
	mu    sync.Mutex
	known map[string]bool
}

// principal is equal only for the same token of the same patron's, or the same Unix user.
func (c Caller) principal() string {
	who := c.asker()
	if !who.IsTenant() {
		return fmt.Sprintf("uid:%d", who.UID)
	}
	return fmt.Sprintf("uid:%d/%s", who.Patron, cmp.Or(c.Acting.Holder, c.actor()))
}

func (p *principals) add(caller Caller) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known == nil {
		p.known = map[string]bool{}
	}
	p.known[caller.principal()] = true
}

func (p *principals) list() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.known))
}

// askers are all who may be behind a question: it keeps those from before a restart.
func (s *Service) askers(question approval.Question) []string {
	if c := s.anyonesTask(question.Task); c != nil {
		return append(c.actors.list(), question.Askers...)
	}
	return question.Askers
}

// decidesUnder reports whether a token's patterns for approvals cover a Charter.
func (c Caller) decidesUnder(charter string) bool {
	patterns := c.Acting.ApprovalCharters
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, charter)
		return matched
	})
}

// seesQuestion reports whether a question is on the caller's own list.
func (s *Service) seesQuestion(caller Caller, question api.Approval) bool {
	who, a := caller.asker(), s.knownAccount(question.Owner)
	switch {
	case a == nil:
		return false
	case !who.IsTenant():
		return caller.reaches(a)
	case caller.Acting.Approves:
		return caller.decidesUnder(question.Charter) && a.tenant() != "" && a.patron() == who.Patron
	}
	return caller.audits(a)
}

// checkDecider refuses a caller who may answer no question at all.
func checkDecider(caller Caller) error {
	switch {
	case caller.Acting.Channel == api.ChannelMCP:
		return api.Errorf(api.KindPermission, "nothing is approved or denied over MCP").
			WithFix("a person answers with `runeward approve`, or in the dashboard")
	case caller.asker().IsTenant() && !caller.Acting.Approves:
		return api.Errorf(api.KindPermission, "%s may not approve or deny", caller.actor()).WithFix("ask a principal that has can_approve")
	}
	return nil
}

// mayApprove is for a question that the caller sees. Admin says whether its Unix user is an administrator.
func mayApprove(caller Caller, admin bool, question api.Approval, askers []string) bool {
	switch {
	case checkDecider(caller) != nil:
		return false
	case question.Tenant != "":
		return !question.ByOther || admin && !slices.Contains(askers, caller.principal())
	case question.Owner == caller.UID:
		return !question.ByOther
	}
	return admin
}

// checkCommitApproval is for a commit that carries its own approval.
func (c *citadel) checkCommitApproval(caller Caller, request api.CommitRequest) error {
	if request.Approved == "" && !request.Remember {
		return nil
	}
	switch err := checkDecider(caller); {
	case err != nil:
		return err
	case caller.asker().IsTenant() && !caller.decidesUnder(c.charterName()):
		return api.Errorf(api.KindPermission, "%s may not approve under the Charter of task %s", caller.actor(), c.id).
			WithFix("ask a principal whose approval_profiles match it")
	case request.Remember && c.account.tenant() != "":
		return api.Errorf(api.KindPermission, "a tenant keeps no rules").WithFix("approve without remembering, or change the Charter")
	}
	return nil
}

func (c *citadel) charterName() string { return charterName(c.record().Charter) }
