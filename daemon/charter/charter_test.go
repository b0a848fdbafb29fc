package charter

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/runeward/runeward/client/api"
)

const sample = `policy_default = "deny"
policy_engine = "builtin"
packages = ["jq"]
prompt.inline = "Be brief."
chronicle = { sink = "none", redact = true }

[host]
name = "label"
type = "container"
image = "ghcr.io/runewardd/runeward-sandbox:latest"
runtime = "podman"
runtime_class = "crun"
command = ["sleep", "infinity"]
workdir = "/srv//app/"
copy_from = "~/app"
read_only = true

[network]
default = "deny"
enforce = "strict"
[[network.rule]]
verdict = "Allow"
hostname = "*.Example.TEST."
[[network.rule]]
cidr = "10.1.2.3/8"

[[policy]]
tool = "shell"
match = "* push*"
match_argv = "git"
verdict = "require-approval"
reason = "ask first"
`

var sameMeaning = cmp.Options{
	cmpopts.IgnoreFields(Charter{}, "Path", "Text", "Digest", "source"), cmpopts.EquateComparable(netip.Prefix{}),
}

func load(extension, content string) (*Charter, error) {
	return Parse(api.CharterFile{Name: "ci", Path: "/p/ci" + extension, Content: []byte(content)})
}

func parse(content string) (*Charter, error) { return load(".toml", content) }

func mustLoad(t *testing.T, extension, content string) *Charter {
	t.Helper()
	c, err := load(extension, content)
	if err != nil {
		t.Fatalf("%.400q: %v", content, err)
	}
	return c
}

// wantRefusal looks for want in "CAUSE | FIX", which it returns.
func wantRefusal(t *testing.T, content, want string) string {
	t.Helper()
	return wantRefusalIn(t, ".toml", content, want)
}

func wantRefusalIn(t *testing.T, extension, content, want string) string {
	t.Helper()
	_, err := load(extension, content)
	if !api.IsKind(err, api.KindRequest) {
		t.Errorf("%.200q: got %v", content, err)
		return ""
	}
	problem := api.AsError(err)
	got := problem.Cause + " | " + problem.Fix
	if problem.Fix == "" || !strings.Contains(got, want) {
		t.Errorf("%.200q: got %q, want %q", content, got, want)
	}
	return got
}

func TestParse(t *testing.T) {
	empty := &Charter{
		Name: "ci", Path: "/p/ci.toml", PolicyDefault: Allow, Engine: EngineBuiltin, Approval: Approval{By: ByOwner},
		Host: Host{Type: TypeContainer, Workdir: "/workspace"}, Rego: Rego{Query: "data.runeward.decision"},
		Cohort: Cohort{Replicas: 1}, Chronicle: Chronicle{Redact: true}, IDE: IDE{Port: 8080, Path: "/"},
	}
	full := *empty
	full.PolicyDefault, full.Packages, full.Prompt.Inline, full.Chronicle.Sink = Deny, []string{"jq"}, "Be brief.", "none"
	full.Host = Host{
		Workdir: "/srv/app", CopyFrom: "~/app", ReadOnly: true, Type: TypeContainer, Name: "label",
		Image: stockImages[0], Runtime: "podman", RuntimeClass: "crun", Command: []string{"sleep", "infinity"},
	}
	full.Network = Network{Default: Deny, Enforce: "strict", Rules: []NetworkRule{
		{Verdict: Allow, Hostname: "*.example.test"},
		{Verdict: Deny, CIDR: "10.1.2.3/8", Range: netip.MustParsePrefix("10.0.0.0/8")},
	}}
	full.Policy = []Rule{{Tool: "shell", Match: "* push*", MatchArgv: "git", Verdict: Ask, Reason: "ask first"}}
	for content, want := range map[string]*Charter{sample: &full, "": empty, "[network]\nrule = []\n": empty} {
		if diff := cmp.Diff(want, mustLoad(t, ".toml", content), sameMeaning, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%q:\n%s", content, diff)
		}
	}
}

func TestBadChartersNameCauseAndFix(t *testing.T) {
	const rule, hostRule = "[[policy]]\ntool = 'shell'\n", "[[network.rule]]\n"
	const change = "[[change]]\nverdict = 'deny'\n"
	for content, want := range map[string]string{
		"[netwrk]":                                    `ci.toml:1: unknown key "netwrk" | did you mean "network"?`,
		"\r\n[network]\r\ndefautl = 'deny'":           `:3: unknown key "network.defautl" | did you mean "default"?`,
		"[network]\nDefault = 'allow'":                `did you mean "default"?`,
		"network = {rule = [{hostnme = 'a.test'}]}":   `"network.rule[0].hostnme" | did you mean "hostname"?`,
		"[host]\npolicy_default = 'deny'":             "belongs at the top level",
		"[network]\nhostname = 'a.test'":              "belongs in the section network.rule",
		"[fleet]":                                     `did you mean "cohort"?`,
		"[sandboxes]":                                 "the keys here are",
		`"host.workdir" = "/x"`:                       "unknown key",
		"[policy]\ntool = 'shell'":                    "start each rule with [[policy]]",
		"policy.tool = 'shell'":                       "policy must be a list of tables",
		"[[network]]":                                 "network must be a table",
		"host.read_only = 'yes'":                      "must be true or false",
		"host.workdir.deep = 1":                       "must be a string",
		"packages = [['a']]":                          "packages[0] must be a string",
		"[host]\n[host]":                              ":2: not valid TOML",
		"\n\npolicy_default = deny":                   ":3: not valid TOML",
		"\xff\xfe[":                                   "UTF-8",
		"policy_default = 'require-approval'":         "policy_default cannot be",
		"policy_default = ''":                         "policy_default cannot be",
		"network.default = ''":                        "network.default cannot be",
		rule + "verdict = 'allow'\n" + rule:           ":4: policy[1].verdict is missing",
		rule + "verdict = 'block'":                    `:3: policy[0].verdict cannot be "block"`,
		"[[policy]]\ntool = 'shel'\nverdict = 'deny'": `tool cannot be "shel"`,
		rule + "match = 'rm\u00a0*'":                  "no-break space",
		"[[policy]]\nverdict = 'deny'":                "tool is missing",
		hostRule + "verdict = 'allow'":                "names no destination",
		hostRule + "hostname = 'a.test, b.test'":      "is not a host name",
		hostRule + "hostname = 'a.test:443'":          "is not a host name",
		hostRule + "hostname = 'https://a.test'":      "is not a host name",
		hostRule + "hostname = '*'":                   "is not a host name",
		hostRule + "hostname = 'a.*.test'":            "is not a host name",
		hostRule + "hostname = '*.10.0.0.1'":          "is not a host name",
		hostRule + "cidr = '10.0.0.0/33'":             "is not an address range",
		hostRule + "cidr = '::ffff:10.0.0.0/104'":     "is not an address range",
		"host.workdir = 'work'":                       "is not absolute",
		"host.workdir = '/work/../proc/1'":            "is a system directory",
		"host.workdir = '/'":                          "is a system directory",
		`host.copy_from = "a\u0000"`:                  "is not a usable path",

		"[[change]]\npaths = ['a']":                      ":1: change[0].verdict is missing",
		change + "path = ['a']":                          `:3: unknown key "change[0].path" | did you mean "paths"?`,
		change + "paths = 'a'":                           `:3: change[0].paths must be a list of strings | write it as paths = [`,
		change + "paths = []":                            ":3: change[0].paths is empty",
		change + "paths = ['./a']":                       `:3: change[0].paths cannot hold "./a"`,
		change + "paths = ['']":                          "write a path inside the folder",
		change + "paths = ['*.{c,h}']":                   "a string of its own",
		change + "paths = ['!a']":                        "under except",
		change + `except = ['a\b']`:                      "separate directories with /",
		change + "paths = ['a\u00a0b']":                  "invisible characters",
		change + "kinds = ['fs.write']":                  `:3: change[0].kinds cannot hold "fs.write"`,
		change + "changes = ['moved']":                   "use one of",
		change + "entry = ''":                            "change[0].entry cannot hold",
		change + "gains = ['setuid']":                    "use one of",
		change + "refs = ['main']":                       "refs/heads/main",
		change + "familiar = ['.go']":                    "without its dot",
		change + "deletions_over = '5'":                  "must be a whole number",
		change + "deletions_over = -1":                   "is out of range",
		change + "rememberable = true":                   "needs a rule that asks",
		change + "name = 'ceiling:x'":                    "change[0].name cannot be",
		change + "deletions_over = 99999999999999999999": ":3: change[0].deletions_over is out of range",

		rule + "match = '" + strings.Repeat("?", MaxGlobBytes+1) + "'": "pattern of more than",
		strings.Repeat("[[policy]]\n", MaxRules+1):                     "more than 1024 entries",
		strings.Repeat("\n", MaxBytes+1):                               "at most 256 KiB",
		"packages = " + strings.Repeat("[", MaxBytes/2):                "nested",
		strings.Repeat("host.", MaxBytes/6) + "a = 1":                  "unknown key",
	} {
		wantRefusal(t, content, want)
	}
	wantRefusalIn(t, ".ini", "", "TOML, YAML or JSON")
}

func TestAnySlipLoadsSoundlyOrIsExplained(t *testing.T) {
	for at := range len(sample) {
		for _, slip := range []string{"", "[", "]", "{", "}", ".", `"`, "'", "\n", "=", "\x00", `\`, `""`} {
			content := sample[:at] + slip + sample[at+1:]
			c, err := parse(content)
			if err != nil && !api.IsKind(err, api.KindRequest) || err == nil && (c.Network.Default != Deny || c.PolicyDefault != Deny) {
				t.Fatalf("%s\ngives %+v, %v", content, c, err)
			}
		}
	}
}
