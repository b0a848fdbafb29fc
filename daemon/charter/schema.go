package charter

import (
	"reflect"
	"sync"
	"time"
)

// A kind is what a key holds, worded for error messages.
type kind string

const (
	text   kind = "a string"
	flag   kind = "true or false"
	number kind = "a whole number"
	amount kind = "a number"
	texts  kind = "a list of strings"
	table  kind = "a table"
	tables kind = "a list of tables"
)

// written is a Charter in the shape of its file. Its toml tags are the schema of every format.
type written struct {
	Charter
	Rations rationingKeys `toml:"rationing"`
}

// A field is one key of the format.
type field struct {
	name   string
	kind   kind
	fields fields // of a table, or of each in a list
	index  []int  // in the struct of the table around it
	shown  bool   // printed even if false, which is not its default
}

type fields []field

var schema = sync.OnceValue(func() field { return fieldOf(reflect.TypeFor[written]()) })

func fieldOf(t reflect.Type) field {
	switch t.Kind() {
	case reflect.Pointer:
		return fieldOf(t.Elem())
	case reflect.Slice:
		if item := fieldOf(t.Elem()); item.kind == table {
			return field{kind: tables, fields: item.fields}
		}
		return field{kind: texts}
	case reflect.Struct:
		return field{kind: table, fields: fieldsOf(t)}
	case reflect.Bool:
		return field{kind: flag}
	case reflect.Float64:
		return field{kind: amount}
	case reflect.String:
		return field{kind: text}
	default:
		if t == reflect.TypeFor[time.Duration]() {
			return field{kind: text}
		}
		return field{kind: number}
	}
}

func fieldsOf(t reflect.Type) (all fields) {
	for _, member := range reflect.VisibleFields(t) {
		if name := member.Tag.Get("toml"); name != "" && name != "-" {
			f := fieldOf(member.Type)
			f.name, f.index, f.shown = name, member.Index, member.Tag.Get("shown") == "always"
			all = append(all, f)
		}
	}
	return all
}

// mostItems bounds the length of a list.
func mostItems(place string) int {
	switch place {
	case "env":
		return maxVariables
	case "credential":
		return maxCredentials
	case "endpoint":
		return maxEndpoints
	case "file":
		return maxFiles
	case "filesystem.read_only", "filesystem.read_write":
		return maxGrants
	case "chronicle.scrub_patterns":
		return maxScrubPatterns
	}
	return MaxRules
}

func (f fields) named(name string) (field, bool) {
	for _, candidate := range f {
		if candidate.name == name {
			return candidate, true
		}
	}
	return field{}, false
}
