package charter

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runeward/runeward/daemon/worker/mask"
)

const notShown = "(not shown)"

// Resolved returns the Charter as TOML, with its defaults filled in and without what may
// be secret: values, the content of files and scrub patterns.
// Charters that say the same give the same text, in any format.
func (c *Charter) Resolved() string {
	shown := written{Charter: *c, Rations: c.document().rations}
	shown.Env, shown.Files, shown.Changes = slices.Clone(c.Env), slices.Clone(c.Files), slices.Clone(c.Changes)
	for i := range shown.Env {
		if variable := &shown.Env[i]; variable.isSecretLiteral() {
			variable.Value = "(secret)"
		} else if variable.isPrivate() {
			variable.Value = notShown
		}
	}
	for i := range shown.Files {
		if file := &shown.Files[i]; file.hasContent() {
			file.Content = notShown
		}
	}
	// A pattern often spells the very text that must stay out of evidence.
	shown.Chronicle.ScrubPatterns = slices.Clone(c.Chronicle.ScrubPatterns)
	for i := range shown.Chronicle.ScrubPatterns {
		shown.Chronicle.ScrubPatterns[i] = notShown
	}
	for i := range shown.Changes {
		if rule := &shown.Changes[i]; rule.Name == elementOf("change", i) {
			rule.Name = ""
		}
	}
	// The defaults of what is not in use would be noise.
	if c.Rego == (Rego{Query: DefaultRegoQuery}) {
		shown.Rego = Rego{}
	}
	if !c.IDE.Enabled {
		shown.IDE = IDE{}
	}
	if c.Cohort.Replicas == 1 && len(c.Cohort.TaskBoard) == 0 {
		shown.Cohort = Cohort{}
	}
	var out strings.Builder
	writeTable(&out, "", schema().fields, reflect.ValueOf(shown))
	return out.String()
}

func (v EnvVar) isSecretLiteral() bool { return v.Secret && v.Value != "" }

// isPrivate also holds for a secret that is not marked as one, and for a value too long for root to search.
func (v EnvVar) isPrivate() bool {
	const maxSearchedBytes = 512
	return v.isSecretLiteral() || len(v.Value) > maxSearchedBytes || v.Value != "" && mask.HoldsSecret(v.Name, v.Value)
}

func (f File) hasContent() bool { return f.Content != "" }

// writeTable writes a table's own keys first, as TOML requires.
func writeTable(out *strings.Builder, prefix string, keys fields, values reflect.Value) {
	variable, _ := values.Interface().(EnvVar)
	for _, key := range keys {
		value := values.FieldByIndex(key.index)
		if key.fields == nil && (!value.IsZero() || key.shown || key.name == "value" && variable.HasValue) {
			fmt.Fprintf(out, "%s = %s\n", key.name, spell(reflect.Indirect(value)))
		}
	}
	for _, key := range keys {
		value, name := values.FieldByIndex(key.index), prefix+key.name
		hasShown := slices.ContainsFunc(key.fields, func(f field) bool { return f.shown })
		if key.kind == table && (!value.IsZero() || hasShown && value.Kind() != reflect.Pointer) {
			fmt.Fprintf(out, "\n[%s]\n", name)
			writeTable(out, name+".", key.fields, reflect.Indirect(value))
		}
		for i := 0; key.kind == tables && i < value.Len(); i++ {
			fmt.Fprintf(out, "\n[[%s]]\n", name)
			writeTable(out, name+".", key.fields, value.Index(i))
		}
	}
}

func spell(value reflect.Value) string {
	switch value.Kind() {
	case reflect.String:
		return quote(value.String())
	case reflect.Slice:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = spell(value.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Float64:
		return strconv.FormatFloat(value.Float(), 'f', -1, 64)
	default:
		if duration, ok := value.Interface().(time.Duration); ok {
			return quote(duration.String())
		}
		return fmt.Sprint(value)
	}
}

// quote escapes whatever a terminal would act on or hide. A text of several lines keeps them.
func quote(text string) string {
	opening, closing := `"`, `"`
	if strings.Contains(text, "\n") {
		opening, closing = `"""`+"\n", `"""`
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\n' || !isUnprintable(r):
			out.WriteRune(r)
		case r == '\t':
			out.WriteString(`\t`)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return opening + out.String() + closing
}
