package chronicle

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/runeward/runeward/client/evidence"
)

// Bounds on an entry's text. What lies past them survives only in the payload's hash.
const (
	maxLabelBytes  = 256
	maxActionBytes = 8 << 10
	maxArgs        = 256
	maxArgsBytes   = 8 << 10
	maxMetaPairs   = 32
	maxMetaBytes   = 1 << 10
)

// Keys of meta.
const (
	metaOwner      = "owner"      // the owner's uid
	metaCredential = "credential" // a credential's name, never its value
)

// event returns the entry as it may be stored, not yet part of the chain.
func (e Entry) event() evidence.Event {
	task, text, g := label(e.Task), e.withoutSecrets(), e.Regime.guesser()
	event := evidence.Event{
		Time:       time.Now().UTC(),
		SessionID:  task,
		Sandbox:    task,
		Profile:    label(e.Charter),
		Tool:       label(e.Tool),
		Args:       g.cleanArgs(text.Args),
		Verdict:    label(e.Verdict),
		ExitCode:   e.ExitCode,
		DurationMS: e.Duration.Milliseconds(),
		Meta:       g.cleanMeta(text.Meta),
	}
	if e.Action == strings.Join(e.Args, " ") {
		// Only the arguments show where a secret that holds spaces ends.
		event.Action = strings.Join(event.Args, " ")
	} else {
		event.Action = g.clean(text.Action, maxActionBytes, maskHex)
	}
	if event.Action != e.Action || !slices.Equal(event.Args, e.Args) || !maps.Equal(event.Meta, e.Meta) {
		event.Redacted, event.PayloadHash = true, evidence.PayloadDigest(e.Action, e.Args, e.Meta)
	}
	event.Meta[metaOwner] = strconv.FormatUint(uint64(e.Owner), 10)
	return event
}

func (g guesser) cleanArgs(args []string) []string {
	hex := maskHex
	if len(args) > 0 && path.Base(args[0]) == "git" {
		hex = keepHex // object ids
	}
	cleaned := make([]string, 0, min(len(args), maxArgs+1))
	room := maxArgsBytes
	for i, arg := range args {
		name, value, assigns := strings.Cut(arg, "=")
		switch {
		case i == maxArgs || room <= 0:
			return append(cleaned, fmt.Sprintf("[CUT %d arguments]", len(args)-i))
		case !bool(g):
			cleaned = append(cleaned, g.clean(arg, room, hex))
		case i > 0 && announcesSecret(args[i-1]):
			cleaned = append(cleaned, masked(arg))
		case assigns && !strings.ContainsAny(name, " \t\n?&") && namesSecret(name) && !isScript(args, i):
			// All the rest is the value, spaces included.
			cleaned = append(cleaned, g.clean(name, room, hex)+"="+masked(value))
		default:
			cleaned = append(cleaned, g.clean(arg, room, hex))
		}
		room -= len(cleaned[i])
	}
	return cleaned
}

// isScript reports whether args[i] follows an option such as -c or -lc.
func isScript(args []string, i int) bool {
	return i > 0 && len(args[i-1]) <= len("-euxc") && strings.HasPrefix(args[i-1], "-") && strings.HasSuffix(args[i-1], "c")
}

func (g guesser) cleanMeta(meta map[string]string) map[string]string {
	cleaned := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(meta))[:min(len(meta), maxMetaPairs)] {
		if bool(g) && key != metaCredential && namesSecret(key) {
			cleaned[label(key)] = masked(meta[key])
		} else {
			cleaned[label(key)] = g.clean(meta[key], maxMetaBytes, keepHex)
		}
	}
	return cleaned
}

func label(text string) string { return Escape(text[:min(len(text), maxLabelBytes)]) }

// clean cuts, scrubs and escapes text.
func (g guesser) clean(text string, limit int, hex hexRule) string {
	if len(text) <= limit {
		return Escape(g.scrub(text, hex))
	}
	// Cut between words: half a secret might not be recognised.
	kept := text[:strings.LastIndexAny(text[:limit], " \t\n\"',")+1]
	return fmt.Sprintf("%s[CUT %d bytes]", Escape(g.scrub(kept, hex)), len(text)-len(kept))
}

// Escape spells out the bytes that are not UTF-8, which JSON would otherwise alter after hashing.
func Escape(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, `\x%02x`, text[0])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}
