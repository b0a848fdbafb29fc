package chronicle

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// minEmbedded is the length below which a secret would match ordinary text,
// and the gaps that it left there would spell it out.
const minEmbedded = 4

// declared finds the values that an entry names as secret.
type declared struct {
	values []string
	forms  []string // the ways in which they may be spelled within other text
}

// withoutSecrets returns a copy of the entry whose text holds none of its Secrets, and nothing that its regime masks.
func (e Entry) withoutSecrets() Entry {
	masks := e.Regime.patterns()
	if len(e.Secrets) == 0 && len(masks) == 0 {
		return e
	}
	d := declare(e.Secrets)
	scrub := func(text string, ours bool) string {
		hidden := d.find(text)
		if !ours {
			masks.mark(text, hidden, maxSearched)
		}
		return d.replace(text, hidden)
	}
	text := Entry{Action: scrub(e.Action, slices.Contains(toolsWithFixedActions, e.Tool)), Meta: map[string]string{}}
	for key, value := range e.Meta {
		text.Meta[key] = scrub(value, slices.Contains(linkKeys, key))
	}
	// A secret that holds spaces and was not quoted lies in several arguments.
	joined := strings.Join(e.Args, " ")
	hidden := d.find(joined + " ")
	masks.mark(joined, hidden, maxSearched)
	masks.markEach(e.Args, hidden)
	for _, arg := range e.Args {
		text.Args = append(text.Args, d.replace(arg, hidden))
		hidden = hidden[len(arg)+1:]
	}
	return text
}

func declare(secrets []string) (d declared) {
	for _, value := range secrets {
		if value == "" || standIn().MatchString(value) {
			continue
		}
		d.values = append(d.values, value)
		if len(value) >= minEmbedded {
			d.forms = append(d.forms, formsOf(value)...)
		}
	}
	return d
}

// formsOf leaves out percent-encoding, whose spellings are too many to list.
func formsOf(value string) []string {
	quoted := strconv.Quote(value)
	forms := []string{value, quoted[1 : len(quoted)-1], strings.ReplaceAll(value, "'", `'\''`), strings.ReplaceAll(value, " ", "+")}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := encoding.EncodeToString([]byte(value))
		forms = append(forms, whole, strings.TrimRight(whole, "="))
		// Within longer data it starts at any of three offsets, and shares its outer characters with its neighbours.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			forms = append(forms, encoded[(8*offset+5)/6:8*(offset+len(value))/6])
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// find marks each byte of text that belongs to a secret.
func (d declared) find(text string) []bool {
	hidden := make([]bool, len(text))
	d.mark(text, hidden)
	if !strings.Contains(text, "%") {
		return hidden
	}
	var decoded []byte
	for i := 0; i < len(text); {
		b, width := percentDecode(text[i:])
		decoded, i = append(decoded, b), i+width
	}
	hiddenDecoded := make([]bool, len(decoded))
	d.mark(string(decoded), hiddenDecoded)
	i := 0
	for _, secret := range hiddenDecoded {
		_, width := percentDecode(text[i:])
		if secret {
			fill(hidden[i : i+width])
		}
		i += width
	}
	return hidden
}

func (d declared) mark(text string, hidden []bool) {
	for _, form := range d.forms {
		for from := 0; ; {
			at := strings.Index(text[from:], form)
			if at < 0 {
				break
			}
			from += at + len(form)
			fill(hidden[from-len(form) : from])
		}
	}
}

func fill(marks []bool) {
	for i := range marks {
		marks[i] = true
	}
}

// percentDecode reads the first byte that text spells.
func percentDecode(text string) (b byte, width int) {
	if len(text) >= 3 && text[0] == '%' {
		if value, err := strconv.ParseUint(text[1:3], 16, 8); err == nil {
			return byte(value), 3
		}
	}
	return text[0], 1
}

// replace masks the marked runs of text, or gives the digest of text that is a secret and nothing else.
func (d declared) replace(text string, hidden []bool) string {
	if slices.Contains(d.values, text) {
		return fmt.Sprintf("%s%x", digestPrefix, sha256.Sum256([]byte(text)))
	}
	return maskMarked(text, hidden)
}

func maskMarked(text string, hidden []bool) string {
	if !slices.Contains(hidden[:len(text)], true) {
		return text
	}
	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(mask)
		}
	}
	return out.String()
}
