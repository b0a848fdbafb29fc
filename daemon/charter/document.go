package charter

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/runeward/runeward/client/api"
)

// A document is what is known of a Charter's file beyond its values.
type document struct {
	path   string
	format *format
	text   []byte         // UTF-8, with LF for CRLF and no byte order mark
	lines  map[string]int // of each place that is set, such as policy[2].verdict
	// rations is kept as written, to be printed.
	rations rationingKeys
	// remarks are the findings about what loading drops or replaces.
	remarks []api.Finding

	counted, breaks int // lineAt's progress
}

// decodeText undoes what editors do to a text, so that every format sees the same.
func (d *document) decodeText(content []byte) error {
	switch {
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		content = fromUTF16(content, binary.LittleEndian)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		content = fromUTF16(content, binary.BigEndian)
	}
	d.text = bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if bytes.IndexByte(d.text, '\n') < 0 {
		d.text = bytes.ReplaceAll(d.text, []byte("\r"), []byte("\n"))
	}
	if utf8.Valid(d.text) && bytes.IndexByte(d.text, 0) < 0 {
		return nil
	}
	bad := bytes.IndexFunc(d.text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
	return d.errorAt(d.lineAt(bad), "the file is not UTF-8 text").WithFix("save it as UTF-8")
}

// fromUTF16 returns a damaged text as it is, which is not UTF-8 either.
func fromUTF16(content []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	decoded := string(utf16.Decode(units))
	if len(content)%2 != 0 || strings.ContainsRune(decoded, utf8.RuneError) {
		return content
	}
	return []byte(decoded)
}

// lineAt takes time only for the text since the offset that it was last given.
func (d *document) lineAt(offset int) int {
	if offset = min(max(offset, 0), len(d.text)); offset < d.counted {
		d.counted, d.breaks = 0, 0
	}
	d.breaks += bytes.Count(d.text[d.counted:offset], []byte("\n"))
	d.counted = offset
	return d.breaks + 1
}

func (d *document) has(place string) bool { return d.lines[place] > 0 }

// line falls back on the nearest table around a place that is not set.
func (d *document) line(place string) int {
	for place != "" && !d.has(place) {
		place = place[:max(0, strings.LastIndexAny(place, ".["))]
	}
	return d.lines[place]
}

func (d *document) where(line int) string {
	if line == 0 {
		return d.path
	}
	return fmt.Sprintf("%s:%d", d.path, line)
}

func (d *document) errorAt(line int, format string, args ...any) *api.Error {
	return api.Errorf(api.KindRequest, "%s: %s", d.where(line), fmt.Sprintf(format, args...))
}

func (d *document) invalid(place, format string, args ...any) *api.Error {
	return d.errorAt(d.line(place), "%s %s", place, fmt.Sprintf(format, args...))
}

// syntaxError looks at the line for the slips that parsers word badly.
func (d *document) syntaxError(line int, problem string) *api.Error {
	var written string
	if lines := strings.Split(string(d.text), "\n"); line > 0 && line <= len(lines) {
		// A parser may notice only on the next line that is not blank.
		filled := slices.DeleteFunc(lines[:line], func(each string) bool { return each == "" })
		written = strings.Join(filled[max(0, len(filled)-2):], " ")
	}
	fix := d.format.syntaxFix
	switch {
	case bytes.HasPrefix(d.text, []byte("```")):
		fix = "remove the Markdown fence around the Charter"
	case strings.ContainsAny(written, curlyQuotes):
		fix = "retype the curly quotes there as straight ones"
	case strings.ContainsFunc(written, func(r rune) bool { return r != '\t' && isUnprintable(r) }):
		fix = "retype the line and the one before: there is an invisible character, such as a no-break space"
	}
	// Parsers quote the character at fault as it is.
	problem = strings.Map(func(r rune) rune {
		if isUnprintable(r) {
			return '?'
		}
		return r
	}, problem)
	return d.errorAt(line, "not valid %s: %.200s", d.format.name, problem).WithFix("%s", fix)
}

const curlyQuotes = "“”‘’„"

func (d *document) remark(severity, place, message, fix string) {
	d.remarks = append(d.remarks, api.Finding{Severity: severity, Field: place, Message: message, Line: d.line(place), Fix: fix})
}
