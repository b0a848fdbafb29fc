package evidence

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// decodeStrictly refuses unknown and repeated keys, and those in another case,
// which would show a reader text that no signature covers. It returns a key
// that is not optional and was left out, if there is one.
func decodeStrictly(data []byte, into any) (omitted string, err error) {
	// Unmarshal goes first: it bounds the nesting and refuses trailing text.
	if err := json.Unmarshal(data, into); err != nil {
		return "", fmt.Errorf("it is not in the format: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	k := keyCheck{scanner: scanner{data: data}}
	err = k.check(reflect.TypeOf(into))
	return k.omitted, err
}

type keyCheck struct {
	scanner
	omitted string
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
		if inner == nil || seen[key] {
			return fmt.Errorf("it has an unknown or repeated key %.64q", key)
		}
		seen[key] = true
		return k.check(inner)
	})
	for key, field := range fields {
		if !seen[key] && !field.optional {
			k.omitted = max(k.omitted, key)
		}
	}
	return err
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
