package subsume

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

func side(t interface{ Fatalf(string, ...any) }, text string) Side {
	parsed, err := charter.Parse(api.CharterFile{Name: "c", Path: "/charters/c.toml", Content: []byte(text)})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return Side{Charter: parsed, Workdir: parsed.Host.Workdir}
}

func rule(tool, match, verdict string) string {
	return fmt.Sprintf("[[policy]]\ntool = %q\nmatch = %q\nverdict = %q\n", tool, match, verdict)
}

func TestEachDimension(t *testing.T) {
	const (
		deny     = "policy_default = \"deny\"\n"
		closed   = "[network]\ndefault = \"deny\"\n"
		endpoint = "[[endpoint]]\nhost = \"api.test\"\nprotocol = \"mcp\"\n"
		cel      = "policy_engine = \"cel\"\n[[cel]]\nverdict = \"deny\"\nexpr = "
	)
	host := func(key, value string) string {
		return fmt.Sprintf("[[network.rule]]\nverdict = \"allow\"\n%s = %q\n", key, value)
	}
	allow := func(tool, effect string) string {
		return fmt.Sprintf("[[endpoint.allow]]\ntool = %q\neffect = %q\n", tool, effect)
	}
	for _, c := range []struct{ wide, narrow, blamed string }{
		{"", deny, "policy: policy_default"},
		{rule("shell", "rm -rf *", "deny"), deny + rule("shell", "ls *", "allow"), "policy: policy_default"},
		{deny + rule("shell", "git *", "allow"), deny + rule("shell", "git log*", "allow"), "policy: policy[0]"},
		{rule("shell", "*push*", "require-approval"), rule("shell", "*pu?h*", "deny"), "policy: policy_default"},
		{deny + rule("file.write", "*", "allow"), deny + rule("file.write", "/workspace/src/**", "allow"), "policy: policy[0]"},
		{"", cel + "\"arg == 'a'\"", "policy: policy_engine"},
		{cel + "\"arg == 'a'\"", deny, "policy: policy_engine"},
		{closed + host("hostname", "*.a.test"), closed + host("hostname", "b.a.test"), "network: network.rule[0]"},
		{closed + host("cidr", "10.0.0.0/8"), closed + host("cidr", "10.0.0.0/9"), "network: network.rule[0]"},
		{"", closed, "network: network.default"},
		{endpoint + allow("a", "read") + allow("b", "read"), endpoint + allow("a", "read"), "network: endpoint[0].allow"},
		{endpoint + allow("a", "read"), endpoint + allow("a", "irreversible"), "network: endpoint[0].allow[0]"},
		{endpoint, endpoint + "[[endpoint.deny]]\ntool = \"rm\"", "network: endpoint[0].deny"},
		{"", "[isolation]\nminimum = \"kernel\"", "isolation: isolation.minimum"},
		{"", "[host]\nread_only = true", "host: host.read_only"},
		{"[host]\ncopy_from = \"/src\"", "", "host: host.copy_from"},
		{"[filesystem]\nread_write = [\"/srv\"]", "[filesystem]\nread_only = [\"/srv/a\"]", "filesystem: filesystem.read_write"},
		{"", "[process]", "process: process"},
		{"[workspace]\npersist = true", "", "features: workspace.persist"},
		{"[rationing]\nmax_execs = 9", "[rationing]\nmax_execs = 8", "rationing: rationing.max_execs"},
		{"[[env]]\nname = \"A\"\nvalue = \"b\"", "", "secrets: env[0]"},
		{"", "[chronicle]\nscrub_patterns = [\"a+\"]", "chronicle: chronicle.scrub_patterns"},
		{"", "[approval]\nby = \"other\"", "review: approval.by"},
	} {
		wide, narrow := side(t, c.wide), side(t, c.narrow)
		for _, pair := range [][2]Side{{wide, narrow}, {wide, wide}, {narrow, narrow}} {
			if found := Check(pair[0], pair[1]); found != nil {
				t.Errorf("%q under %q: %v", c.narrow, c.wide, found)
			}
		}
		if found := Check(narrow, wide); found == nil || !strings.HasPrefix(found.Error(), c.blamed+" ") {
			t.Errorf("%q under %q: got %v, want %s", c.wide, c.narrow, found, c.blamed)
		}
	}
}

func TestWhatOnlyLooksNarrower(t *testing.T) {
	const deny = "policy_default = \"deny\"\n"
	const cel = "policy_engine = 'cel'\ncel = [{expr = 'arg == \"/workspace/key\"', verdict = 'deny'}]\n"
	const bundle = "[policy_bundle]\nref = \"registry.test/policy:1\"\ninsecure_skip_verify = true"
	for name, pair := range map[string][2]string{
		"the other form of a path":     {rule("file.read", "/workspace/secret*", "deny"), deny + rule("file.read", "secret*", "allow")},
		"a shell around a command":     {rule("shell", "sh *", "deny"), deny + rule("shell", "ls *", "allow")},
		"a program's directory":        {rule("shell", "rm *", "deny"), deny + rule("shell", "/opt/r? *", "allow")},
		"an exception by directory":    {rule("shell", "rm *", "deny"), rule("shell", "/bin/rm *", "allow") + rule("shell", "rm *", "deny")},
		"an engine in another workdir": {cel, cel + "[host]\nworkdir = \"/src\""},
		"a tag that can move":          {bundle, bundle},
		"a private address":            {"[network]\ndefault = \"allow\"", "[network]\ndefault = \"allow\"\n[[endpoint]]\nhost = \"db.test\""},
	} {
		if Check(side(t, pair[0]), side(t, pair[1])) == nil {
			t.Errorf("%s passed", name)
		}
	}
	parent, child := side(t, ""), side(t, "policy_default = \"allow\"")
	if parent.Unmatched, child.Unmatched = charter.Deny, charter.Deny; Check(parent, child) == nil {
		t.Error("a default of its own lifted the host's")
	}
}

func TestLargeCharters(t *testing.T) {
	var many strings.Builder
	for i := range 100 {
		many.WriteString(rule("shell", fmt.Sprintf("tool%d *", i), "deny") + rule("shell", fmt.Sprintf("*--flag-%d*", i%10), "deny"))
	}
	if found := Check(side(t, many.String()), side(t, rule("shell", "curl *", "deny")+many.String())); found != nil {
		t.Errorf("one more denial: %v", found)
	}
	intricate := rule("shell", "*a"+strings.Repeat("?", 30), "deny")
	if found := Check(side(t, intricate), side(t, intricate+intricate)); found == nil || !strings.Contains(found.Detail, "too intricate") {
		t.Errorf("a glob with a billion states: %v", found)
	}
}
