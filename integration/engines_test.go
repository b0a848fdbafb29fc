package integration

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

const regoInFile = "policy_engine = 'rego'\n[rego]\nfile = %q\n"

func regoDenying(program string) string {
	return fmt.Sprintf("package runeward\ndecision := {\"verdict\": \"deny\", \"reason\": \"no %s\"} if startswith(input.arg, %[1]q)\n", program)
}

func TestEnginesJudgeInEveryLayerAwayFromTheOwner(t *testing.T) {
	ceiling := filepath.Join(t.TempDir(), "ceiling.toml")
	harness.Check(t, os.WriteFile(ceiling, []byte(`policy_engine = "cel"
		cel = [{expr = 'arg.startsWith("mkdir")', verdict = "deny", reason = "no mkdir"}]
		policy = [{tool = "*", verdict = "deny"}]`), 0o600))
	d, s := memberProject(t, harness.Options{HostConfig: fmt.Sprintf("ceiling = %q", ceiling)})
	s.Write(folderCharter, fmt.Sprintf(regoInFile, "rules.rego"))
	s.Write("rules.rego", regoDenying("touch"))
	s.Must("exec", "--", "echo", "fine").WantStdout("fine")
	s.Run("exec", "--", "sh", "-c", "echo early; mkdir x").WantCode(3).WantStderr("no mkdir").WantNo("early")
	s.Run("exec", "--", "touch", "x").WantCode(3).WantStderr("no touch")
	s.Write("rules.rego", regoDenying("echo"))
	s.Run("exec", "--", "echo").WantCode(3).WantStderr("no echo")

	workers := d.Find("engine-worker")
	if len(workers) != 1 {
		t.Fatalf("engine workers: %+v", workers)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", workers[0].PID))
	harness.Check(t, err)
	for text, want := range map[string]bool{
		"Uid:\t0\t": false, fmt.Sprintf("Uid:\t%d\t", s.User.UID): false, "Seccomp:\t2": true, "CapEff:\t0000000000000000": true,
	} {
		wantEqual(t, "the worker's status has "+text, strings.Contains(string(status), text), want)
	}
	harness.Check(t, unix.Kill(workers[0].PID, unix.SIGKILL))
	harness.Await(t, "a fresh worker", func() bool { return strings.Contains(s.Run("exec", "--", "echo").Stderr, "no echo") })
}

func TestEnginesOutliveAHostilePolicy(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write(folderCharter, fmt.Sprintf(regoInFile, "rules.rego"))
	s.Write("rules.rego", "package runeward\n\ndecision := http.send({})\n")
	s.Run("new").WantCode(1).WantStderr("task.toml:3: rego.file", "rules.rego:3: undefined function http.send")

	s.Write("rules.rego", `package runeward
		grown(text) := replace(text, "a", concat("", ["a" | some _ in numbers.range(1, 2000)]))
		decision := "allow" if { input.arg == "echo bomb"; count(grown(grown(grown("a")))) > 0 }
		decision := "allow" if {
			input.arg == "echo endless"
			many := numbers.range(1, 10000)
			some a in many; some b in many; some c in many
			a + b + c < 0
		}`)
	s.Run("exec", "--", "echo", "bomb").WantCode(3).WantStderr("512 MiB")
	s.Run("exec", "--", "echo", "endless").WantCode(3).WantStderr("took too long")
	s.Must("exec", "--", "echo", "fine").WantStdout("fine")
}

func TestEnginesReplaceAWorkerThatHangs(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write(folderCharter, fmt.Sprintf(regoInFile, "rules.rego"))
	s.Write("rules.rego", regoDenying("touch"))
	s.Must("exec", "--", "true")
	hung := d.Find("engine-worker")[0].PID
	harness.Check(t, unix.Kill(hung, unix.SIGSTOP))
	s.Run("exec", "--", "echo", "ran").WantCode(1).WantStderr("took too long").WantNo("ran\n")
	wantEqual[error](t, "a signal to the worker", unix.Kill(hung, 0), unix.ESRCH)
	s.Run("exec", "--", "sh", "-c", "echo early; /bin/touch x").WantCode(3).WantStderr("no touch").WantNo("early")
}

func TestEnginesRefuseACeilingThatAUserCouldSwap(t *testing.T) {
	ceiling := filepath.Join(t.TempDir(), "ceiling.toml")
	bundle := fmt.Sprintf("[policy_bundle]\nref = '%s/policy:1'\ninsecure_skip_verify = true", mock.StartImageRegistry(t, "").Address)
	harness.Check(t, os.WriteFile(ceiling, []byte(bundle), 0o600))
	_, s := memberProject(t, harness.Options{HostConfig: fmt.Sprintf("ceiling = %q", ceiling)})
	s.Run("exec", "--", "echo", "ran").WantCode(1).WantStderr("ceiling.toml:2: policy_bundle.ref", "neither verified nor pinned").WantNo("ran\n")
}

func TestEnginesAskARegoBundleItsOwnQuery(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	ref := mock.StartImageRegistry(t, "").Address + "/policy:1"
	s.Write("rules.rego", strings.Replace(regoDenying("touch"), "runeward", "team", 1))
	s.Must("archive", "keygen", "--out", "../keys")
	push := []string{"archive", "push", ref, "--policy", "rules.rego", "--engine", "rego", "--key", "../keys/bundle.key"}
	s.Run(push...).WantCode(1).WantStderr("no rule for the query")
	s.Must(append(push, "--query", "data.team.decision")...)
	s.Write(folderCharter, fmt.Sprintf("[policy_bundle]\nref = %q\nverify_key = %q\n", ref, strings.TrimSpace(s.Read("../keys/bundle.pub"))))
	s.Must("trust", "task")
	s.Run("exec", "--", "touch", "x").WantCode(3).WantStderr("no touch")
	s.Must("exec", "--", "sh", "-c", "echo x | xargs touch; test ! -e x")
}

func TestEnginesReadOutsideTheProjectOnlyWithTrust(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("../outside.rego", regoDenying("touch"))
	s.Outside("ln -s ../outside.rego link.rego")
	for _, path := range []string{"../outside.rego", "link.rego"} {
		s.Write(folderCharter, fmt.Sprintf(regoInFile, path))
		if refused := s.Run("exec", "--", "echo", "ran").WantStderr("rego.file", "runeward trust").WantNo("ran\n"); refused.Code == 0 {
			t.Errorf("%s: %s", path, refused)
		}
	}
	s.Must("trust", "task")
	s.Run("exec", "--", "touch", "x").WantCode(3).WantStderr("no touch")
}

func TestEnginesKeepAVerifiedBundle(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	registry := mock.StartImageRegistry(t, "")
	ref := registry.Address + "/policy:1"
	s.Write("rules.toml", "[[cel]]\nexpr = 'arg.startsWith(\"touch\")'\nverdict = 'deny'\nreason = 'no touch'\n")
	s.Must("archive", "keygen", "--out", "../keys")
	s.Must("archive", "push", ref, "--policy", "rules.toml", "--engine", "cel", "--key", "../keys/bundle.key")
	useKey := func(key string) {
		s.Write(folderCharter, fmt.Sprintf("[policy_bundle]\nref = %q\nverify_key = %q\n", ref, strings.TrimSpace(key)))
	}

	useKey(base64.StdEncoding.EncodeToString(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)))
	s.Run("new").WantCode(3).WantStderr("runeward trust task")
	s.Must("trust", "task")
	s.Run("new").WantCode(1).WantStderr("task.toml:2: policy_bundle.ref", "did not sign")

	useKey(s.Read("../keys/bundle.pub"))
	s.Must("trust", "task")
	s.NewTask("--name", "first")
	registry.Stop()
	d.Stop()
	d.Restart()
	s.Must("fork", "first", "--name", "second")
	for _, task := range []string{"first", "second"} {
		s.Run("exec", task, "--", "touch", "x").WantCode(3).WantStderr("no touch")
	}
	s.Must("exec", "second", "--", "true")
}

func TestEnginesTakeTheDefaultFromTheEnvironment(t *testing.T) {
	_, s := memberProject(t, harness.Options{Env: []string{"RUNEWARD_POLICY_DEFAULT=deny"}})
	s.With("RUNEWARD_POLICY_DEFAULT=allow").Run("exec", "--", "true").WantCode(3).WantStderr("RUNEWARD_POLICY_DEFAULT is deny")
	s.Write(folderCharter, "policy_default = 'allow'\n")
	s.Run("exec", "--", "true").WantCode(3)
	s.Must("trust", "task")
	s.Must("exec", "--", "true")
	s.With("RUNEWARD_POLICY_DEFAULT=dney").Run("exec", "--", "true").WantCode(1).WantStderr(`"dney"`)
}
