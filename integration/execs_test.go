package integration

// Shell rules reach every program that a command executes.

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func shellRule(program, verdict string) string {
	return fmt.Sprintf("[[policy]]\ntool = \"shell\"\nmatch_argv = %q\nverdict = %q\nreason = \"not %[1]s\"\n", program, verdict)
}

// judgedExecs lists the verdicts on record for the execs of the current folder's task.
func judgedExecs(t *testing.T, s *harness.Session, verdict string) (actions []string) {
	t.Helper()
	for _, event := range loggedEvents(t, s) {
		if event.Meta["phase"] == "exec" && event.Verdict == verdict {
			actions = append(actions, strings.TrimSpace(event.Action+" "+event.Meta["count"]))
		}
	}
	return actions
}

func loggedEvents(t *testing.T, s *harness.Session, task ...string) (events []api.LogEvent) {
	t.Helper()
	for line := range strings.Lines(s.Must(append([]string{"log", "--json"}, task...)...).Stdout) {
		var event api.LogEvent
		harness.Check(t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func TestDeniedProgramIsRefusedAtAnyDepth(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("Makefile", "all:\n\tunlink make\n")
		s.Write("script", "#!/bin/sh\nunlink script\n")
		s.Write("interpreted", "#!/usr/bin/unlink\n")
		s.Write("all.sh", `
			true && unlink and
			: $(unlink substituted)
			echo xargs | xargs unlink
			make
			./script
			./interpreted
			(exec unlink searched)
			"$(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*')" /usr/bin/unlink loaded
			python3 -c 'import os; os.execve(os.open("/usr/bin/unlink", 0), ["harmless", "descriptor"], {})'
			echo absent | PATH=/nowhere /usr/bin/xargs unlink
			/bin/echo unlink is only a word`)
		victims := strings.Fields("and substituted xargs make script interpreted searched loaded descriptor")
		s.Outside("touch " + strings.Join(victims, " ") + "; chmod +x script interpreted")
		s.Inside("touch control; unlink control") // and leaves a sandbox awake that judges nothing
		writeCharter(s, shellRule("unlink", "deny"))

		result := execute(s, []string{"sh", "all.sh"}).WantCode(0).WantStdout("unlink is only a word").
			WantStderr("sandbox: refused command unlink and (sh) · denied by policy: not unlink", "unlink make (make)").WantNo("process-exec")
		denied := judgedExecs(t, s, "deny")
		if len(denied) != len(victims) {
			t.Fatalf("want one refusal for each of %q, got %q\n%v", victims, denied, result)
		}
		for i, victim := range victims {
			if !strings.HasSuffix(denied[i], victim) {
				t.Errorf("refusal %d is %q, want that of %s", i, denied[i], victim)
			}
		}
		execute(s, shellScript("true && unlink and")).WantCode(3)
		execute(s, []string{"./interpreted"}).WantCode(3).WantStderr("not unlink")
		s.Inside("ls " + strings.Join(victims, " "))
	})
}

func TestALoopOfRefusedExecsIsSummed(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	writeCharter(s, shellRule("unlink", "deny"))
	s.Inside("for i in $(seq 25); do echo x | xargs unlink || :; done")
	wantEqual(t, "the refusals", judgedExecs(t, s, "deny"), append(slices.Repeat([]string{"unlink x"}, 20), "unlink x 5"))
}

func TestExecsAreJudgedInATerminalAndUnderAnAgent(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	rules := shellRule("unlink", "deny") + shellRule("uname", "require-approval")
	s.Write(".runeward/box.toml", rules)
	writeCharter(s, rules)

	console := s.Console(s.With("SHELL=/bin/sh", "TERM=dumb").Command("runeward", "enter", "box"))
	console.Expect("$ ")
	console.Type("unlink x; echo code=$?\r", "code=126")
	console.Type("uname -s\r", "approval needed", "uname -s", "[y/N]")
	console.Type("y\r", "Linux")
	console.Type("exit\r", "sandbox: refused command unlink x")
	console.Wait().WantCode(0).WantStdout("runeward: refused unlink x: denied by policy: not unlink")

	withFakeAgent(s)
	result := s.Must(runFake("sh echo x | xargs unlink")...)
	if !strings.Contains(result.Stdout+result.Stderr, "sandbox: refused command unlink x (xargs)") {
		t.Errorf("the report lacks the refusal: %v", result)
	}
	wantEqual(t, "the refusals", judgedExecs(t, s, "deny"), []string{"unlink x"})
}

func TestAnExecIsHeldForApproval(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	writeCharter(s, shellRule("uname", "require-approval"))
	hidden := shellScript("echo -s | xargs uname")

	// With nobody to ask, the question is left for the next try of that very command line.
	execute(s, hidden).WantNo("Linux").WantStderr("to allow it: runeward approve ")
	s.Must("approve", awaitQuestion(t, s, 0).ID)
	execute(s, shellScript("echo -sm | xargs uname")).WantNo("Linux")
	s.Must("deny")
	execute(s, hidden).WantCode(0).WantStdout("Linux")

	// What an approver has seen in a script is not asked again.
	visible := shellScript("uname -s; uname -s")
	execute(s, visible).WantCode(3)
	s.Must("approve")
	execute(s, visible).WantCode(0).WantStdout("Linux\nLinux")

	// Other processes go on meanwhile, and signals neither repeat the question nor fail the call.
	watchQuestions(t, s)
	s.Write("held.py", `import os, signal, sys
signal.signal(signal.SIGWINCH, lambda *_: None)
held = os.getpid()
if os.fork():
    os.execv("/usr/bin/uname", ["uname", "-s"])
os.system("until test -e go; do sleep .01; done")
for _ in range(50):
    os.kill(held, signal.SIGWINCH)
print("signalled", flush=True)
`)
	job := s.Start("exec", "--", "python3", "held.py")
	question := awaitQuestion(t, s, 1)
	s.Inside("touch go")
	job.AwaitOutput("signalled")
	wantEqual(t, "the question", awaitQuestion(t, s, 1), question)
	s.Must("approve")
	job.Wait().WantCode(0).WantStdout("Linux")
	wantEqual(t, "the approved execs", judgedExecs(t, s, "allow"), []string{"uname -s", "uname -s"})

	// The child of timeout catches SIGTERM, and still gives up its wait.
	execute(s, []string{"timeout", "0.1", "uname", "-m"}).WantCode(124)
}

func TestADefaultRefusesWhatIsTypedButNotItsHelpers(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write(".runeward/box.toml", "policy_default = \"deny\"\n[[policy]]\ntool = \"terminal\"\nverdict = \"allow\"\n"+shellRule("timeout", "allow"))
	s.Must("trust")
	console := s.Console(s.With("SHELL=/bin/sh", "TERM=dumb").Command("runeward", "enter", "box"))
	console.Expect("$ ")
	console.Type("uname; echo code=$?\r", "code=126")
	console.Type("timeout 60 uname; exit\r", "Linux")
	console.Wait().WantCode(0)
}

func TestASandboxGetsNoListenerOfItsOwn(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	listen := []string{"python3", "-c", fmt.Sprintf(`import ctypes, struct
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, %d))
print(ctypes.CDLL(None).syscall(%d, %d, %d, struct.pack("HP", 1, ctypes.addressof(allow))) >= 0)`,
		unix.SECCOMP_RET_ALLOW, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)}
	execute(s, listen).WantStdout("True")
	writeCharter(s, shellRule("unlink", "deny"))
	execute(s, listen).WantStdout("False")
}
