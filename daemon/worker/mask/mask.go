// Package mask replaces the secret values in a shell or env file with
// placeholders, and puts them back into an edited version.
//
// Any other statement that hints at a secret gives way to a placeholder line,
// and a file that cannot be taken apart is an error.
//
// A value comes back only at its own key or on an unchanged line, so that
// whoever edits the file cannot choose where the value goes.
package mask

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// MaxSize is that of the largest file that can be masked.
const MaxSize = 1 << 20

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var placeholders = lazyRegexp(`rwph_[0-9a-f]{32}`)

// Placeholder stands for a value. It is stable for a salt, and tells nothing to whoever lacks that.
func Placeholder(salt []byte, value string) string {
	mac := hmac.New(sha256.New, salt)
	mac.Write([]byte(value))
	return fmt.Sprintf("rwph_%.16x", mac.Sum(nil))
}

// Conceal spells each placeholder for a reader, as a mark that is equal for equal values.
func Conceal(salt []byte, text string) string {
	return placeholders().ReplaceAllStringFunc(text, func(placeholder string) string {
		return "‹hidden " + Placeholder(salt, placeholder)[len("rwph_"):][:6] + "›"
	})
}

// Masked is a file without its secrets, and the way back.
type Masked struct {
	Text string

	lines  map[string]string // the original of each masked line
	values map[keyed]string  // the original word, quotes and all
	keys   map[string]string // of each placeholder; empty if it was not assigned
}

type keyed struct{ key, placeholder string }

// File masks a file's content; its name tells the shell. The error is a short reason for users.
func File(salt []byte, name, text string) (*Masked, error) {
	switch {
	case len(text) > MaxSize:
		return nil, errors.New("it is larger than 1 MiB")
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return nil, errors.New("it is not UTF-8 text")
	}
	secrets, err := findSecrets(name, text)
	if err != nil {
		return nil, err
	}
	m := &Masked{lines: map[string]string{}, values: map[keyed]string{}, keys: map[string]string{}}
	var masked strings.Builder
	for start := 0; start < len(text); {
		// A masked line stands for several if a value spans them.
		line, at := "", start
		for ; len(secrets) > 0 && secrets[0].start < lineEnd(text, at); secrets = secrets[1:] {
			line += text[at:secrets[0].start] + m.replace(salt, secrets[0], text)
			at = secrets[0].end
		}
		end := lineEnd(text, at)
		if line += text[at:end]; at > start {
			m.lines[line] = text[start:end]
		}
		start = min(end+1, len(text))
		masked.WriteString(line + text[end:start])
	}
	if m.Text = masked.String(); m.Text != text && parse(name, m.Text) == nil && parse(name, text) != nil {
		return nil, errors.New("it would no longer parse")
	}
	return m, nil
}

func (m *Masked) replace(salt []byte, secret span, text string) string {
	word := text[secret.start:secret.end]
	placeholder := Placeholder(salt, word)
	m.values[keyed{secret.key, placeholder}] = word
	m.keys[placeholder] = cmp.Or(m.keys[placeholder], secret.key)
	if secret.whole && isRemark(word) {
		return "# " + placeholder
	} else if secret.whole {
		return "true " + placeholder // a command in every shell, so no block is left empty
	}
	_, quote := unquote(word)
	return quote + placeholder + quote
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

func lineEnd(text string, from int) int {
	if length := strings.IndexByte(text[from:], '\n'); length >= 0 {
		return from + length
	}
	return len(text)
}

var plainAssignment = lazyRegexp(`^\s*(?:(?:export|readonly|local|declare|typeset|set|setenv)(?:\s+-+\w+)*\s+)?` +
	`([A-Za-z_][\w.-]*)(?:\s*=\s*|\s+)(["']?(rwph_[0-9a-f]{32})["']?)(?:$|[\s;])`)

// Restore puts the values back into an edited Text. It fails if that would
// lose a value whose placeholder is still there, but only where it may not go.
func (m *Masked) Restore(edited string) (string, error) {
	lines := strings.Split(edited, "\n")
	restored := map[string]bool{}
	var strays []string
	for i, line := range lines {
		found := placeholders().FindAllString(line, -1)
		if original, unchanged := m.lines[line]; unchanged {
			lines[i] = original
			for _, placeholder := range found {
				restored[placeholder] = true
			}
			continue
		}
		strays = append(strays, found...)
		if at := plainAssignment().FindStringSubmatchIndex(line); at != nil {
			placeholder := line[at[6]:at[7]]
			if word, own := m.values[keyed{line[at[2]:at[3]], placeholder}]; own {
				lines[i], restored[placeholder] = line[:at[4]]+word+line[at[5]:], true
			}
		}
	}
	strays = slices.DeleteFunc(strays, func(placeholder string) bool {
		_, ours := m.keys[placeholder]
		return !ours || restored[placeholder]
	})
	if len(strays) > 0 {
		return "", fmt.Errorf("the secret value of %s is no longer where it was", cmp.Or(m.keys[strays[0]], "an edited line"))
	}
	return strings.Join(lines, "\n"), nil
}
