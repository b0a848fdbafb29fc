package charter

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
)

// A format reads its syntax, and hands each key, item and value to the methods in this
// file. They hold it against the schema, so no reader goes deeper than the schema does.
type format struct {
	name      string
	read      func(d *document, root spot) error
	syntaxFix string
	// howToWrite words the fix for a value of the wrong kind.
	howToWrite func(at spot) string
}

func formatOf(extension string) *format {
	switch strings.ToLower(extension) {
	case ".toml":
		return tomlFormat()
	case ".yaml", ".yml":
		return yamlFormat()
	case ".json":
		return jsonFormat()
	}
	return nil
}

// A spot is a field at its place in the document, with the Go value that it fills.
type spot struct {
	field
	place string // such as policy[2].verdict
	line  int
	value reflect.Value
}

// header spells the place as a section's name, without positions in lists.
func (s spot) header() string {
	names := strings.Split(s.place, ".")
	for i := range names {
		names[i], _, _ = strings.Cut(names[i], "[")
	}
	return strings.Join(names, ".")
}

func (s spot) isList() bool { return s.kind == tables || s.kind == texts }

// element is valid until its list grows.
func (s spot) element(index, line int) spot {
	item := field{name: s.name, kind: table, fields: s.fields}
	if s.kind == texts {
		item.kind = text
	}
	return spot{item, elementOf(s.place, index), line, s.value.Index(index)}
}

// key finds a key of an open table.
func (d *document) key(in spot, name string, line int) (spot, error) {
	child, known := in.fields.named(name)
	// What follows may be a secret, as in YAML's {value:TEXT}.
	if end := strings.IndexAny(name, ":="); end > 0 {
		return in, d.errorAt(line, "the key %.80q runs into its value", name[:end]).WithFix(`write the two apart; in YAML, with ": " between them`)
	}
	place := name
	if in.place != "" {
		place = in.place + "." + name
	}
	if !known {
		return in, d.errorAt(line, "unknown key %.80q", place).WithFix("%s", suggestKey(name, in.fields))
	}
	return spot{child, place, line, in.value.FieldByIndex(child.index)}, nil
}

// open counts a spot as set, if it holds that kind.
func (d *document) open(at spot, found kind) (spot, error) {
	if at.kind != found {
		return at, d.wrongKind(at)
	}
	if at.place != "" && !d.has(at.place) {
		d.lines[at.place] = at.line
	}
	switch {
	case at.value.Kind() == reflect.Pointer:
		if at.value.IsNil() {
			at.value.Set(reflect.New(at.value.Type().Elem()))
		}
		at.value = at.value.Elem()
	case at.isList() && at.value.IsNil():
		at.value.Set(reflect.MakeSlice(at.value.Type(), 0, 0))
	}
	return at, nil
}

func (d *document) openList(at spot) (spot, error) {
	if !at.isList() {
		return at, d.wrongKind(at)
	}
	return d.open(at, at.kind)
}

// item adds an element to an open list.
func (d *document) item(list spot, line int) (spot, error) {
	index := list.value.Len()
	if index == mostItems(list.place) {
		return list, d.errorAt(line, "%s has more than %d entries", list.place, index).
			WithFix("merge entries with wildcards, or keep only those that the sandbox needs")
	}
	list.value.Grow(1)
	list.value.SetLen(index + 1)
	return list.element(index, line), nil
}

// null leaves a key unset. An item of a list cannot be.
func (d *document) null(at spot) error {
	if at.place == "" || strings.HasSuffix(at.place, "]") {
		return d.wrongKind(at)
	}
	// These default to their laxest, so a blank that a template left must not pass for a choice.
	if slices.Contains([]string{"policy_default", "network.default", "approval.by", "isolation.minimum", "cel.verdict"}, at.header()) {
		return d.scalar(at, text, "")
	}
	d.remarks = append(d.remarks, api.Finding{
		Severity: api.SeverityWarn, Field: at.place, Line: at.line,
		Message: "has no value, so it counts as not set", Fix: "give it a value, or remove the key",
	})
	return nil
}

// scalar stores a string, or a flag or number as Go spells it.
func (d *document) scalar(at spot, found kind, spelling string) error {
	if at.kind == amount && found == number {
		found = amount
	}
	at, err := d.open(at, found)
	if err != nil {
		return err
	}
	switch {
	case found == flag:
		at.value.SetBool(spelling == "true")
	case found == number:
		return d.setNumber(at, spelling)
	case found == amount:
		value, err := strconv.ParseFloat(spelling, 64)
		if err != nil {
			return d.invalid(at.place, "is out of range").WithFix("write a decimal number, such as 1.5")
		}
		at.value.SetFloat(value)
	case at.value.Kind() == reflect.String:
		at.value.SetString(spelling)
	default:
		duration, err := time.ParseDuration(cmp.Or(spelling, "0"))
		if err != nil || duration < 0 {
			return d.invalid(at.place, "%.80q is not a duration", spelling).WithFix(`write it as "90s" or "1h30m"`)
		}
		at.value.SetInt(int64(duration))
	}
	return nil
}

func (d *document) setNumber(at spot, spelling string) error {
	most := int64(math.MaxInt32)
	if at.value.Kind() == reflect.Int64 {
		most = math.MaxInt64
	} else if at.value.Kind() == reflect.Uint16 {
		most = math.MaxUint16
	}
	if len(spelling) > 1 && spelling[0] == '0' && spelling[1] <= '9' {
		return d.invalid(at.place, "starts with a zero, which may mean octal").WithFix("write it without the zero")
	}
	value, err := strconv.ParseInt(spelling, 0, 64)
	if err != nil || value < 0 || value > most {
		return d.invalid(at.place, "is out of range").WithFix("use a whole number from 0 to %d", most)
	}
	at.value.Set(reflect.ValueOf(value).Convert(at.value.Type()))
	return nil
}

func (d *document) wrongKind(at spot) error {
	fix := d.format.howToWrite(at)
	if at.name == "mode" && strings.HasPrefix(at.place, "file[") {
		fix = modeFix
	}
	return d.errorAt(at.line, "%s must be %s", cmp.Or(at.place, "a Charter"), at.kind).WithFix("%s", fix)
}

func (d *document) repeated(at spot) error {
	return d.errorAt(at.line, "%s is set twice", at.place).WithFix("keep one, or join the two")
}
