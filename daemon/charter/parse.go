package charter

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/runeward/runeward/client/api"
)

// Extensions are those of a Charter's file, in order of preference.
var Extensions = [...]string{".toml", ".yaml", ".yml", ".json"}

// Parse reads and checks a Charter, in the format that its extension names. Its errors are *[api.Error].
func Parse(file api.CharterFile) (*Charter, error) {
	d := &document{path: file.Path, format: formatOf(filepath.Ext(file.Path)), lines: map[string]int{}}
	switch {
	case d.format == nil:
		return nil, d.errorAt(0, "a Charter is written in TOML, YAML or JSON").WithFix("end its name with one of %q", Extensions)
	case len(file.Content) > MaxBytes:
		return nil, d.errorAt(0, "a Charter may be at most %d KiB", MaxBytes>>10).WithFix("merge rules with wildcards")
	}
	if err := d.decodeText(file.Content); err != nil {
		return nil, err
	}
	digest := sha256.Sum256(file.Content)
	keys := &written{Charter: Charter{
		Name: file.Name, Path: file.Path, Digest: hex.EncodeToString(digest[:]), source: d,
		PolicyDefault: Allow, Approval: Approval{By: ByOwner}, Chronicle: Chronicle{Redact: true},
	}}
	if err := d.format.read(d, spot{field: schema(), line: 1, value: reflect.ValueOf(keys).Elem()}); err != nil {
		return nil, err
	}
	c := &keys.Charter
	// Checking drops the variables that are set again, whose values are in the text all the same.
	private := len(c.Changes) > 0 &&
		(slices.ContainsFunc(c.Env, EnvVar.isPrivate) || slices.ContainsFunc(c.Files, File.hasContent) || len(c.Chronicle.ScrubPatterns) > 0)
	d.rations = keys.Rations
	if err := d.checkValues(c); err != nil {
		return nil, err
	}
	switch {
	case len(c.Changes) == 0:
	case private || d.format.name != "TOML":
		c.Text = c.Resolved()
	default:
		c.Text = string(d.text)
	}
	d.text = nil
	return c, nil
}

// document is empty for a Charter that was built in code.
func (c *Charter) document() *document {
	if c.source == nil {
		return &document{path: c.Path}
	}
	return c.source
}

// Has reports whether the file sets a place, such as policy_default or cel[2].expr.
func (c *Charter) Has(place string) bool { return c.document().has(place) }

// Line returns the line on which a place is written, or else the table around it, or else 0.
func (c *Charter) Line(place string) int { return c.document().line(place) }

// Where returns "FILE:LINE" for a place.
func (c *Charter) Where(place string) string { return c.document().where(c.Line(place)) }

// Blame returns an error that reads "FILE:LINE: PLACE MESSAGE".
func (c *Charter) Blame(place, format string, args ...any) *api.Error {
	return c.document().invalid(place, format, args...)
}
