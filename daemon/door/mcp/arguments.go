package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/runeward/runeward/client/api"
)

// glossary describes each argument whose field has no jsonschema tag of its own.
var glossary = map[string]string{
	"sandbox":        "The id of a Citadel or a task.",
	"profile":        "The name of a Charter, from runeward_list_charters.",
	"path":           "Relative to the workspace, or absolute and inside it.",
	"paths":          "Only these files or directories, relative to the top of the folder. The default is all.",
	"copy_from":      "An absolute host folder to copy in place of the Charter's. For administrators.",
	"parent_citadel": "The id of a Citadel whose Charter must allow all that this one does.",
	"run_id":         "The id of a run, for the record.",
	"agent":          "The agent's name, for the record.",
	"provider":       "The model's provider, for the record.",
	"model":          "The model's name, for the record.",
	"tokens":         "Tokens used since the last report.",
	"cost_usd":       "US dollars spent since the last report.",
}

// arguments is the schema of A's fields. One without omitempty is required, and no other is admitted.
type arguments[A any] struct{ *jsonschema.Resolved }

func argumentsOf[A any]() arguments[A] {
	schema := built(jsonschema.For[A](nil))
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // some models' APIs insist on the key
	}
	for name, property := range schema.Properties {
		// A slice or pointer comes as "null or T", which several clients cannot pass on.
		if len(property.Types) > 0 {
			property.Type, property.Types = property.Types[len(property.Types)-1], nil
		}
		if property.Description == "" {
			property.Description = glossary[name]
		}
	}
	return arguments[A]{built(schema.Resolve(nil))}
}

// decode takes null for an argument that is left out.
func (a arguments[A]) decode(raw json.RawMessage) (given A, err error) {
	if len(raw) == 0 {
		raw = json.RawMessage("{}")
	}
	fields := object{}
	if err = json.Unmarshal(raw, &fields); err == nil {
		maps.DeleteFunc(fields, func(name string, value any) bool { return value == nil && a.Schema().Properties[name] != nil })
		err = a.Validate(fields)
	}
	if err == nil {
		err = json.Unmarshal(raw, &given)
	}
	if err != nil {
		return given, api.Errorf(api.KindRequest, "invalid arguments: %.300s", err).WithFix("this tool takes %s", a.synopsis())
	}
	return given, nil
}

func (a arguments[A]) synopsis() string {
	schema := a.Schema()
	var each []string
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		kind := schema.Properties[name].Type
		if !slices.Contains(schema.Required, name) {
			kind = "optional " + kind
		}
		each = append(each, fmt.Sprintf("%s (%s)", name, kind))
	}
	if len(each) == 0 {
		return "none"
	}
	return strings.Join(each, ", ")
}
