package evidence

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// oddities are what decoding hides, and a reader of the file would see. Each names one key.
type oddities struct {
	omitted string // not optional and left out, or null
	unknown error
}

// decodeStrictly refuses repeated keys, and those that another reader might take for a known one.
func decodeStrictly(data []byte, into any) (_ oddities, err error) {
	// Unmarshal goes first: it bounds the nesting and refuses trailing text.
	if err := json.Unmarshal(data, into); err != nil {
		return oddities{}, fmt.Errorf("it is not in the format: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	k := keyCheck{scanner: scanner{data: data}}
	err = k.check(reflect.TypeOf(into))
	return k.oddities, err
}

type keyCheck struct {
	scanner
	oddities
}

// check passes over the next value, which was decoded into a t.
func (k *keyCheck) check(t reflect.Type) error {
	switch next := k.peek(); {
	case t.Kind() == reflect.Pointer:
		return k.check(t.Elem())
	case next == '[':
		return k.list('[', ']', func() error { return k.check(t.Elem()) })
	case next == '{':
		return k.checkObject(t)
	}
	_, err := k.value()
	return err
}

func (k *keyCheck) checkObject(t reflect.Type) error {
	fields, seen := fieldsOf(t), make(map[string]bool, 24)
	err := k.object(func(key string) error {
		inner := fields[key].Type
		if t.Kind() == reflect.Map {
			inner = t.Elem()
		}
		if seen[key] || inner == nil && mimics(key, fields) {
			return fmt.Errorf("it has a repeated, misspelt or misplaced key %.64q", key)
		}
		if seen[key] = true; inner == nil {
			if k.unknown == nil {
				k.unknown = fmt.Errorf("it has the unknown key %.64q, which no signature covers", key)
			}
			_, err := k.value()
			return err
		}
		if k.peek() == 'n' {
			k.omitted = max(k.omitted, key)
		}
		return k.check(inner)
	})
	for key, field := range fields {
		if !seen[key] && !field.optional {
			k.omitted = max(k.omitted, key)
		}
	}
	return err
}

// mimics reports whether an unknown key is a known one in another case, or one that leads to events.
func mimics(key string, fields map[string]field) bool {
	for known := range fields {
		if strings.EqualFold(key, known) {
			return true
		}
	}
	return strings.EqualFold(key, "events") || strings.EqualFold(key, "chronicle")
}

type field struct {
	reflect.Type
	optional bool
}

var knownFields sync.Map // of each type, by key

func fieldsOf(t reflect.Type) map[string]field {
	if t.Kind() != reflect.Struct {
		return nil
	}
	if known, found := knownFields.Load(t); found {
		return known.(map[string]field)
	}
	fields := map[string]field{}
	for _, each := range reflect.VisibleFields(t) {
		if key, _, optional := strings.Cut(each.Tag.Get("json"), ","); key != "" {
			fields[key] = field{each.Type, optional}
		}
	}
	knownFields.Store(t, fields)
	return fields
}
