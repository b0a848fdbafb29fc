package charter

import (
	"fmt"
	"strings"
	"testing"
)

func TestLint(t *testing.T) {
	const (
		image    = "host.image = 'debian'\n"
		rule     = "[[policy]]\ntool = 'shell'\nverdict = 'deny'\n"
		clean    = "policy = [{tool = 'terminal', verdict = 'deny'}]\n" + image
		host     = "[[network.rule]]\nverdict = 'allow'\n"
		strict   = clean + "network.default = 'deny'\nnetwork.enforce = 'strict'\n"
		endpoint = "[[endpoint]]\nhost = 'a.test'\n"
	)
	for content, want := range map[string]string{
		clean: "",
		"":    "warn host.image:0, warn policy:0",
		clean + "capabilities = ['node', 'pyhton',\n'node']":                                      "error capabilities[1]:3, warn capabilities[2]:4",
		clean + "host.command = ['']":                                                             "error host.command[0]:3",
		clean + "host.command = ['serve']":                                                        "",
		clean + "host.command = ['sleep', 'infinity']\npackages = ['jq']\nprompt.file = 'p'":      "warn host.command:3, warn packages:4, warn prompt:5",
		clean + "chronicle.sink = 'a'\nnetwork.enforce = 'proxy'":                                 "warn chronicle.sink:3, warn network.enforce:4",
		clean + "env = [{name = 'A', value = '1'},\n{name = 'A', value = '2'}]":                   "error env[1]:4",
		clean + "env = [{name = 'A', value = '', secret = true},\n{name = 'HOME', value = '/a'}]": "warn env[0]:3, warn env[1].name:4",

		clean + "schedule.self_service = true\ncohort.replicas = 2\nide.enabled = true":   "warn schedule:3, warn cohort:4, warn ide:5",
		clean + "schedule.self_service = false\ncohort.replicas = 1\nide.enabled = false": "",

		clean + "[[cel]]\nexpr = 'true'":          "warn cel:3",
		clean + "policy_engine = 'cel'":           "warn cel:0, warn policy:1",
		clean + "policy_bundle.plain_http = true": "warn policy_bundle:3",

		image + rule + rule + "match = 'a'":                              "error policy[1]:5",
		image + rule + "match = '**'\n" + rule:                           "error policy[1]:6",
		image + rule + "match = 'a'\n" + rule + "match = 'a'":            "warn policy[1]:6",
		image + rule + "match = 'a'\n" + rule:                            "",
		image + rule + "match_argv = 'git'\n" + rule + "match = 'git *'": "",
		image + rule + "[[policy]]\ntool = '*'\nverdict = 'deny'":        "",
		image + "[[policy]]\ntool = 'shel'\nverdict = 'allow'":           "error policy[0].tool:3",

		clean + host + "hostname = 'a.test, b.test'":                                "error network.rule[0].hostname:5",
		clean + "[[network.rule]]\nhostname = 'a.test'\nverdict = 'block'":          "error network.rule[0].verdict:5",
		clean + host + "hostname = '*.a.test'\n" + host + "hostname = '*.B.a.test'": "warn network.rule[1]:6",
		clean + host + "hostname = '*.a.test'\n" + host + "hostname = 'a.test'":     "",
		clean + host + "cidr = '10.0.0.0/8'\n" + host + "cidr = '10.1.0.0/16'":      "warn network.rule[1]:6",
		clean + host + "cidr = '10.0.0.0/16'\n" + host + "cidr = '10.0.0.0/8'":      "",
		strict: "warn host.read_only:2, warn network.default:3",

		clean + endpoint + "binaries = ['/usr/bin/curl']":                                           "error endpoint[0].binaries:5",
		strict + "host.read_only = true\n" + endpoint + "binaries = ['/bin/gh', '/bin/python3.13']": "warn endpoint[0].binaries[1]:8",
		clean + "credential = [{name = 'c', source = 'env://C'}]\n" + endpoint + "credential = 'c'": "error endpoint[0].credential:6",
	} {
		var got []string
		for _, finding := range Lint(mustLoad(t, ".toml", content)) {
			got = append(got, fmt.Sprintf("%s %s:%d", finding.Severity, finding.Field, finding.Line))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func TestSlipsThatLoadOpenNothing(t *testing.T) {
	c := mustLoad(t, ".toml", `network.rule = [{hostname = "a.test", verdict = "alow"}]
		credential = [{name = "c", source = "env://C"}]
		endpoint = [{host = "a.test", credential = "c"}]`)
	if c.Network.Rules[0].Verdict != Deny || c.Endpoints[0].Credential != "" {
		t.Errorf("got %+v and %+v", c.Network, c.Endpoints)
	}
}
