package charter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
)

const perimeter = `approval.by = "Other"

[[env]]
name = "MODE"
value = "first"
[[env]]
name = "EMPTY"
value = ""
[[env]]
name = "MODE"
value = "last"
[[env]]
name = "MODE"
[[env]]
name = "OPENAI_API_KEY"
op = "env://OPENAI_API_KEY"
[[env]]
name = "HF_TOKEN"
file = "~/hf"
hosts = []
[[env]]
name = "KEY"
value = "dummy"
secret = true
hosts = ["API.test."]

[[credential]]
name = "ci"
source = "vault://kv/ci#token"
[[credential]]
name = "maps"
source = "env://MAPS"
placeholder_env = "MAPS"
inject = "Header:X-Key"

[[endpoint]]
host = "127.0.0.1"
port = 5_432
binaries = ["/usr//bin/psql"]

[[endpoint]]
name = "our tools"
host = "Tools.test"
protocol = "MCP"
mode = "audit"
credential = "ci"
max_calls = 9
health_path = "/up?full=1"
[[endpoint.allow]]
tool = "get_*"
effect = "Read"
max_calls = 2
[[endpoint.deny]]
method = "resources/*"
reason = "tools only"
[[endpoint.allow]]
path = "/mcp/**"

[[endpoint]]
host = "api.test"
protocol = "rest"
allow = [{method = "get"}]
`

func TestVariablesCredentialsAndEndpoints(t *testing.T) {
	got, err := parse(perimeter)
	if err != nil {
		t.Fatal(err)
	}
	want := *got
	want.Approval.By = ByOther
	want.Env = []EnvVar{
		{Name: "EMPTY", HasValue: true},
		{Name: "MODE", Value: "last", HasValue: true},
		{Name: "OPENAI_API_KEY", Op: "env://OPENAI_API_KEY", Secret: true, Hosts: []string{"api.openai.com"}},
		{Name: "HF_TOKEN", File: "~/hf", Secret: true, Hosts: []string{}},
		{Name: "KEY", Value: "dummy", HasValue: true, Secret: true, Hosts: []string{"api.test"}},
	}
	want.Credentials = []Credential{
		{Name: "ci", Source: "vault://kv/ci#token", Inject: "bearer"},
		{Name: "maps", Source: "env://MAPS", PlaceholderEnv: "MAPS", Inject: "header:X-Key"},
	}
	want.Endpoints = []Endpoint{
		{Place: "endpoint[0]", Name: "localhost", Host: "localhost", Port: 5432, Protocol: "tcp", Mode: "enforce", Binaries: []string{"/usr/bin/psql"}},
		{
			Place: "endpoint[1]", Name: "our tools", Host: "tools.test", Port: 443, Protocol: "mcp", Mode: "audit",
			Credential: "ci", MaxCalls: 9, HealthPath: "/up?full=1",
			Allow: []EndpointRule{{Tool: "get_*", Effect: "read", MaxCalls: 2}, {Path: "/mcp/**"}},
			Deny:  []EndpointRule{{Method: "resources/*", Reason: "tools only"}},
		},
		{Place: "endpoint[2]", Name: "api.test", Host: "api.test", Port: 443, Protocol: "rest", Mode: "enforce", Allow: []EndpointRule{{Method: "get"}}},
	}
	if diff := cmp.Diff(&want, got, sameMeaning); diff != "" {
		t.Error(diff)
	}
}

// hush stands for a secret that is pasted in the right place or a wrong one.
const hush = "hush-1234"

func TestBadPerimetersNameCauseAndFixButNoSecret(t *testing.T) {
	const (
		env        = "[[env]]\nname = 'A'\n"
		secret     = env + "secret = true\n"
		credential = "[[credential]]\nname = 'c'\nsource = 'env://C'\n"
		tcp        = "[[endpoint]]\nhost = 'a.test'\n"
		rest       = tcp + "protocol = 'rest'\n"
		allow      = rest + "[[endpoint.allow]]\n"
		mcp        = tcp + "protocol = 'mcp'\n[[endpoint.deny]]\n"
	)
	var manyRules string
	for i := range 2 {
		manyRules += fmt.Sprintf("%sport = %d\n%s", rest, i+1, strings.Repeat("[[endpoint.deny]]\n", MaxRules/2+1))
	}
	for content, want := range map[string]string{
		"approval.by = 'admin'": `:1: approval.by cannot be "admin"`,
		"approval.by = ''":      "approval.by cannot be",

		"[env]\nA = 'hush-1234'":                                "start each rule with [[env]]",
		"[[env]]\nvalue = 'hush-1234'":                          ":1: env[0].name is missing",
		"[[env]]\nname = 'A=hush-1234'":                         ":2: env[0].name is not a variable's name",
		"[[env]]\nname = '1A'":                                  "not a variable's name",
		"[[env]]\nname = 'RUNEWARD_TASK'":                       "the sandbox has its own",
		env + "value = hush-1234":                               ":3: not valid TOML",
		env + "value = 'hush-1234":                              ":3: not valid TOML",
		env + "value = 1234":                                    ":3: env[0].value must be a string",
		env + "value = 'hush-1234'\nvalue = 'hush-1234'":        ":4: not valid TOML",
		env + "value = 'hush-1234'\nfile = 'f'":                 "more than one of",
		env + "op = 'env://A'\nfile = 'f'":                      "more than one of",
		env + `value = "hush-1234\u0000"`:                       "not a usable value",
		env + "op = 'hush-1234'":                                ":3: env[0].op needs a secret reference",
		env + "op = 'vault://kv'":                               "MOUNT/PATH#FIELD",
		env + `file = "a\n"`:                                    "not a usable path",
		env + "host = ['a.test']":                               `did you mean "hosts"?`,
		env + "value = 'x'\nhosts = ['a.test']":                 ":4: env[0].hosts needs a secret",
		secret + "hosts = ['*.a.test']":                         "no scheme, port or wildcard",
		secret + "hosts = ['a.test']\nvalue = \"hush-1234\\n\"": "cannot be sent in a header",

		"[[credential]]":                                             "credential[0].name is missing",
		"[[credential]]\nname = 'c'":                                 "credential[0].source needs a secret reference",
		credential + credential:                                      ":5: credential[1].name is that of an earlier",
		credential + "inject = 'Bearer hush-1234'":                   ":4: credential[0].inject is not a way",
		credential + "inject = 'basic:hush-1234'":                    "is not a way",
		credential + "inject = 'header:'":                            "is not a way",
		credential + "inject = 'header:K: hush-1234'":                "is not a way",
		credential + "inject = 'header:HOST'":                        "steers the request",
		credential + "placeholder_env = 'RUNEWARD_TASK'":             "the sandbox has its own",
		credential + "placeholder_env = 'A'\n" + env + "value = 'x'": "is set already",

		"[[endpoint]]": ":1: endpoint[0].host needs a host name",
		"[[endpoint]]\nhost = 'https://u:hush-1234@a.test'": ":2: endpoint[0].host needs a host name",
		"[[endpoint.allow]]":                                "start each rule with [[endpoint]]",
		rest + "[endpoint.allow]":                           "start each rule with [[endpoint.allow]]",
		rest + "method = 'GET'":                             "belongs in the section endpoint.allow",
		tcp + "port = 65536":                                ":3: endpoint[0].port is out of range",
		tcp + "max_calls = -1":                              "out of range",
		tcp + "protocol = 'https'":                          `protocol cannot be "https"`,
		tcp + "mode = 'warn'":                               `mode cannot be "warn"`,
		tcp + `name = "a\u001b"`:                            "not a usable label",
		tcp + "binaries = ['curl']":                         `:3: endpoint[0].binaries cannot hold "curl"`,
		tcp + "binaries = []":                               "is empty",
		tcp + "[[endpoint.deny]]":                           ":3: endpoint[0].deny has no effect on a tcp endpoint",
		tcp + "health_path = '/up'":                         "no effect on a tcp endpoint",
		rest + "credential = 'hush-1234'":                   ":4: endpoint[0].credential names no credential",
		credential + rest + "credential = 'd'":              `use one of ["c"]`,
		rest + "health_path = 'up'":                         "is not a path",
		rest + "allow = []":                                 "endpoint[0].allow is empty",
		rest + "[[endpoint]]\nhost = 'A.test.'\nport = 443": ":4: endpoint[1] has the host and port of endpoint[0]",
		allow + allow + "paths = 'a'":                       `:9: unknown key "endpoint[1].allow[0].paths" | did you mean "path"?`,
		allow + "method = 'GET, POST'":                      "one HTTP method per rule",
		allow + "tool = 'x'":                                "needs an mcp endpoint",
		allow + "effect = 'delete'":                         `:5: endpoint[0].allow[0].effect cannot be "delete"`,
		allow + "path = 'v1/*'":                             "does not start with /",
		allow + "path = '/a?b=1'":                           "no host or query",
		allow + "path = '/a/../b'":                          "dot segment",
		allow + "path = '/a/{id}'":                          "write * for the part",
		allow + "path = '/a%2A'":                            "write * for the part",
		allow + "path = '/api**'":                           "a segment of its own",
		allow + "path = '/a, /b'":                           "one path per rule",
		mcp + "method = 'POST'":                             "every call comes by POST",
		mcp + "tool = 'a|b'":                                "one name per rule",

		manyRules:                           "more than 1024 rules",
		strings.Repeat(env, maxVariables+1): "more than 256 entries",
		env + "value = '" + strings.Repeat(hush, api.MaxSecretBytes/8) + "'": "at most 16 KiB",
	} {
		if got := wantRefusal(t, content, want); strings.Contains(got, "1234") {
			t.Errorf("%.200q: the error repeats the secret: %s", content, got)
		}
	}
}
