package citadel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/approval"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
)

const (
	// commitListLimit bounds the lists in a commit's result.
	commitListLimit = 40
	// maxHeldRecorded bounds the items in the event of a held commit.
	maxHeldRecorded = 200
)

// Commit writes a task's changes to its folder, all or nothing, if policy lets
// it. Once it has begun, it finishes whether or not the caller stays.
func (s *Service) Commit(caller Caller, request api.CommitRequest) (result api.CommitResult, err error) {
	caller = caller.uninterrupted()
	c, release, err := s.holdOnFolder(caller, request.Task, "commit", "to")
	if err != nil {
		return result, err
	}
	defer release()
	if err := c.checkCommitApproval(caller, request); err != nil {
		return result, err
	}
	record := c.record()
	stage := files.StageRequest{Copy: record.Copy, Limit: commitListLimit, Marked: record.Marked}
	if stage.Selection, err = c.locate(request.Selection, request.Task.Cwd); err != nil {
		return result, err
	}
	rules, err := s.changeRules(caller, c)
	if err != nil {
		return result, err
	} else if rules.unreadable != nil {
		return result, rules.unreadable
	}
	byOther := rules.approvedByOther()
	if byOther {
		request.Approved, request.Remember = "", false
	}
	stage.Approved = request.Approved
	if grant, granted := s.Approvals.Grant(c.id, api.SubjectCommit); granted && grant.ByOther == byOther && request.Approved == "" {
		stage.Approved, request.Remember = grant.Binding, grant.Remember
	}
	var facts api.Facts
	result.Ruling, stage.Kinds = rules.judge(facts), rules.needsKinds()
	caller.judge = func(found api.Facts) api.Verdict {
		facts, result.Ruling = found, rules.judge(found)
		return result.Ruling.Verdict
	}
	pending := store.Checkpoint{Number: record.Commits + 1, Partial: len(request.Paths) > 0}
	staged, applied, err := s.write(caller, c, pending, func(ref files.CommitRef) (staged files.Staged, err error) {
		stage.CommitRef = ref
		err = s.ask(caller, c.account, files.CallStage, stage, &staged)
		return staged, err
	})
	result.Task, result.Changes, result.Digest = c.describe(), staged.Changes, staged.Reviewed
	if err == nil && staged.Held {
		result.Held, err = s.hold(caller, c, result, request.Approved != "")
		if err == nil && result.Ruling.Verdict == api.Ask {
			err = c.askToCommit(caller, result, byOther)
		}
	}
	if !applied {
		return result, err
	}
	s.Approvals.Withdraw(c.id, func(question approval.Question) bool { return question.Subject == api.SubjectCommit })
	result.Checkpoint, result.Merged = record.Commits+1, staged.Merged
	if request.Remember && result.Ruling.Verdict == api.Ask {
		if result.Remembered, err = s.remember(caller, c, rules, facts); err != nil {
			caller.notice("the commit is made, but its rules were not remembered: %v", err)
		}
	}
	return result, nil
}

// hold records a commit that policy has stopped, and returns the refusal.
func (s *Service) hold(caller Caller, c *citadel, result api.CommitResult, approvedOther bool) (*api.Error, error) {
	judgements := result.Ruling.Judgements
	var held strings.Builder
	for _, judgement := range judgements[:min(len(judgements), maxHeldRecorded)] {
		for _, rule := range judgement.Rules {
			fmt.Fprintf(&held, "%s\t%s\n", rule, judgement.Subject)
		}
	}
	event := c.event(caller, "workspace", "commit", "reviewed", result.Digest, "held", held.String())
	event.Verdict = string(policy.Ask)
	refusal := api.Errorf(api.KindApproval, "the changes wait for approval; nothing was committed")
	switch {
	case result.Ruling.Verdict != api.Ask:
		event.Verdict = string(policy.Deny)
		refusal = api.Errorf(api.KindPolicy, "%s; nothing was committed", policy.ReasonDenied).
			WithFix("take the denied changes back in the task, or commit the others by naming them after --")
	case approvedOther:
		refusal.Cause = "the changes are not those that were reviewed; nothing was committed"
	}
	refusal.RequestID = caller.RequestID
	if err := s.Chronicle.Record(event); err != nil {
		return nil, errUnrecorded("nothing was committed", err)
	}
	return refusal, nil
}

// askToCommit leaves a question about held changes, in place of any about other changes.
func (c *citadel) askToCommit(caller Caller, held api.CommitResult, byOther bool) error {
	const named = 5
	c.service.Approvals.Withdraw(c.id, func(question approval.Question) bool {
		return question.Subject == api.SubjectCommit && question.Binding != held.Digest
	})
	var subjects, rules []string
	for _, judgement := range held.Ruling.Judgements {
		subjects, rules = append(subjects, judgement.Subject), append(rules, judgement.Rules...)
	}
	if len(subjects) > named {
		subjects = append(subjects[:named], fmt.Sprintf("%d more", len(subjects)-named))
	}
	slices.Sort(rules)
	decision, err := c.ask(caller.Context, approval.Question{Binding: held.Digest, Approval: api.Approval{
		Subject: api.SubjectCommit, Action: strings.Join(subjects, ", "), Rule: strings.Join(slices.Compact(rules), ", "), Rememberable: !byOther,
	}}, byOther, approval.NeverWait)
	if held.Held.Approval, held.Held.ByOther = decision.Approval.ID, byOther; byOther {
		held.Held.Cause = "the changes wait for an administrator's approval; nothing was committed"
	}
	if api.IsKind(err, api.KindApproval) {
		return nil // the queue is full, but `commit --approve` does not need it
	}
	return err
}

// Undo takes back a task's newest commit that stands, in the folder and in the copy.
func (s *Service) Undo(caller Caller, ref api.TaskRef) (result api.UndoResult, err error) {
	caller = caller.uninterrupted()
	c, release, err := s.holdOnFolder(caller, ref, "undo", "in")
	if err != nil {
		return result, err
	}
	defer release()
	record := c.record()
	if result.Task = c.describe(); len(record.Checkpoints) == 0 {
		return result, nil
	}
	newest := record.Checkpoints[len(record.Checkpoints)-1]
	pending := store.Checkpoint{Number: newest.Number, Changes: newest.Changes, Undo: true}
	_, applied, err := s.write(caller, c, pending, func(ref files.CommitRef) (staged files.Staged, err error) {
		err = s.ask(caller, c.account, files.CallStageUndo, files.UndoRequest{CommitRef: ref, Copy: record.Copy, Of: newest.Layer}, &staged)
		return staged, err
	})
	if applied {
		result.Checkpoint, result.Changes = newest.Number, newest.Changes
	}
	return result, err
}

// describeWrite is what the events of a commit or an undo say of it.
func describeWrite(pending store.Checkpoint) []string {
	return []string{"checkpoint", strconv.Itoa(pending.Number), "digest", pending.Digest, "changes", strconv.Itoa(pending.Changes)}
}
