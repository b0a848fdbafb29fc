package charter

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/runeward/runeward/client/api"
)

const changes = "[[change]]\nkinds = ['fs.*']\nnested = false\ndeletions_over = 0\nverdict = 'deny'\n"

var samples = []string{sample + changes + "[rationing]\nwall_clock = '45m'\ncpus = 1.5\nmax_tokens = 6_000_000_000\n", perimeter, sections}

func treeOf(t *testing.T, text string) (tree map[string]any) {
	t.Helper()
	if err := toml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

// inEachFormat has other people's encoders write the files.
func inEachFormat(t *testing.T, tree map[string]any) map[string]string {
	t.Helper()
	files := map[string]string{}
	for extension, encode := range map[string]func(any) ([]byte, error){
		".toml": toml.Marshal, ".yaml": yaml.Marshal, ".json": func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "\t") },
	} {
		content, err := encode(tree)
		if err != nil {
			t.Fatal(err)
		}
		files[extension] = string(content)
	}
	return files
}

// disturb drops a few keys, and gives a few strings a value that some format treats specially.
func disturb(random *rand.Rand, value any) any {
	awkward := []string{"", "no", "null", "~", "0644", "1e3", "*", "* a", "a: b", "# c", " a ", "a\nb\n", `"\`, "é\u202e\x1b", "<<", "2001-01-01"}
	switch value := value.(type) {
	case string:
		if random.IntN(20) == 0 {
			return awkward[random.IntN(len(awkward))]
		}
	case []any:
		for i := range value {
			value[i] = disturb(random, value[i])
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] = disturb(random, value[key]); random.IntN(25) == 0 {
				delete(value, key)
			}
		}
	}
	return value
}

// outcome is what a file means, or why it is refused, apart from where.
func outcome(extension, content string) any {
	c, err := load(extension, content)
	if err != nil {
		_, cause, _ := strings.Cut(api.AsError(err).Cause, ": ")
		return cause
	}
	return c
}

func TestFormatsAgree(t *testing.T) {
	random, loaded := rand.New(rand.NewPCG(7, 7)), 0
	const rounds = 450
	for round := range rounds {
		tree := treeOf(t, samples[round%len(samples)])
		disturb(random, tree)
		files := inEachFormat(t, tree)
		want := outcome(".toml", files[".toml"])
		for extension, content := range files {
			if diff := cmp.Diff(want, outcome(extension, content), sameMeaning); diff != "" {
				t.Fatalf("%s\n%s", content, diff)
			}
		}
		if c, ok := want.(*Charter); ok {
			loaded++
			wantFaithfulPrint(t, c)
		}
	}
	if loaded < rounds/5 || loaded > rounds*4/5 {
		t.Errorf("%d of %d loaded, so one side is barely compared", loaded, rounds)
	}
}

func wantFaithfulPrint(t *testing.T, c *Charter) {
	t.Helper()
	printed := c.Resolved()
	again := mustLoad(t, ".toml", printed)
	for i := range min(len(c.Env), len(again.Env)) {
		if c.Env[i].Secret || c.Env[i].isPrivate() {
			again.Env[i].Value = c.Env[i].Value
		}
	}
	copy(again.Chronicle.ScrubPatterns, c.Chronicle.ScrubPatterns)
	if !c.IDE.Enabled {
		again.IDE = c.IDE
	}
	if diff := cmp.Diff(c, again, sameMeaning); diff != "" || strings.ContainsAny(printed, "\x1b\u202e") {
		t.Fatalf("%q\n%s", printed, diff)
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var content []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		content = order.AppendUint16(content, unit)
	}
	return string(content)
}

func TestChartersAsPeopleSaveThem(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	ways := map[string]func(string) string{
		"CRLF":        crlf,
		"CR":          strings.NewReplacer("\n", "\r").Replace,
		"BOM":         func(s string) string { return "\ufeff" + crlf(s) },
		"UTF-16LE":    func(s string) string { return inUTF16(crlf(s), binary.LittleEndian) },
		"UTF-16BE":    func(s string) string { return inUTF16(s, binary.BigEndian) },
		"blank lines": func(s string) string { return "\n\n" + strings.TrimSpace(s) + " \t\n\n" },
		"capitals":    strings.NewReplacer("require-approval", "Require-Approval", "Allow", "ALLOW", "Example.TEST", "EXAMPLE.test", "api.test", "API.Test").Replace,
	}
	for _, text := range samples {
		want := mustLoad(t, ".toml", text)
		files := inEachFormat(t, treeOf(t, text))
		files[".TOML"] = text
		for extension, content := range files {
			for way, save := range ways {
				if diff := cmp.Diff(want, outcome(extension, save(content)), sameMeaning); diff != "" {
					t.Errorf("%s with %s: %s", extension, way, diff)
				}
			}
			wantRefusalIn(t, extension, inUTF16(content, binary.LittleEndian)[2:], ":1: the file is not UTF-8")
			wantRefusalIn(t, extension, "\n\xe9"+content, ":2: the file is not UTF-8")
		}
	}
}

func TestYAMLMeansWhatItLooksLike(t *testing.T) {
	for content, same := range map[string]string{
		"# nothing\n": "",
		"---\nhost: {read_only: yes, user: 1000, name: ~}\nfilesystem:\n---\n":     "host = {read_only = true, user = '1000'}",
		"file: [{path: a, mode: 0644}, {path: b, mode: 755}]":                      "file = [{path = 'a', mode = '0644'}, {path = 'b', mode = '755'}]",
		"env: [{name: A, value: 1.10}, {name: B, value: no}]":                      "env = [{name = 'A', value = '1.10'}, {name = 'B', value = 'no'}]",
		"policy:\n- &a {tool: shell, verdict: allow}\n- {<<: [*a], verdict: deny}": "policy = [{tool = 'shell', verdict = 'allow'}, {tool = 'shell', verdict = 'deny'}]",
	} {
		if diff := cmp.Diff(outcome(".toml", same), outcome(".yml", content), sameMeaning); diff != "" {
			t.Errorf("%q: %s", content, diff)
		}
	}
}

func TestBadYAMLAndJSONNameCauseAndFix(t *testing.T) {
	bomb := "packages: &a [" + strings.Repeat("x", MaxBytes/2) + "]\nhost: {command: *a}\nide: {agents: *a}\ncohort: {task_board: *a}\ncapabilities: *a"
	for content, want := range map[string]string{
		"network:\n  rule:\n  - hostnme: a.test":       `ci.yaml:3: unknown key "network.rule[0].hostnme" | did you mean "hostname"?`,
		"policy_default:\nhost: {}":                    `:1: policy_default cannot be ""`,
		"cel:\n- expr: 'true'\n  verdict:":             ":3: cel[0].verdict cannot be",
		"policy_default:\u00a0deny\n\nhost:":           "invisible character",
		"```yaml\nhost: {}\n```":                       "Markdown fence",
		"netwrk:":                                      `did you mean "network"?`,
		"policy:\n- tool: shell\n\n  verdict: dney":    `:4: policy[0].verdict cannot be "dney" | did you mean "deny"?`,
		"host:\n\tname: a":                             ":2: not valid YAML: found character that cannot start any token | indent with spaces",
		"network:\n  rule:\n  - hostname: *.a.test":    "starts with *",
		"env:\n- name: A\n  value: *hush-1234":         ":3: not valid YAML: a value starts with *",
		"env: [{name: A, value:hush-1234}]":            `:1: the key "value" runs into its value`,
		"env:\n- name: A\n  value: !hush-1234":         ":3: env[0].value has a YAML tag",
		"policy:\n- match: “rm *”":                     ":2: policy[0].match starts with a curly quote",
		"policy:\n  tool: shell":                       `:1: policy must be a list of tables | start each item`,
		"policy:\n-\n":                                 "policy[0] must be a table",
		"host:\n  read_only: maybe":                    ":2: host.read_only must be true or false",
		"ide: {port: 0443}":                            "may mean octal",
		"file: [{path: a, mode: 0o644}]":               "3 or 4 octal digits",
		"policy_default: deny\npolicy_default: allow":  ":2: policy_default is set twice",
		"host: {}\n---\npolicy_default: deny":          ":2: a second YAML document",
		`policy_default = "deny"`:                      ":1: a Charter must be a table",
		"host: &a {<<: *a}":                            "merges are nested",
		"endpoint: &a [{allow: *a}]":                   "unknown key",
		bomb:                                           "aliases make the Charter larger",
		"packages: " + strings.Repeat("[", MaxBytes/2): "not valid YAML",
	} {
		if got := wantRefusalIn(t, ".yaml", content, want); strings.Contains(got, hush) {
			t.Errorf("%q: the error repeats the secret: %s", content, got)
		}
	}
	for content, want := range map[string]string{
		"{\n\"network\": {\n\"defaut\": null}}":   `ci.json:3: unknown key "network.defaut" | did you mean "default"?`,
		"{\"policy\": [\n{\"tool\": \"shell\"}]}": ":2: policy[0].verdict is missing",
		"{\"policy\": [],\n\"policy\": null}":     ":2: policy is set twice",
		"{\"host\": {},\n}":                       ":2: not valid JSON",
		"{\n“host”: {}}":                          ":2: not valid JSON: invalid character 'â' looking for beginning of object key string | retype the curly quotes",
		"{} {}":                                   "not valid JSON",
		"":                                        "not valid JSON",
		"null":                                    "a Charter must be a table",
		`{"packages": [null]}`:                    "packages[0] must be a string",
		`{"file": [{"path": "a", "mode": 420}]}`:  `such as "0644"`,
		`{"ide": {"port": 80.5}}`:                 "must be a whole number",
		strings.Repeat("[", MaxBytes):             "not valid JSON",
	} {
		wantRefusalIn(t, ".json", content, want)
	}
}

func TestShownTextHasNoSecret(t *testing.T) {
	for _, private := range []string{
		"env = [{name = 'A', value = '%s', secret = true}]\n",
		"env = [{name = 'A', value = '%s', secret = true}, {name = 'A', value = 'plain'}]\n",
		"env = [{name = 'GITHUB_TOKEN', value = '%s'}]\n",
		"env = [{name = 'DATABASE_URL', value = 'postgres://app:%s@db.test/app'}]\n",
		"chronicle.scrub_patterns = ['%s']\n",
		"file = [{path = '.npmrc', content = '%s'}]\n",
	} {
		for extension, content := range inEachFormat(t, treeOf(t, fmt.Sprintf(private, hush)+changes)) {
			c := mustLoad(t, extension, content)
			if shown := c.Text + c.Resolved() + fmt.Sprint(Lint(c)); strings.Contains(shown, hush) || !strings.Contains(c.Text, "[[change]]") {
				t.Errorf("%s shows\n%s", content, shown)
			}
		}
	}
}

func TestOrdinaryValuesAreShown(t *testing.T) {
	for name, value := range map[string]string{
		"LOG_LEVEL": "debug", "PATH": "/usr/local/bin:/usr/bin", "API_URL": "https://api.a.test/v1", "TOKEN_TTL": "30m", "AUTH": "true",
	} {
		if shown := mustLoad(t, ".toml", fmt.Sprintf("env = [{name = %q, value = %q}]", name, value)).Resolved(); !strings.Contains(shown, value) {
			t.Errorf("%s is hidden:\n%s", name, shown)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range append([]string{"policy:\n- &a {tool: shell, verdict: allow}\n- <<: *a\n", `{"env": [{"name": "A", "value": null}]}`}, samples...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, extension := range Extensions {
			if c, err := load(extension, content); err == nil {
				Lint(c)
				mustLoad(t, ".toml", c.Resolved())
			} else if !api.IsKind(err, api.KindRequest) || api.AsError(err).Fix == "" {
				t.Fatalf("unexplained: %v", err)
			}
		}
	})
}
