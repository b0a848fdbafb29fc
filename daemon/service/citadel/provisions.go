package citadel

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/secret"
	"github.com/runeward/runeward/daemon/worker/agents"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/mask"
	"github.com/runeward/runeward/daemon/worker/proxy"
	"github.com/runeward/runeward/daemon/worker/source"
)

// provisions are the variables that a command is given, and the secrets behind them.
type provisions struct {
	scope       secret.Scope
	env         map[string]string
	byHost      map[string][]proxy.Secret
	opened      map[string]string // the name of a stored secret, by host
	credentials map[credentialKey]proxy.Secret
	values      []string // for the Chronicle to scrub
	notices     []string
	usesProxy   bool // the caller's own programs do
}

type credentialKey struct {
	charter *charter.Charter
	name    string
}

// fetched keeps what a task's references have resolved to, in memory alone.
type fetched struct {
	mu      sync.Mutex
	values  map[fetchKey]string
	lenient bool // a variable whose reference fails is left out
	// known has the values of the latest provisions.
	known atomic.Pointer[[]string]
	// agents has the keys and tokens that agents have used, the newest first.
	agents atomic.Pointer[[]string]
}

type fetchKey struct{ dir, reference string }

// provide gathers a command's secrets: the owner's stored ones, then those of the trusted Charters.
func (c *citadel) provide(caller Caller, rules *policy.Policy, view hostview.Request, home string) (*provisions, error) {
	scope, err := c.service.secretScope(c.account.uid, view.Folder)
	if err != nil {
		return nil, err
	}
	p := &provisions{
		scope: scope, env: map[string]string{}, byHost: map[string][]proxy.Secret{},
		opened: map[string]string{}, credentials: map[credentialKey]proxy.Secret{},
		usesProxy: slices.ContainsFunc(view.Env, namesProxy),
	}
	for _, stored := range scope.Values {
		if stored.Unreadable {
			p.notice("the secret %s cannot be read with this host's key; add it again", stored.Name)
			continue
		}
		p.addSecret(stored.Name, stored.Text, stored.Hosts)
		for _, host := range stored.Hosts {
			p.opened[host] = stored.Name
		}
	}
	trusted, untrusted := rules.Widening()
	for _, each := range untrusted {
		if len(each.Env)+len(each.Credentials) > 0 {
			p.notice("the variables and credentials of %s count only after `runeward trust %s`", each.Path, each.Name)
		}
	}
	for _, each := range trusted {
		request := c.service.sourceRequest(each, view, home)
		values, err := c.fetch(caller, p, each, request)
		if err != nil {
			failure := *api.AsError(err)
			failure.Cause = each.Path + ": " + failure.Cause
			return nil, &failure
		}
		p.addCharter(each, values)
		p.warnOfFilesInFolder(each, request)
	}
	if len(scope.Exposed) > 0 {
		p.notice("exposed to the command: %s", strings.Join(scope.Exposed, ", "))
	}
	c.fetched.known.Store(&p.values)
	return p, nil
}

func (s *Service) sourceRequest(from *charter.Charter, view hostview.Request, home string) source.Request {
	return source.Request{
		Env: view.Env, Home: home, Dir: charterDir(from.Path), Folder: view.Folder,
		Distrusted:    slices.Concat(view.Private, view.Projects, view.Holes.AllowWrite),
		AllowInstance: s.config.Load().Network.AllowLinkLocal,
	}
}

func referencesOf(from *charter.Charter) (references []string) {
	for _, variable := range from.Env {
		references = append(references, referenceOf(variable))
	}
	for _, credential := range from.Credentials {
		references = append(references, credential.Source)
	}
	return references
}

func namesProxy(variable string) bool {
	name, value, _ := strings.Cut(variable, "=")
	return value != "" && strings.EqualFold(name, "https_proxy")
}

// charterDir is where a Charter's relative paths start: its project, or else its own directory.
func charterDir(path string) string {
	return strings.TrimSuffix(filepath.Dir(path), "/.runeward")
}

func (p *provisions) notice(format string, args ...any) {
	p.notices = append(p.notices, fmt.Sprintf(format, args...))
}

func (p *provisions) addSecret(name, value string, hosts []string) {
	p.values = append(p.values, value)
	if p.env[name] = value; p.scope.Exposes(name) {
		return
	}
	p.env[name] = mask.Placeholder(p.scope.Salt, value)
	for _, host := range hosts {
		p.byHost[host] = append(p.byHost[host], proxy.Secret{Name: name, Placeholder: p.env[name], Value: value})
	}
}

func (p *provisions) addAgent(launch agents.Launch) {
	for _, variable := range launch.Env {
		name, value, _ := strings.Cut(variable, "=")
		p.env[name] = value
	}
}

// redact is for text that is stored or shown outside the Chronicle, which may hold an exposed value.
func (p *provisions) redact(text string) string {
	const shortest = 4 // a shorter value would match ordinary text
	for _, value := range p.values {
		if len(value) >= shortest {
			text = strings.ReplaceAll(text, value, "[REDACTED]")
		}
	}
	return text
}

func referenceOf(variable charter.EnvVar) string {
	if variable.File != "" {
		return "file:" + variable.File
	}
	return variable.Op
}

func (p *provisions) addCharter(from *charter.Charter, values map[string]string) {
	for _, variable := range from.Env {
		value, given := values[referenceOf(variable)]
		if variable.HasValue {
			value, given = variable.Value, true
		}
		switch {
		case !given:
		case !variable.Secret || value == "":
			p.env[variable.Name] = value
		default:
			p.addSecret(variable.Name, value, variable.Hosts)
			if len(variable.Hosts) == 0 && !p.scope.Exposes(variable.Name) {
				p.notice("%[1]s holds a placeholder that no host fills in; give it hosts = [\"…\"] in %[2]s, or run `runeward secrets expose %[1]s`", variable.Name, from.Path)
			}
		}
	}
	for _, credential := range from.Credentials {
		value, given := values[credential.Source]
		if !given {
			continue
		}
		filled := proxy.Secret{Name: credential.Name, Placeholder: mask.Placeholder(p.scope.Salt, value), Value: value, Inject: credential.Inject}
		p.credentials[credentialKey{from, credential.Name}], p.values = filled, append(p.values, value)
		if credential.PlaceholderEnv != "" {
			p.env[credential.PlaceholderEnv] = filled.Placeholder
		}
	}
}

// warnOfFilesInFolder goes by names alone, since the daemon opens no path that a Charter names.
func (p *provisions) warnOfFilesInFolder(from *charter.Charter, request source.Request) {
	warn := func(name, reference string) {
		file, isFile := strings.CutPrefix(reference, "file:")
		if inHome, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(request.Home, inHome)
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(request.Dir, file)
		}
		if inFolder, err := filepath.Rel(request.Folder, file); isFile && err == nil && filepath.IsLocal(inFolder) {
			p.notice("the secret %s comes from %q, which commands can read unless the task excludes it; keep that file outside the folder", name, inFolder)
		}
	}
	for _, variable := range from.Env {
		if variable.Secret && !p.scope.Exposes(variable.Name) {
			warn(variable.Name, referenceOf(variable))
		}
	}
	for _, credential := range from.Credentials {
		warn(credential.Name, credential.Source)
	}
}

// fetch resolves a Charter's references with the caller's rights. Each is fetched
// once, except that env:// follows a caller who has the variable.
func (c *citadel) fetch(caller Caller, p *provisions, from *charter.Charter, request source.Request) (map[string]string, error) {
	cache := &c.fetched
	cache.mu.Lock()
	defer cache.mu.Unlock()
	values := map[string]string{}
	var due []string
	for _, reference := range referencesOf(from) {
		value, cached := cache.values[fetchKey{request.Dir, reference}]
		if cached && !changedSince(reference, value, request.Env) {
			values[reference] = value
		} else if reference != "" && !slices.Contains(due, reference) {
			due = append(due, reference)
		}
	}
	batch := max(len(due), 1)
	if cache.lenient {
		batch = 1
	}
	for request.References = range slices.Chunk(due, batch) {
		var resolved []string
		err := c.service.ask(caller, c.account, source.CallResolve, request, &resolved)
		if err == nil && len(resolved) != len(request.References) {
			err = errors.New("the files worker resolved other references than it was given")
		}
		if err != nil && cache.lenient {
			p.notice("%v; the sandbox goes without it", err)
			continue
		} else if err != nil {
			return nil, err
		}
		if cache.values == nil {
			cache.values = map[fetchKey]string{}
		}
		for i, reference := range request.References {
			values[reference], cache.values[fetchKey{request.Dir, reference}] = resolved[i], resolved[i]
		}
	}
	return values, nil
}

func changedSince(reference, value string, env []string) bool {
	name, fromEnv := strings.CutPrefix(reference, "env://")
	return fromEnv && slices.ContainsFunc(env, func(variable string) bool {
		now, named := strings.CutPrefix(variable, name+"=")
		return named && now != value
	})
}

func (f *fetched) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.values = nil
}

// environment lays the provisions over a command's variables, except those that the caller passes by name.
func (p *provisions) environment(base, passed []string) []string {
	merged := map[string]string{}
	for _, variable := range base {
		name, value, _ := strings.Cut(variable, "=")
		merged[name] = value
	}
	for name, value := range p.env {
		if _, has := merged[name]; !has || !slices.Contains(passed, name) {
			merged[name] = value
		}
	}
	env := make([]string, 0, len(merged))
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		env = append(env, name+"="+merged[name])
	}
	return env
}
