package offline

import (
	"embed"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// Each template's first line is a comment that sums it up.
//
//go:embed templates/*.toml
var templates embed.FS

// scaffold returns the template of that name, or with no name all of them.
func scaffold(wanted string) (found []api.Template, err error) {
	entries, err := templates.ReadDir("templates")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".toml")
		if names = append(names, name); wanted != "" && wanted != name {
			continue
		}
		text, err := templates.ReadFile("templates/" + entry.Name())
		if err != nil {
			return nil, err
		}
		summary, _, _ := strings.Cut(string(text), "\n")
		found = append(found, api.Template{Name: name, Summary: strings.Trim(summary, "# ."), Text: string(text)})
	}
	if len(found) == 0 {
		return nil, api.Errorf(api.KindNotFound, "no template %.80q", wanted).WithFix("the templates are %s", strings.Join(names, ", "))
	}
	return found, nil
}
