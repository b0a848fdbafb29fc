package charter

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var publicKey = base64.StdEncoding.EncodeToString(make([]byte, 32))

var sections = `capabilities = ["Python"]
policy_engine = "CEL"
host = {type = "microvm", runtime = "krun", image = "registry.test:5000/a/b:v1.2", user = "app:100", workdir = "/usr/src/app"}
isolation.minimum = "VM"
filesystem.read_only = ["/usr/"]
process = {}
workspace = {persist = true, idle_timeout = "90s"}
schedule.self_service = true
cohort = {replicas = 0, task_board = ["first"]}
chronicle = {redact = false, scrub_patterns = ['acct-\d{8}']}
ide = {enabled = true, agents = ["codex"]}
rego.file = "policy.rego"
policy_bundle = {ref = "oci://registry.test/p@sha256:` + strings.Repeat("a", 64) + `", verify_key = "` + publicKey + `"}

[[cel]]
expr = '''
tool == "shell" &&
	arg != "\""'''

[[file]]
path = "./conf//a.ini"
file = "~/a.ini"
[[file]]
path = "/etc/run"
mode = "755"
`

func TestSectionsAreFilledIn(t *testing.T) {
	got := mustLoad(t, ".toml", sections)
	want := &Charter{
		Name: "ci", PolicyDefault: Allow, Approval: Approval{By: ByOwner}, Capabilities: []string{"python"}, Engine: EngineCEL,
		Host:       Host{Type: TypeMicroVM, Runtime: "krun", Image: "registry.test:5000/a/b:v1.2", User: "app:100", Workdir: "/usr/src/app"},
		Isolation:  Isolation{Minimum: TierVM},
		Filesystem: &Filesystem{ReadOnly: []string{"/usr"}, IncludeWorkdir: true, Landlock: LandlockBestEffort},
		Process:    &Process{},
		Workspace:  Workspace{Persist: true, IdleTimeout: 90 * time.Second},
		Schedule:   Schedule{SelfService: true},
		Cohort:     Cohort{Replicas: 1, TaskBoard: []string{"first"}},
		Chronicle:  Chronicle{ScrubPatterns: []string{`acct-\d{8}`}},
		IDE:        IDE{Enabled: true, Port: 8080, Path: "/", Agents: []string{"codex"}},
		Rego:       Rego{File: "policy.rego", Query: DefaultRegoQuery},
		Bundle:     Bundle{Ref: "oci://registry.test/p@sha256:" + strings.Repeat("a", 64), VerifyKey: publicKey},
		CEL:        []CELRule{{Expr: "tool == \"shell\" &&\n\targ != \"\\\"\"", Verdict: Allow}},
		Files:      []File{{Path: "conf/a.ini", File: "~/a.ini", Mode: "0444", Perm: 0o444}, {Path: "/etc/run", Mode: "755", Perm: 0o755}},
	}
	if diff := cmp.Diff(want, got, sameMeaning); diff != "" {
		t.Error(diff)
	}
	for place, want := range map[string]string{"cel[0].expr": "/p/ci.toml:16", "file[1].content": "/p/ci.toml:23", "network": "/p/ci.toml"} {
		if blamed := got.Blame(place, "is %s", "bad").Cause; blamed != want+": "+place+" is bad" {
			t.Errorf("got %q, want it at %s", blamed, want)
		}
	}
}

func TestWhatAHostMayLackStillLoads(t *testing.T) {
	for content := range strings.SplitSeq(`host.type = "k8s";host.runtime = "runsc";host.runtime_class = "io.containerd.kata.v2";
		host.user = "1337";host.user = "0";host.image = "debian";host.image = "oci-archive:../My Images/a.tar:v1";
		host.image = "[::1]:5000/a";policy_bundle = {ref = "a.test/p:1", insecure_skip_verify = true}`, ";") {
		mustLoad(t, ".toml", content)
	}
}

func TestBadSectionsNameCauseAndFix(t *testing.T) {
	const strict, file, bundle = "network = {default = 'deny', enforce = 'l3'}\n", "[[file]]\npath = 'a'\n", "[policy_bundle]\nref = 'a.test/p:1'\n"
	private := base64.StdEncoding.EncodeToString(make([]byte, 64))
	for content, want := range map[string]string{
		"policy_engine = 'cell'":                                   `did you mean "cel"?`,
		"policy_engine = 'rego'":                                   ":1: policy_engine is rego, but",
		"policy_engine = 'rego'\n[rego]\nmodule = 'a'\nfile = 'b'": ":2: rego has both",
		"[[cel]]\nverdict = 'deny'":                                ":1: cel[0].expr is missing",
		"[[cel]]\nexpr = 'true'\nverdict = ''":                     ":3: cel[0].verdict cannot be",
		bundle:                                                     ":1: policy_bundle.verify_key is missing",
		bundle + "verify_key = 'AAAA'":                             "not an ed25519 public key",
		bundle + "verify_key = '" + private + "'":                  "is a private key",
		"policy_bundle.ref = 'https://a.test/p'":                   "is not a reference",

		"host.type = 'vm'":                      "host.type cannot be",
		"host.image = 'Debian'":                 "not an image's reference",
		"host.image = 'u:hush-1234@a.test/app'": "not an image's reference",
		"host.image = 'debian@sha256:abc'":      "not an image's reference",
		"host.image = 'oci:'":                   "or as oci:PATH",
		"host.user = '1000:'":                   "UID:GID",
		"host.user = '-1'":                      "a name or an id",
		"host.user = '4294967296'":              "a name or an id",
		strict + "host.user = '1337:1'":         ":2: host.user cannot be 1337",
		"host.runtime_class = 'krun'":           "cannot be krun",
		"host.runtime = 'krun'":                 "cannot be krun",
		"host.workdir = '/usr/src/app'":         "is a system directory",

		"isolation.minimum = ''":                   "isolation.minimum cannot be",
		"filesystem.landlock = 'requierd'":         `did you mean "required"?`,
		"filesystem.read_write = ['~/a']":          "an absolute path",
		"process.run_as_user = 'root'":             "cannot be root",
		"process.run_as_group = '00'":              "cannot be root",
		"[[file]]\ncontent = 'hush-1234'":          "file[0].path is missing",
		"[[file]]\npath = 'a/../b'":                "climbs with ..",
		"[[file]]\npath = '/etc/'":                 "names a directory",
		file + "content = 'hush-1234'\nfile = 'b'": "both content and file",
		file + "mode = 0o644":                      `such as "0644"`,
		file + "mode = '648'":                      ":3: file[0].mode cannot be",
		file + "mode = '64'":                       "file[0].mode cannot be",

		"workspace.idle_timeout = '5m'":                                       "workspace.persist = true",
		"workspace = {persist = true, idle_timeout = '59s'}":                  "less than a minute",
		"cohort.replicas = -1":                                                "out of range",
		"ide.port = 65536":                                                    "out of range",
		"chronicle.scrub_patterns = [\n'a',\n'(hush-1234']":                   ":3: chronicle.scrub_patterns[1] is not a regular expression",
		"chronicle.scrub_patterns = ['" + strings.Repeat("a{999}", 30) + "']": "too large",
	} {
		if got := wantRefusal(t, content, want); strings.Contains(got, hush) {
			t.Errorf("%.200q: the error repeats the secret: %s", content, got)
		}
	}
}
