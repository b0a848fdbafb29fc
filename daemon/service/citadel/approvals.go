package citadel

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/approval"
)

// retryWindow is how long a question stays open for a command or a commit, which its user can try again.
const retryWindow = 24 * time.Hour

// ask puts a question about the task. No action waits longer than the host's timeout.
func (c *citadel) ask(ctx context.Context, question approval.Question, byOther bool, patience approval.Patience) (api.Decision, error) {
	timeout := c.service.config.Load().ApprovalTimeout
	question.Task, question.Owner, question.Folder, question.ByOther = c.id, c.account.uid, c.record().Folder.Path, byOther
	question.Tenant, question.Charter, question.Askers = c.account.tenant(), c.charterName(), c.actors.list()
	question.Rememberable = question.Rememberable && question.Tenant == "" // a tenant keeps no rules
	question.Created = time.Now()
	question.Expires = question.Created.Add(timeout)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.service.stopping, cancel)()
	if patience != approval.GiveUp {
		question.Expires = question.Created.Add(retryWindow)
		defer time.AfterFunc(timeout, cancel).Stop()
	}
	return c.service.Approvals.Ask(ctx, question, patience)
}

func unapproved(answer api.Answer) string {
	switch answer {
	case api.Denied:
		return "denied by approver"
	case api.Expired:
		return "nobody answered in time"
	}
	return "its question was withdrawn"
}

// followQuestions tells a command's client of those questions of its task that match.
func (e *execution) followQuestions(match func(api.Approval) bool) (leave func()) {
	return e.Approvals.Listen(approval.Audience{
		Follows: func(question api.Approval) bool { return question.Task == e.citadel.id && match(question) },
		Answers: func(question api.Approval) bool { return e.request.Answers && !question.ByOther },
		Emit:    e.caller.Emit,
	})
}

func isOfARunningCommand(question api.Approval) bool {
	return question.Subject == api.SubjectConnection || question.Subject == api.SubjectRequest ||
		question.Subject == api.SubjectCommand && question.Program != ""
}

// ListApprovals returns the open questions, or watches them until the caller leaves.
func (s *Service) ListApprovals(caller Caller, request api.ApprovalsRequest) ([]api.Approval, error) {
	admin, all := caller.Unix().IsAdmin(), request.All && !caller.IsTenant()
	if all && !admin {
		return nil, errNotAdmin("see other users' questions")
	}
	follows := func(question api.Approval) bool { return all || s.seesQuestion(caller, question) }
	if request.Watch {
		defer s.Approvals.Listen(approval.Audience{
			Follows: follows, Backlog: true, Emit: caller.Emit,
			Answers: func(question api.Approval) bool {
				return mayApprove(caller, admin, question, s.askers(approval.Question{Approval: question}))
			},
		})()
		select {
		case <-caller.Context.Done():
			return nil, nil
		case <-s.stopping.Done():
			return nil, api.Errorf(api.KindEnvironment, "the daemon is stopping; the open questions are kept")
		}
	}
	open := []api.Approval{}
	for _, question := range s.Approvals.List(follows) {
		open = append(open, question.Approval)
	}
	return open, nil
}

// Decide answers a question. Its owner can always deny it.
func (s *Service) Decide(caller Caller, request api.DecideRequest) (api.Decision, error) {
	if err := checkDecider(caller); err != nil {
		return api.Decision{}, err
	}
	question, err := s.findQuestion(caller, request.ID)
	switch {
	case err != nil:
		return api.Decision{}, err
	case request.Approve && !mayApprove(caller, caller.Unix().IsAdmin(), question.Approval, s.askers(question)):
		return api.Decision{}, api.Errorf(api.KindPermission, "the policy of task %s wants somebody else to approve", question.Task).
			WithFix("ask an administrator to run `runeward approve %s`", question.ID)
	case request.Remember && (!request.Approve || !question.Rememberable):
		return api.Decision{}, api.Errorf(api.KindRequest, "this answer cannot be remembered").WithFix("drop --remember")
	}
	ruling := caller.ruling(request.Approve)
	ruling.Remember = request.Remember
	if request.Remember && question.Subject == api.SubjectConnection {
		saved, err := s.offerTo(question.Owner, caller, api.AllowResult{Rule: question.Offer, Saved: true})
		if err != nil {
			return api.Decision{}, err
		}
		ruling.Remembered = &saved.Rule
	}
	return s.Approvals.Decide(question, ruling)
}

func (c Caller) ruling(approve bool) approval.Ruling {
	return approval.Ruling{Approver: c.actor(), Via: c.via(), Channel: c.Acting.Channel, Approve: approve}
}

// findQuestion takes an id or a prefix of one. Another account's needs its full id.
func (s *Service) findQuestion(caller Caller, id string) (approval.Question, error) {
	admin := caller.IsAdmin()
	found := s.Approvals.List(func(question api.Approval) bool {
		return question.Owner == caller.UID && strings.HasPrefix(question.ID, id) && s.seesQuestion(caller, question) ||
			question.ID == id && (admin || s.seesQuestion(caller, question))
	})
	const fix = "`runeward approvals` lists the open ones"
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return approval.Question{}, api.Errorf(api.KindRequest, "%d questions are open", len(found)).WithFix("name one by its id; " + fix)
	case id == "":
		return approval.Question{}, api.Errorf(api.KindNotFound, "no question is open")
	}
	return approval.Question{}, api.Errorf(api.KindNotFound, "no open question %.40q", id).WithFix(fix)
}

// answerByRule approves the held connections that a new rule lets pass.
func (s *Service) answerByRule(caller Caller, rule api.Rule) {
	own := s.Approvals.List(func(question api.Approval) bool { return question.Owner == caller.UID })
	ruling := caller.ruling(true)
	ruling.Remembered = &rule
	questions := slices.DeleteFunc(own, func(question approval.Question) bool {
		return !question.Rememberable || !isAbout(rule, question)
	})
	for _, question := range questions {
		// It may just have been answered.
		_, _ = s.Approvals.Decide(question, ruling)
	}
}

// forgetRequestAnswers is for the start and the end of each command. Otherwise one that
// runs on, such as a server, would carry leave for a push over to all that come later.
func (c *citadel) forgetRequestAnswers() {
	c.service.Approvals.Forget(c.id, func(question approval.Question) bool { return question.Subject == api.SubjectRequest })
}

// forgetAnswersOf keeps an answer that became a rule from outlasting it.
func (s *Service) forgetAnswersOf(a *account, rule api.Rule) {
	for _, c := range a.live() {
		s.Approvals.Forget(c.id, func(question approval.Question) bool { return isAbout(rule, question) })
	}
}

func isAbout(rule api.Rule, question approval.Question) bool {
	return question.Subject == api.SubjectConnection &&
		question.Offer.Host == rule.Host && question.Offer.Port == rule.Port && covers(rule, question.Folder)
}

// dropQuestions is for a task that is removed.
func (c *citadel) dropQuestions() {
	c.service.Approvals.Withdraw(c.id, func(approval.Question) bool { return true })
}
