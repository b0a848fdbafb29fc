package mask

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runeward/runeward/internal/lazy"
)

var (
	privateKey = lazy.Regexp(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z0-9 ]*-----|.*\S)`)
	// innerSetting is a part of a connection string, a query, a command line or some JSON.
	innerSetting = lazy.Regexp(`([A-Za-z_][\w.-]*)(?:=|\\?["'] ?: ?)(?:\\?"([^"]*[^"\\])|'([^']+)|(?i:(?:bearer|basic|token) )?([^\s"';&,\\]+))`)
	// proseSetting ends a line, as a sentence that only starts like one does not.
	proseSetting = lazy.Regexp(`([A-Za-z_][\w.-]*)(?: ?:| =) *["']?([^\s"']+)["']?\s*$|([A-Za-z_][\w.-]*)(?: is| was)?\s+(\S+)\s*$`)
	fallback     = lazy.Regexp(`^\$\{\w+:?[-=]([^{}]*)\}$`)
	scheme       = lazy.Regexp(`^(?i:(?:[\w-]+: *)?(?:bearer|basic|token) +)`)
	variable     = lazy.Regexp(`\$(?:([A-Z_][A-Z0-9_]*)\b|\{(\w+)(?::?\?[^{}]*)?\})`)
)

func findInDotenv(text string) (found []span) {
	settings := readSettings(text)
	lent := lentKeys(text, settings)
	rest := []byte(text)
	for _, s := range settings {
		value := text[s.start:s.end]
		if s.remark && s.colon && strings.ContainsAny(value, " \t") && !scheme().MatchString(value) {
			continue // a sentence
		}
		found = append(found, findInValue(text, s.span, isSecretKey(s.key) || lent[s.key])...)
		blank(rest, []span{{start: s.line, end: min(s.after, rowEnd(text, s.start))}})
	}
	return append(append(found, findInProse(string(rest))...), findPrivateKeys(text)...)
}

// lentKeys are those whose values other keys use as secrets.
func lentKeys(text string, settings []setting) map[string]bool {
	lent := map[string]bool{}
	for _, s := range settings {
		value := text[s.start:s.end]
		if !strings.Contains(value, "$") {
			continue
		}
		if _, password, ok := passwordOfURL(value); ok {
			value = password
		} else if !isSecretKey(s.key) {
			continue
		}
		if name := soleVariable(value); name != "" {
			lent[name] = true
		}
	}
	return lent
}

func soleVariable(value string) string {
	if match := variable().FindStringSubmatch(value); match != nil && match[0] == value {
		return cmp.Or(match[1], match[2])
	}
	return ""
}

// HoldsSecret reports whether an env file would have any part of a variable's value masked.
func HoldsSecret(name, value string) bool {
	return len(findInValue(value, span{end: len(value), key: name}, isSecretKey(name))) > 0
}

// findInValue masks no more of a value than it must, so that programs can still parse it.
func findInValue(text string, in span, secretKey bool) []span {
	value := text[in.start:in.end]
	if at := fallback().FindStringSubmatchIndex(value); at != nil {
		return findInValue(text, span{start: in.start + at[2], end: in.start + at[3], key: in.key}, secretKey)
	}
	if lead := scheme().FindString(value); lead != "" && !strings.ContainsAny(value[len(lead):], " \t") {
		return findInValue(text, span{start: in.start + len(lead), end: in.end, key: in.key}, secretKey || hasRandomRun(value))
	}
	switch isURL := startsAsURL().MatchString(value); {
	case secretKey && isCredential(in.key, value) && (!isURL || !hasURLCredentials(value) && !addressKey().MatchString(strings.ToUpper(in.key))):
		return []span{in}
	case !isURL && !strings.Contains(value, "://") && looksRandom(in.key, value) && len(findInner(text, in, isSecretKey)) == 0:
		return []span{in}
	}
	found := slices.Concat(findURLCredentials(text, in), findBarePassword(text, in), findInner(text, in, isSecretKey))
	if !isOrdinary(value) {
		found = append(found, findRandomRuns(text, in)...)
	}
	return found
}

// findInProse reads comments, and whatever else is no setting.
func findInProse(text string) (found []span) {
	for start, end := 0, 0; start < len(text); start = end + 1 {
		end = rowEnd(text, start)
		line := span{start: start, end: end}
		if strings.TrimSpace(text[start:end]) == "" {
			continue
		}
		found = append(append(found, findURLCredentials(text, line)...), findInner(text, line, isSecretKey)...)
		found = append(found, findRandomWords(text, line)...)
		at := proseSetting().FindStringSubmatchIndex(text[start:end])
		if at == nil {
			continue
		}
		key, value := text[start+max(at[2], at[6]):start+max(at[3], at[7])], span{start: start + max(at[4], at[8]), end: start + max(at[5], at[9])}
		// After a mere space, only a word with a digit is more than the rest of a sentence.
		if word := text[value.start:value.end]; isSecretKey(key) && (at[2] >= 0 || hasDigit(word) && IsDistinctive(word)) {
			value.key = key
			found = append(found, findInValue(text, value, !startsAsURL().MatchString(word))...)
		}
	}
	return found
}

func findInner(text string, in span, isSecret func(key string) bool) (found []span) {
	part := text[in.start:in.end]
	if !strings.ContainsAny(part, `="'`) {
		return nil
	}
	for _, at := range innerSetting().FindAllStringSubmatchIndex(part, -1) {
		key, start, end := part[at[2]:at[3]], max(at[4], at[6], at[8]), max(at[5], at[7], at[9])
		if isSecret(key) && isCredential(key, part[start:end]) && !startsAsURL().MatchString(part[start:end]) {
			found = append(found, span{start: in.start + start, end: in.start + end, key: cmp.Or(in.key, key)})
		}
	}
	return found
}

var token = lazy.Regexp(`[\w+-]{20,}=*`)

// findRandomRuns finds tokens inside a longer value, such as the last part of a webhook's address.
func findRandomRuns(text string, in span) (found []span) {
	for _, at := range token().FindAllStringIndex(text[in.start:in.end], -1) {
		start, end := in.start+at[0], in.start+at[1]
		inHost := strings.HasSuffix(text[:start], "//") || strings.HasSuffix(text[:start], "@")
		if word := text[start:end]; !inHost && !strings.Contains(word, prefix) && hasRandomRun(word) {
			found = append(found, span{start: start, end: end, key: in.key})
		}
	}
	return found
}

func findPrivateKeys(text string) (found []span) {
	for _, at := range privateKey().FindAllStringIndex(text, -1) {
		found = append(found, span{start: at[0], end: at[1]})
	}
	return found
}
