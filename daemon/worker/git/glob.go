package git

import "strings"

// byteSet holds the bytes that one position of a pattern accepts.
type byteSet [4]uint64

func (s *byteSet) add(low, high byte) {
	for c := int(low); c <= int(high); c++ {
		s[c>>6] |= 1 << (c & 63)
	}
}

// token is a star, a set of bytes, or else one literal byte.
type token struct {
	star    bool
	literal byte
	set     *byteSet
}

func (t token) accepts(c byte) bool {
	if t.set != nil {
		return t.set[c>>6]&(1<<(c&63)) != 0
	}
	return t.literal == c
}

// segment matches one component of a path, or with anyDepth any number of them.
type segment struct {
	tokens   []token
	anyDepth bool
}

func (s segment) accepts(name string) bool {
	// Most rules end in a literal, which settles most names at once.
	if last := len(s.tokens) - 1; last >= 0 && name != "" && !s.tokens[last].star && !s.tokens[last].accepts(name[len(name)-1]) {
		return false
	}
	return matchSequence(len(s.tokens), len(name),
		func(p int) bool { return s.tokens[p].star },
		func(p, i int) bool { return s.tokens[p].accepts(name[i]) })
}

// glob is a pattern, split at its slashes.
type glob []segment

func (g glob) matches(names []string) bool {
	return matchSequence(len(g), len(names),
		func(p int) bool { return g[p].anyDepth },
		func(p, i int) bool { return g[p].accepts(names[i]) })
}

// matchSequence matches items against parts, of which a wild one takes any run
// of items and the others one each. Retrying the latest wild part alone is
// enough, so it takes at most parts × items steps.
func matchSequence(parts, items int, wild func(part int) bool, accepts func(part, item int) bool) bool {
	part, item, retryPart, retryItem := 0, 0, -1, 0
	for item < items {
		switch {
		case part < parts && wild(part):
			part++
			retryPart, retryItem = part, item
		case part < parts && accepts(part, item):
			part++
			item++
		case retryPart >= 0:
			retryItem++
			part, item = retryPart, retryItem
		default:
			return false
		}
	}
	for part < parts && wild(part) {
		part++
	}
	return part == parts
}

// compileGlob returns nil for a malformed pattern, which git never matches.
func compileGlob(pattern string) glob {
	var compiled glob
	for {
		rest := strings.TrimLeft(pattern, "*")
		doubleStar := len(pattern)-len(rest) >= 2
		if doubleStar && strings.HasPrefix(rest, "/") {
			compiled, pattern = append(compiled, segment{anyDepth: true}), rest[1:]
			continue
		}
		if doubleStar && (rest == "" || strings.HasPrefix(rest, `\/`)) {
			// Unlike "**/", these need at least one component.
			compiled = append(compiled, segment{anyDepth: true})
		}
		tokens, rest, ok := compileSegment(pattern)
		if !ok {
			return nil
		}
		compiled = append(compiled, segment{tokens: tokens})
		if rest == "" {
			return compiled
		}
		pattern = rest[1:]
	}
}

// compileSegment reads up to the next slash, with which rest begins.
func compileSegment(pattern string) (tokens []token, rest string, ok bool) {
	for pattern != "" {
		next, rest := token{literal: pattern[0]}, pattern[1:]
		switch pattern[0] {
		case '/':
			return tokens, pattern, true
		case '*':
			next, rest = token{star: true}, strings.TrimLeft(rest, "*")
		case '?':
			next.set = &anyByte
		case '[':
			if next.set, rest = compileBracket(rest); next.set == nil {
				return nil, "", false
			}
		case '\\':
			if rest == "" {
				return nil, "", false
			}
			if rest[0] == '/' {
				return tokens, rest, true
			}
			next.literal, rest = rest[0], rest[1:]
		}
		tokens, pattern = append(tokens, next), rest
	}
	return tokens, "", true
}

var anyByte = byteSet{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}

// compileBracket reads what follows "[". The set is nil if that is malformed.
func compileBracket(pattern string) (set *byteSet, rest string) {
	set = new(byteSet)
	negated := strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, "^")
	if negated {
		pattern = pattern[1:]
	}
	var low byte // the last single member, from which a range may start
	for first := true; first || !strings.HasPrefix(pattern, "]"); first = false {
		if name, after, ok := cutClassName(pattern); ok {
			ranges := classRanges(name)
			if ranges == "" {
				return nil, ""
			}
			for ; ranges != ""; ranges = ranges[2:] {
				set.add(ranges[0], ranges[1])
			}
			low, pattern = 0, after
			continue
		}
		isRange := low != 0 && len(pattern) > 1 && pattern[0] == '-' && pattern[1] != ']'
		if isRange {
			pattern = pattern[1:]
		}
		if pattern = strings.TrimPrefix(pattern, `\`); pattern == "" {
			return nil, ""
		}
		if isRange {
			set.add(low, pattern[0])
			low = 0
		} else {
			low = pattern[0]
			set.add(low, low)
		}
		pattern = pattern[1:]
	}
	if negated {
		for i := range set {
			set[i] = ^set[i]
		}
	}
	return set, pattern[1:]
}

// cutClassName reads a leading "[:name:]".
func cutClassName(pattern string) (name, rest string, ok bool) {
	if pattern, ok = strings.CutPrefix(pattern, "[:"); !ok {
		return "", "", false
	}
	name, rest, closed := strings.Cut(pattern, "]")
	name, ok = strings.CutSuffix(name, ":")
	return name, rest, ok && closed
}

// classRanges returns a class as pairs of first and last byte.
func classRanges(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
		"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
		"space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
}
