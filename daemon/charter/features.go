package charter

import (
	"cmp"
	"errors"
	"regexp/syntax"
	"strings"
	"time"
)

const (
	defaultIDEPort   = 8080
	leastIdleTimeout = time.Minute
	maxScrubPatterns = 64
)

// checkFeatures checks the sections that turn services on.
func (d *document) checkFeatures(c *Charter) error {
	c.Cohort.Replicas = max(c.Cohort.Replicas, 1)
	for i, capability := range c.Capabilities {
		c.Capabilities[i] = strings.ToLower(strings.TrimSpace(capability))
	}
	return cmp.Or(d.checkWorkspace(c.Workspace), d.checkIDE(&c.IDE), d.checkScrubPatterns(c.Chronicle.ScrubPatterns))
}

func (d *document) checkWorkspace(w Workspace) error {
	const place = "workspace.idle_timeout"
	switch {
	case w.IdleTimeout == 0:
	case w.IdleTimeout < leastIdleTimeout:
		return d.invalid(place, "is less than a minute").WithFix(`use "1m" or more`)
	case !w.Persist:
		return d.invalid(place, "needs a disk that survives sleep").WithFix("set workspace.persist = true")
	}
	return nil
}

func (d *document) checkIDE(ide *IDE) error {
	ide.Port, ide.Path = cmp.Or(ide.Port, defaultIDEPort), cmp.Or(ide.Path, "/")
	return d.checkPath("ide.path", ide.Path)
}

// checkScrubPatterns bounds the patterns' programs too, since root runs them over all output.
func (d *document) checkScrubPatterns(patterns []string) error {
	const place, mostSteps = "chronicle.scrub_patterns", 20_000
	steps := 0
	for i, pattern := range patterns {
		if len(pattern) > MaxGlobBytes {
			return d.invalid(elementOf(place, i), "is longer than %d bytes", MaxGlobBytes).WithFix("shorten it")
		}
		parsed, err := syntax.Parse(pattern, syntax.Perl)
		// The error's own text quotes the pattern, which may spell a secret.
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			return d.invalid(elementOf(place, i), "is not a regular expression: %s", bad.Code).
				WithFix("use RE2 syntax, which has no look-around and no back-references")
		}
		if steps += stepsOf(parsed); steps > mostSteps {
			return d.invalid(elementOf(place, i), "makes the patterns too large").WithFix("write + or * for long counted repeats")
		}
	}
	return nil
}

// stepsOf estimates the size of an expression's program without building it.
func stepsOf(expression *syntax.Regexp) int {
	steps := 1
	if expression.Op == syntax.OpLiteral {
		steps = len(expression.Rune)
	}
	for _, part := range expression.Sub {
		steps += stepsOf(part) * max(1, expression.Min, expression.Max)
	}
	return steps
}
