package mask

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxSecrets and maxLine keep the scan of any file short.
	maxSecrets = 2000
	maxLine    = 32 << 10
	// minRepeated is how long a value must be for its other occurrences to count.
	minRepeated = 6
)

// span is a secret's place in a file.
type span struct {
	start, end int
	key        string
	whole      bool // a statement, not a value
}

// An assignment may stand anywhere: in an alias, a command or a comment.
var assignment = lazyRegexp(`\b(?:setenv|set(?:[ \t]+-+\w+)*)[ \t]+([A-Za-z_]\w*)[ \t]+(?:=[ \t]*)?|([A-Za-z_][\w.-]*)(?:\+?=|:=|[ \t]+=[ \t]+)`)

var (
	longWord  = lazyRegexp(`[\w+/-]{20,}=*`)
	randomRun = lazyRegexp(`[A-Za-z0-9]{16,}`)
)

// findSecrets returns disjoint spans, in order.
func findSecrets(name, text string) ([]span, error) {
	for line := range strings.Lines(text) {
		if len(line) > maxLine {
			return nil, errors.New("it has too long a line")
		}
	}
	found, wholes, err := findSuspects(name, text)
	if err != nil {
		return nil, err
	}
	rest := []byte(text)
	blank(rest, wholes)
	assigned, err := findAssigned(string(rest))
	if err != nil {
		return nil, err
	}
	found = append(found, assigned...)
	for _, at := range urlPassword().FindAllStringSubmatchIndex(text, -1) {
		found = append(found, span{start: at[2], end: at[3]})
	}
	for _, at := range longWord().FindAllStringIndex(text, -1) {
		found = append(found, findRandom(text, at[0], at[1])...)
	}
	known := slices.Clone(found)
	for _, whole := range wholes {
		// The statement goes in any case. This only learns what to look for elsewhere.
		inner, _ := findAssigned(text[whole.start:whole.end])
		for _, s := range inner {
			known = append(known, span{start: whole.start + s.start, end: whole.start + s.end, key: s.key})
		}
	}
	if len(wholes)+len(known) > maxSecrets {
		return nil, errors.New("it holds too many secrets")
	}
	return disjoint(slices.Concat(wholes, found, findRepeated(text, known))), nil
}

func findAssigned(text string) (found []span, err error) {
	next := 0
	for _, at := range assignment().FindAllStringSubmatchIndex(text, -1) {
		if at[0] < next {
			continue
		}
		key, start := text[max(at[2], at[4]):max(at[3], at[5])], at[1]
		end, closed := wordEnd(text, start)
		if !assignsSecret(key, text[start:end]) {
			continue
		}
		if !closed {
			return nil, fmt.Errorf("the value of %s has no end", key)
		}
		found, next = append(found, span{start: start, end: end, key: key}), end
	}
	return found, nil
}

func assignsSecret(key, word string) bool {
	value, quote := unquote(word)
	return (quote == "'" || reference().FindString(value) != value) && IsSecret(key, value)
}

// findRandom looks at one long word. Of a path, only a part can be a secret.
func findRandom(text string, start, end int) (found []span) {
	word := text[start:end]
	hasDigit := func(s string) bool { return strings.ContainsAny(s, "0123456789") }
	if strings.HasPrefix(word, "/nix/store/") {
		return nil
	}
	isPath := word[0] == '/' || start > 0 && (text[start-1] == '$' || text[start-1] == '.')
	if !isPath && hasDigit(word) && word != strings.ToLower(word) && word != strings.ToUpper(word) {
		return []span{{start: start, end: end}}
	}
	for part := range strings.SplitSeq(word, "/") {
		if slices.ContainsFunc(randomRun().FindAllString(part, -1), hasDigit) {
			found = append(found, span{start: start, end: start + len(part)})
		}
		start += len(part) + 1
	}
	return found
}

// findRepeated finds the other occurrences of assigned values.
func findRepeated(text string, known []span) (found []span) {
	seen := map[string]bool{}
	for _, secret := range known {
		value, _ := unquote(text[secret.start:secret.end])
		if secret.key == "" || len(value) < minRepeated || classes(value) < 2 || seen[value] {
			continue
		}
		seen[value] = true
		for at := 0; ; {
			skipped := strings.Index(text[at:], value)
			if skipped < 0 {
				break
			}
			at += skipped + len(value)
			found = append(found, span{start: at - len(value), end: at})
		}
	}
	return found
}

// disjoint joins the spans that overlap. Of equal ones, the earlier gives the key.
func disjoint(spans []span) (joined []span) {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.start < joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}
