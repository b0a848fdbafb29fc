package charter

import (
	_ "embed"
	"sync"

	"github.com/runeward/runeward/client/api"
)

// Names of the built-in Charters, which hold only change rules.
const (
	Balanced = "balanced"
	Careful  = "careful"
)

var (
	//go:embed balanced.toml
	balancedText string
	//go:embed careful.toml
	carefulAdditions string
)

var builtins = map[string]func() (*Charter, error){
	Balanced: sync.OnceValues(func() (*Charter, error) { return parseBuiltin(Balanced, balancedText) }),
	Careful:  sync.OnceValues(func() (*Charter, error) { return parseBuiltin(Careful, balancedText+"\n"+carefulAdditions) }),
}

// Builtin returns a built-in Charter. It alone has no Path.
func Builtin(name string) (*Charter, error) {
	if load, found := builtins[name]; found {
		return load()
	}
	return nil, api.Errorf(api.KindRequest, "no built-in policy %.80q", name).WithFix("use %s or %s", Balanced, Careful)
}

func parseBuiltin(name, text string) (*Charter, error) {
	parsed, err := Parse(api.CharterFile{Name: name, Path: name + ".toml", Content: []byte(text)})
	if err == nil {
		parsed.Path = ""
	}
	return parsed, err
}
