package chronicle

import (
	"regexp"
	"time"
)

const (
	// maxSearched is how much of an event's text patterns are run over: more than it can keep.
	maxSearched = 4 * maxActionBytes
	// A search is linear, but finding every match need not be. Past this
	// allowance for a text, what has not been searched is masked.
	searchTime, searchTimePerByte = 500 * time.Millisecond, 2 * time.Microsecond
)

// Patterns leave alone the daemon's own words and ids, by which events are found and linked.
var (
	toolsWithFixedActions = []string{"sandbox", "workspace", "approval", "session", "chronicle"}
	linkKeys              = []string{
		"actor", "request_id", "policy_sha256", "policy_layers", "phase", "count", "session", "turn", "steps", "step", "step_id", "pid", "parent",
		"approval_id", "approver", "decision", "checkpoint", "changes", "digest", "approved", "reviewed", "fork_of", "rule", "outcome",
	}
)

// patterns are the Charters' own masks.
type patterns []*regexp.Regexp

// patterns accepts a nil regime.
func (r *Regime) patterns() patterns {
	if r == nil {
		return nil
	}
	r.compile.Do(func() {
		for _, text := range r.Patterns {
			pattern, err := regexp.Compile(text)
			if err != nil {
				pattern = regexp.MustCompile(`(?s).+`) // a Charter's always compile, so the record is damaged
			}
			r.masks = append(r.masks, pattern)
		}
	})
	return r.masks
}

// mark marks what matches in the first limit bytes of text, and all that lies past them.
func (p patterns) mark(text string, hidden []bool, limit int) {
	if len(p) == 0 {
		return
	}
	if len(text) > limit {
		fill(hidden[limit:len(text)])
		text = text[:limit]
	}
	p.markUntil(time.Now().Add(searchTime+time.Duration(len(text))*searchTimePerByte), text, hidden)
}

// markEach follows mark over the joined arguments, for patterns that are anchored to one.
func (p patterns) markEach(args []string, hidden []bool) {
	deadline, at := time.Now().Add(searchTime), 0
	for _, arg := range args[:min(len(args), maxArgs)] {
		if at+len(arg) > maxSearched {
			return
		}
		p.markUntil(deadline, arg, hidden[at:])
		at += len(arg) + 1
	}
}

func (p patterns) markUntil(deadline time.Time, text string, hidden []bool) {
	for _, pattern := range p {
		for most, searched := 4, 0; ; most *= 4 {
			if time.Now().After(deadline) {
				fill(hidden[searched:len(text)])
				break
			}
			matches := pattern.FindAllStringIndex(text, most)
			for _, match := range matches {
				fill(hidden[match[0]:match[1]])
				searched = match[1]
			}
			if len(matches) < most {
				break
			}
		}
	}
}

// Mask hides the secrets in text, however they are spelled, and what the patterns match. It accepts a nil regime.
func (r *Regime) Mask(text string, secrets []string) string {
	d := declare(secrets)
	hidden := d.find(text)
	r.patterns().mark(text, hidden, len(text))
	return maskMarked(text, hidden)
}

// Scrub is Mask, and also hides what looks like a secret unless the regime spares that.
func (r *Regime) Scrub(text string, secrets []string) string {
	return r.guesser().scrub(r.Mask(text, secrets), keepHex)
}

// A guesser says whether text is masked for its looks alone.
type guesser bool

func (r *Regime) guesser() guesser { return r == nil || guesser(!r.Verbatim) }

func (g guesser) scrub(text string, hex hexRule) string {
	if !g {
		return text
	}
	return scrub(text, hex)
}
