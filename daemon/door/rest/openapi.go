package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

type object = map[string]any

func openAPI(r *request) error {
	document, err := r.door.document()
	if err == nil {
		_, err = r.Write(document)
	}
	return err
}

// describeTable writes the table as an OpenAPI 3.1 document.
func describeTable() ([]byte, error) {
	paths := map[string]object{}
	for _, route := range Routes() {
		operation, err := route.operation()
		if err != nil {
			return nil, fmt.Errorf("describe %s: %w", route.Pattern, err)
		}
		if paths[route.Path()] == nil {
			paths[route.Path()] = object{}
		}
		paths[route.Path()][strings.ToLower(route.Method())] = operation
	}
	shared := object{}
	for name, row := range map[string]struct {
		description string
		body        reflect.Type
	}{
		"Error":   {"The request failed.", reflect.TypeFor[control.Failure]()},
		"Blocked": {"A rule denied the call, or its approval is pending.", reflect.TypeFor[api.CallResult]()},
	} {
		content, err := contentOf(mediaJSON, row.body)
		if err != nil {
			return nil, err
		}
		shared[name] = object{"description": row.description, "content": content}
	}
	return json.Marshal(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Runeward", "version": api.Version},
		"paths":    paths,
		"security": []object{{"bearer": []string{}}, {"header": []string{}}},
		"components": object{"responses": shared, "securitySchemes": object{
			"bearer": object{"type": "http", "scheme": "bearer"},
			"header": object{"type": "apiKey", "in": "header", "name": "X-Runeward-Token"},
		}},
	})
}

func (r Route) operation() (_ object, err error) {
	success := object{"description": http.StatusText(r.Status)}
	if r.Media != "" {
		if success["content"], err = contentOf(r.Media, r.Response); err != nil {
			return nil, err
		}
	}
	responses := object{strconv.Itoa(r.Status): success, "default": object{"$ref": "#/components/responses/Error"}}
	if r.Governed {
		blocked := object{"$ref": "#/components/responses/Blocked"}
		responses["202"], responses["403"] = blocked, blocked
	}
	operation := object{"summary": r.Summary, "x-access": r.Access, "parameters": r.parameters(), "responses": responses}
	if r.Access == Anyone {
		operation["security"] = []object{}
	}
	if r.Request != nil {
		body := object{}
		body["content"], err = contentOf(mediaJSON, r.Request)
		operation["requestBody"] = body
	}
	return operation, err
}

func (r Route) parameters() []object {
	parameters, text := []object{}, object{"type": "string"}
	for segment := range strings.SplitSeq(r.Path(), "/") {
		if strings.HasPrefix(segment, "{") {
			parameters = append(parameters, object{"name": strings.Trim(segment, "{}"), "in": "path", "required": true, "schema": text})
		}
	}
	for _, name := range r.Query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": text})
	}
	return parameters
}

func contentOf(media string, body reflect.Type) (object, error) {
	if body == nil {
		return object{media: object{}}, nil
	}
	schema, err := jsonschema.ForType(body, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
	}})
	return object{media: object{"schema": schema}}, err
}
