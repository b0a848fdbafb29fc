package charter

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/request"
	"github.com/runeward/runeward/daemon/secret/reference"
)

const (
	defaultPort  = 443
	maxEndpoints = 256
	maxBinaries  = 32  // of one endpoint
	maxLabel     = 253 // as a host's name, which is the default
)

// Protocols of an endpoint. All but TCP are inspected.
const (
	ProtocolTCP       = "tcp"
	ProtocolREST      = "rest"
	ProtocolWebSocket = "websocket"
	ProtocolMCP       = "mcp"
	ProtocolJSONRPC   = "json-rpc"
)

// Modes of an endpoint.
const (
	ModeEnforce = "enforce"
	ModeAudit   = "audit"
)

// Effects that a rule can ascribe to a call.
const (
	EffectRead         = "read"
	EffectWrite        = "write"
	EffectIrreversible = "irreversible"
)

// Endpoint is one port of one host, and what may be asked of it. Its defaults are filled in.
type Endpoint struct {
	Name       string         `toml:"name"`
	Host       string         `toml:"host"` // normalised
	Port       uint16         `toml:"port"`
	Protocol   string         `toml:"protocol"`
	Mode       string         `toml:"mode"`
	Credential string         `toml:"credential"`
	Binaries   []string       `toml:"binaries"`
	MaxCalls   int            `toml:"max_calls"`
	HealthPath string         `toml:"health_path"`
	Allow      []EndpointRule `toml:"allow"`
	Deny       []EndpointRule `toml:"deny"`
	Place      string         `toml:"-"` // such as endpoint[0]
}

// EndpointRule matches a request, or one call in it. An empty pattern matches everything.
type EndpointRule struct {
	Method   string `toml:"method"`
	Path     string `toml:"path"`
	Tool     string `toml:"tool"`
	Effect   string `toml:"effect"`
	MaxCalls int    `toml:"max_calls"`
	Reason   string `toml:"reason"`
}

// Inspected reports whether the endpoint's requests are judged, and not only its connections.
func (e *Endpoint) Inspected() bool { return e.Protocol != ProtocolTCP }

// RPC reports whether the endpoint's bodies are JSON-RPC.
func (e *Endpoint) RPC() bool { return e.Protocol == ProtocolMCP || e.Protocol == ProtocolJSONRPC }

func (d *document) checkEndpoints(c *Charter) error {
	rules := 0
	for i := range c.Endpoints {
		e := &c.Endpoints[i]
		e.Place = fmt.Sprintf("endpoint[%d]", i)
		if err := cmp.Or(d.checkEndpoint(e), d.checkCredentialOf(e, c.Credentials), d.checkInspection(e)); err != nil {
			return err
		}
		if twin := slices.IndexFunc(c.Endpoints[:i], func(other Endpoint) bool { return other.Host == e.Host && other.Port == e.Port }); twin >= 0 {
			return d.invalid(e.Place, "has the host and port of endpoint[%d]", twin).WithFix("put the rules of both in one endpoint")
		}
		if rules += len(e.Allow) + len(e.Deny); rules > MaxRules {
			return d.invalid(e.Place, "brings the endpoints to more than %d rules", MaxRules).WithFix("merge rules with wildcards")
		}
	}
	return nil
}

func (d *document) checkEndpoint(e *Endpoint) error {
	e.Protocol, e.Mode = cmp.Or(e.Protocol, ProtocolTCP), cmp.Or(e.Mode, ModeEnforce)
	err := cmp.Or(
		d.checkOneHost(e.Place+".host", &e.Host),
		d.checkLabel(e.Place+".name", e.Name),
		checkChoice(d, e.Place+".protocol", &e.Protocol, ProtocolTCP, ProtocolREST, ProtocolWebSocket, ProtocolMCP, ProtocolJSONRPC),
		checkChoice(d, e.Place+".mode", &e.Mode, ModeEnforce, ModeAudit),
		checkList(d, e.Place+".binaries", e.Binaries, mendBinary),
	)
	switch {
	case err != nil:
		return err
	case len(e.Binaries) > maxBinaries:
		return d.invalid(e.Place+".binaries", "has more than %d programs", maxBinaries).WithFix("list only those that connect")
	}
	e.Name, e.Port = cmp.Or(e.Name, e.Host), cmp.Or(e.Port, defaultPort)
	for i, binary := range e.Binaries {
		e.Binaries[i] = path.Clean(binary)
	}
	return nil
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) }

func mendBinary(binary string) string {
	if !path.IsAbs(binary) || len(binary) > MaxGlobBytes || strings.Contains(binary, "*") || strings.ContainsFunc(binary, isUnprintable) {
		return "give a program's absolute path, such as /usr/bin/curl, with no wildcard"
	}
	return ""
}

func (d *document) checkCredentialOf(e *Endpoint, declared []Credential) error {
	var names []string
	for _, credential := range declared {
		names = append(names, credential.Name)
	}
	if e.Credential == "" || slices.Contains(names, e.Credential) {
		return nil
	}
	unknown := d.invalid(e.Place+".credential", "names no credential of this Charter")
	if len(names) == 0 {
		return unknown.WithFix("declare one in a [[credential]] with a name and a source, and give that name here")
	}
	return unknown.WithFix("use one of %q", names)
}

// checkInspection checks the keys that concern single requests.
func (d *document) checkInspection(e *Endpoint) error {
	for _, key := range []struct {
		name string
		set  bool
	}{{"allow", len(e.Allow) > 0}, {"deny", len(e.Deny) > 0}, {"health_path", e.HealthPath != ""}} {
		if key.set && !e.Inspected() {
			return d.invalid(e.Place+"."+key.name, "has no effect on a tcp endpoint, whose requests are not read").
				WithFix("set protocol to rest, websocket, mcp or json-rpc")
		}
	}
	if e.Credential != "" && !e.Inspected() {
		d.remark(api.SeverityError, e.Place+".credential", "is never sent to a tcp endpoint, whose requests are not read", "set protocol to rest")
		e.Credential = ""
	}
	if health := e.HealthPath; health != "" &&
		(health[0] != '/' || len(health) > MaxGlobBytes || strings.Contains(health, " ") || strings.ContainsFunc(health, isUnprintable)) {
		return d.invalid(e.Place+".health_path", "is not a path").WithFix("write it like /healthz, with no spaces")
	}
	// It looks as if nothing passed, but no allow rules means that everything does.
	if len(e.Allow) == 0 && d.has(e.Place+".allow") {
		return d.invalid(e.Place+".allow", "is empty").WithFix("list what passes; an [[endpoint.deny]] with no keys refuses everything")
	}
	for i := range e.Allow {
		if err := d.checkEndpointRule(fmt.Sprintf("%s.allow[%d]", e.Place, i), e, &e.Allow[i]); err != nil {
			return err
		}
	}
	for i := range e.Deny {
		place := fmt.Sprintf("%s.deny[%d]", e.Place, i)
		if e.Deny[i].MaxCalls != 0 {
			d.remark(api.SeverityWarn, place+".max_calls", "has no effect on a rule that denies", "move it to a rule that allows")
		}
		if err := d.checkEndpointRule(place, e, &e.Deny[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) checkEndpointRule(place string, e *Endpoint, rule *EndpointRule) error {
	if rule.Tool != "" && e.Protocol != ProtocolMCP {
		return d.invalid(place+".tool", "needs an mcp endpoint").WithFix("remove it, or set protocol = %q", ProtocolMCP)
	}
	mendMethod := mendHTTPMethod
	if e.RPC() {
		mendMethod = mendCallGlob
	}
	err := cmp.Or(
		d.checkPattern(place+".method", rule.Method, mendMethod),
		d.checkPattern(place+".path", rule.Path, mendRequestPath),
		d.checkPattern(place+".tool", rule.Tool, mendCallGlob),
		d.checkReason(place+".reason", rule.Reason),
	)
	if err != nil || rule.Effect == "" {
		return err
	}
	return checkChoice(d, place+".effect", &rule.Effect, EffectRead, EffectWrite, EffectIrreversible)
}

// checkPattern refuses a pattern that would silently match nothing.
func (d *document) checkPattern(place, pattern string, mend func(string) string) error {
	if pattern == "" {
		return nil
	}
	return checkList(d, place, []string{pattern}, mend)
}

func mendHTTPMethod(method string) string {
	if method != "*" && (len(method) > maxNameBytes || !reference.IsWord(method, "-")) {
		return "give one HTTP method per rule, such as GET, or *"
	}
	return ""
}

func mendCallGlob(glob string) string {
	switch {
	case glob == "POST":
		return "every call comes by POST: name the call, such as tools/list, or write *"
	case len(glob) > request.MaxNameBytes:
		return fmt.Sprintf("use at most %d bytes", request.MaxNameBytes)
	case strings.ContainsAny(glob, `,|\`) || glob != strings.TrimSpace(glob) || strings.ContainsFunc(glob, isUnprintable):
		return "give one name per rule, in which only * and ? are special, with no spaces around it"
	}
	return ""
}

func mendRequestPath(glob string) string {
	readings, err := request.ReadPath(glob)
	if err != nil {
		return fmt.Sprintf("it %v; write a path such as /v1/*/items/**, with no host or query", err)
	}
	decoded := strings.Join(readings[1], "/")
	switch {
	case len(glob) > MaxGlobBytes:
		return fmt.Sprintf("use at most %d bytes", MaxGlobBytes)
	case strings.Contains(glob, " ") || strings.ContainsFunc(glob, isUnprintable):
		return "give one path per rule, and write a space in it as %20"
	case strings.ContainsAny(glob, "{}") || strings.Contains(decoded, "?") || strings.Count(decoded, "*") != strings.Count(glob, "*"):
		return "write * for the part that varies"
	case slices.ContainsFunc(readings[1], func(name string) bool { return name != "**" && strings.Contains(name, "**") }):
		return "write ** as a segment of its own, as in /v1/**"
	}
	return ""
}
