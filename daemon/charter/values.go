package charter

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// checkValues refuses bad values and puts the others in their normal form.
func (d *document) checkValues(c *Charter) error {
	return cmp.Or(
		d.checkVerdict("policy_default", &c.PolicyDefault, Allow, Deny),
		d.checkNetwork(&c.Network),
		d.checkHost(c),
		checkEach("policy", c.Policy, d.checkRule),
		checkEach("change", c.Changes, d.checkChangeRule),
		checkChoice(d, "approval.by", &c.Approval.By, ByOwner, ByOther),
		d.checkSecrets(c),
		d.checkEndpoints(c),
		d.checkEngines(c),
		d.checkSandbox(c),
		d.checkFeatures(c),
		d.checkRationing(d.rations, &c.Rationing),
	)
}

func (d *document) checkVerdict(place string, verdict *Verdict, choices ...Verdict) error {
	return checkChoice(d, place, verdict, choices...)
}

// checkChoice accepts a choice in any case.
func checkChoice[Word ~string](d *document, place string, word *Word, choices ...Word) error {
	written := *word
	if *word = Word(strings.ToLower(strings.TrimSpace(string(written)))); slices.Contains(choices, *word) {
		return nil
	}
	return badChoice(d, place, written, choices)
}

func badChoice[Word ~string](d *document, place string, value Word, choices []Word) error {
	if !d.has(place) {
		return d.invalid(place, "is missing").WithFix("set it to one of %q", choices)
	}
	return d.invalid(place, "cannot be %.80q", value).WithFix("%s", suggestChoice(value, choices))
}

func (d *document) checkPath(place, value string) error {
	const maxPathBytes = 1024
	if len(value) > maxPathBytes || strings.ContainsFunc(value, unicode.IsControl) {
		return d.invalid(place, "is not a usable path").WithFix("use at most %d bytes and no control characters", maxPathBytes)
	}
	return nil
}

// checkEach stops at the first table of a list that check refuses.
func checkEach[Table any](list string, tables []Table, check func(place string, table *Table) error) error {
	for i := range tables {
		if err := check(elementOf(list, i), &tables[i]); err != nil {
			return err
		}
	}
	return nil
}

func elementOf(list string, index int) string { return list + "[" + strconv.Itoa(index) + "]" }

// checkChoiceOr is checkChoice for a key that has a default, which is the first choice.
func checkChoiceOr[Word ~string](d *document, place string, word *Word, choices ...Word) error {
	*word = cmp.Or(*word, choices[0])
	return checkChoice(d, place, word, choices...)
}
