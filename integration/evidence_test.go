package integration

// Evidence leaves the host, and is checked by someone who has nothing else.

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

//go:embed testdata/stranger.js
var strangerScript string

func stranger(s *harness.Session, arguments string) harness.Result {
	s.Write(s.Home+"/stranger.js", strangerScript)
	return s.Outside("node ~/stranger.js " + arguments)
}

// exportEvidence returns a file that we and a stranger have both verified.
func exportEvidence(t *testing.T, s *harness.Session, arguments ...string) *evidence.Verified {
	t.Helper()
	path := s.Home + "/evidence.json"
	s.Must(append(arguments, "-o", path, "--force")...)
	stranger(s, "seals "+path)
	file, err := evidence.Verify([]byte(s.Read(path)), nil)
	harness.Check(t, err)
	return file
}

func commandsIn(file *evidence.Verified) (actions []string) {
	for _, event := range file.Events {
		if event.Tool == "shell" && event.Meta["phase"] == "" {
			actions = append(actions, event.Action)
		}
	}
	return actions
}

func TestEvidenceOfACharter(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	other, admin, root := d.As(harness.Other).In("project"), d.As(harness.Admin), d.As(harness.Root).With("RUNEWARD_STATE_DIR="+d.StateDir)
	enter := func(s *harness.Session, reason string) {
		s.Write(".runeward/dev.toml", "[[policy]]\ntool = 'python'\nmatch = 'import *'\nverdict = 'deny'\nreason = '"+reason+"'\n")
		s.Must("enter", "dev", "--", "echo", reason)
	}
	enter(s, "first")
	enter(other, "theirs")
	enter(s, "second")
	s.Write(".runeward/dev.toml", "# edited since\n")
	plain := s.NewTask()
	s.Inside("true")

	file := exportEvidence(t, s, "evidence", "export", "dev")
	wantEqual(t, "the commands", commandsIn(file), []string{"echo first", "echo second"})
	for i, reason := range []string{"second", "first"} {
		policy := file.Cover.Policies()[i]
		if !strings.Contains(policy.Resolved, reason) || !slices.ContainsFunc(file.Events, func(event evidence.Event) bool {
			return event.Action == "echo "+reason && event.Meta["policy_sha256"] == policy.SHA256
		}) {
			t.Errorf("no %s command names the policy\n%s", reason, policy.Resolved)
		}
	}
	path, first := s.Home+"/evidence.json", file.Events[0].SessionID
	s.Run("evidence", "export", "dev", "-o", path).WantCode(1).WantStderr("--force")
	s.Run("evidence", "export", "unused", "-o", path, "--force").WantCode(1).WantStderr("no task has run under")
	s.Must("evidence", "verify", path).WantStdout("policy dev", "complete: the tasks of uid", "renumbered copies", "the signer was not checked").WantNo("lost")
	key := strings.TrimSpace(s.Must("chronicle", "key").Stdout)
	s.Must("evidence", "verify", path, "--key", key).WantNo("not checked")
	s.Must("chronicle", "verify", path, "--key", d.StateDir+"/ledger.pub").WantNo("not checked")
	s.Run("evidence", "verify", path, "--key", strings.Repeat("A", 43)+"=").WantCode(1).WantStderr("not the expected key")
	s.Run("evidence", "verify", path, "--key", "").WantCode(1)
	s.Outside("sed -i /'echo first'/d " + path)
	s.Run("evidence", "verify", path).WantCode(1).WantStderr("does not verify: event 2 ")

	wantEqual(t, "one task's commands", commandsIn(exportEvidence(t, s, "evidence", "export", "dev", "--session", first)), []string{"echo first"})
	wantEqual(t, "the policy of a task with none", exportEvidence(t, s, "evidence", "export", "--session", plain).Cover.Policy.Name, "defaults")
	other.Run("evidence", "export", "--session", first).WantCode(1).WantStderr("no task " + first)
	other.Run("chronicle", "export", "--all").WantCode(3)
	everyones := []string{"echo first", "echo theirs", "echo second"}
	wantEqual(t, "an administrator's", commandsIn(exportEvidence(t, admin, "evidence", "export", "dev")), everyones)
	wantEqual(t, "the whole Chronicle", commandsIn(exportEvidence(t, admin, "chronicle", "export", "--all"))[:3], everyones)

	d.Stop()
	wantEqual(t, "with no daemon", commandsIn(exportEvidence(t, root, "evidence", "export", "dev")), everyones)
	root.Must("chronicle", "key").WantStdout(key)
	s.With("RUNEWARD_STATE_DIR="+d.StateDir).Run("evidence", "export", "dev").WantCode(1).WantStderr("no daemon")
}

func TestEvidenceNamesEveryLayer(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	const module = "package runeward\n\ndecision := \"allow\"\n"
	s.Write("rules.rego", module)
	s.Write(".runeward/dev.toml", "policy_engine = 'rego'\n[rego]\nfile = 'rules.rego'\n")
	s.Write(".runeward/task.toml", "[network]\ndefault = 'deny'\n")
	s.NewTask("--charter", "dev")
	s.Must("fork", "--name", "twin")
	file := exportEvidence(t, s, "evidence", "export", "--session", "twin")
	var layers []string
	for _, policy := range file.Cover.Others {
		layers = append(layers, policy.Role+" "+policy.SHA256)
	}
	wantEqual(t, "the layers", layers, strings.Split(file.Events[0].Meta["policy_layers"], "\n"))
	if others := file.Cover.Others; len(others) != 2 || others[0].Name != "task" || others[1].Resolved != module {
		t.Errorf("the other policies are %+v", others)
	}
}

func TestEvidenceHoldsTheCeilingAndAnArchive(t *testing.T) {
	ceiling := filepath.Join(t.TempDir(), "ceiling.toml")
	harness.Check(t, os.WriteFile(ceiling, []byte(`[chronicle]
scrub_patterns = ['CASE-\d+']
[[policy]]
tool = "shell"
match = "mkdir *"
verdict = "deny"
`), 0o600))
	d, s := memberProject(t, harness.Options{HostConfig: fmt.Sprintf("ceiling = %q", ceiling)})
	ref := mock.StartImageRegistry(t, "").Address + "/policy:1"
	s.Write("rules.toml", "[[cel]]\nexpr = 'arg == \"archived\"'\nverdict = 'deny'\n")
	s.Must("archive", "keygen", "--out", "../keys")
	s.Must("archive", "push", ref, "--policy", "rules.toml", "--engine", "cel", "--key", "../keys/bundle.key")
	s.Write(folderCharter, fmt.Sprintf("[policy_bundle]\nref = %q\nverify_key = %q\n[[env]]\nname = 'KEY'\nvalue = 'dummy-value'\nsecret = true\n",
		ref, strings.TrimSpace(s.Read("../keys/bundle.pub"))))
	s.Must("trust", "task")
	s.Must("exec", "--", "true", "CASE-1")

	file := exportEvidence(t, s, "evidence", "export")
	if others := file.Cover.Others; len(others) != 2 || others[0].Role != evidence.RoleCeiling || !strings.Contains(others[0].Resolved, "mkdir *") ||
		others[1].Source != ref || !strings.Contains(others[1].Resolved, "archived") {
		t.Errorf("the other policies are %+v", others)
	}
	s.Must("evidence", "export").WantNo("CASE-1", "dummy-value")

	d.Kill()
	d.Restart()
	admin := d.As(harness.Admin)
	exportEvidence(t, admin, "chronicle", "export", "--all")
	admin.Must("chronicle", "verify", admin.Home+"/evidence.json").WantStdout("1 witnesses-lost event").WantNo("renumbered")
}

func TestStrangersFilesVerify(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	for _, scope := range []string{"", "all", "session:a", "session:b"} {
		text := stranger(s, "write "+scope).Stdout
		var parts struct{ Chronicle json.RawMessage }
		harness.Check(t, json.Unmarshal([]byte(text), &parts))
		s.Write("evidence.json", text)
		s.Write("bundle.json", string(parts.Chronicle))
		s.Must("evidence", "verify", "evidence.json").WantStdout("completeness is not proved", "no signature covers the policy")
		s.Must("chronicle", "verify", "bundle.json").WantStdout("completeness is not proved")
		s.Write("evidence.json", strings.Replace(text, "name: dev", "name: lax", 1))
		s.Run("evidence", "verify", "evidence.json").WantCode(1).WantStderr("does not match its sha256")
	}
}

func TestRecordLinksACommitToAllThatLedToIt(t *testing.T) {
	world := internet(t)
	_, s := memberProject(t, harness.Options{})
	host := world.Host(t, "linked")
	withFakeAgent(s)
	watchQuestions(t, s)
	s.NewTask()
	makeSteps(s, "echo early >early")
	fetch := "curl -sS " + host.URL() + " >go.mod"
	job := s.Start(runFake("sh true >before", "sh "+fetch, "sh true >after")...)
	s.Must("approve", awaitQuestion(t, s, 1).ID)
	job.Wait().WantCode(0)
	s.Run("commit").WantCode(3)
	s.Must("approve")
	s.Must("commit")

	events := exportEvidence(t, s, "evidence", "export").Events
	// linked returns the events of a kind whose meta has, under each key, what another's has.
	linked := func(count int, kind string, from evidence.Event, keys ...string) []evidence.Event {
		t.Helper()
		found := slices.DeleteFunc(slices.Clone(events), func(event evidence.Event) bool {
			return !strings.HasPrefix(event.Tool+" "+event.Action, kind) ||
				slices.ContainsFunc(keys, func(key string) bool { return from.Meta[key] == "" || event.Meta[key] != from.Meta[key] })
		})
		if len(found) != count {
			t.Fatalf("%d events of kind %q share %s with %+v, want %d\n%s", len(found), kind, keys, from, count, s.Must("log", "--json").Stdout)
		}
		return found
	}
	commit := linked(1, "workspace committed", evidence.Event{})[0]
	verdict := linked(2, "workspace commit", commit, "digest")[0]
	linked(1, "approval approved", evidence.Event{Meta: map[string]string{"reviewed": verdict.Meta["approved"]}}, "reviewed")
	steps := linked(4, "workspace step", commit, "steps")
	early, late := linked(1, "session prompt", steps[0], "request_id")[0], linked(1, "session prompt", steps[2], "request_id")[0]
	wantEqual(t, "the turns", []string{early.Args[0], early.Meta["turn"], late.Meta["turn"], late.Meta["session"]},
		[]string{"sh echo early >early", "1", "2", early.Meta["session"]})

	connection := linked(1, "egress "+host.Name, evidence.Event{})[0]
	linked(1, "exec /usr/bin/curl", connection, "request_id", "pid")
	linked(2, "shell", connection, "request_id")
	linked(1, "approval approved", connection, "approval_id")
	wantEqual(t, "the connection's step", linked(1, "workspace step", connection, "step_id")[0].Meta["title"], fetch)
}

func TestChartersSayWhatIsScrubbed(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	withFakeAgent(s)
	s.Write(".runeward/task.toml", "[chronicle]\nredact = false\nscrub_patterns = ['CASE-\\S+']\n[[env]]\nname = 'KEY'\nfile = '~/key'\n")
	s.Write(s.Home+"/key", "real-value")
	s.Must("exec", "--", "true", "CASE-1", "password=untrusted").WantStderr("still redacted")
	s.Must("trust")
	s.Must("exec", "--", "true", "password=trusted", "x-real-value").WantNo("still redacted")
	makeSteps(s, "echo CASE-2 >CASE-3")
	d.Restart()
	s.Must("session", "attach").WantStderr("[REDACTED] >[REDACTED]").WantNo("CASE-2", `"title"`)
	s.Must("chronicle", "export").WantStdout("password=trusted").WantNo("CASE-", "untrusted", "real-value")
}
