package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// keep drives Citadels through the library, as a tenant.
type keep struct {
	*client.Client
	t   *testing.T
	env []string
}

func newKeep(t *testing.T, d *harness.Daemon, acting api.Acting) keep {
	return keep{&client.Client{Socket: d.Socket, Acting: &acting}, t, d.As(harness.Root).Env}
}

func charterOf(name, text string) *api.CharterFile {
	return &api.CharterFile{Name: name, Path: "/charters/" + name + ".toml", Content: []byte(text)}
}

func (k keep) launch(charter *api.CharterFile) api.TaskRef {
	k.t.Helper()
	made, err := k.Launch(k.t.Context(), api.LaunchRequest{Charter: *charter, Env: k.env})
	harness.Check(k.t, err)
	return api.TaskRef{Name: made.ID}
}

func (k keep) sh(task api.TaskRef, script string) api.CallResult {
	k.t.Helper()
	result, err := k.Call(k.t.Context(), api.CallRequest{Task: task, Tool: api.CallShell, Argv: []string{"sh", "-c", script}, Env: k.env})
	harness.Check(k.t, err)
	return result
}

func (k keep) fork(task api.TaskRef, charter *api.CharterFile) (api.TaskRef, error) {
	made, err := k.ForkCitadel(k.t.Context(), api.ForkCitadelRequest{Task: task, Charter: charter, Env: k.env})
	return api.TaskRef{Name: made.ID}, err
}

func (k keep) runOf(task api.TaskRef) api.CitadelRun {
	k.t.Helper()
	runs, err := k.Runs(k.t.Context(), "")
	harness.Check(k.t, err)
	i := slices.IndexFunc(runs, func(run api.CitadelRun) bool { return run.CitadelID == task.Name })
	if i < 0 {
		k.t.Fatalf("no run of %s in %+v", task.Name, runs)
	}
	return runs[i]
}

func (k keep) wantFailure(err error, kind api.Kind, text string) {
	k.t.Helper()
	if !api.IsKind(err, kind) || !strings.Contains(err.Error(), text) {
		k.t.Fatalf("got %v, want a %s error with %q", err, kind, text)
	}
}

func TestCitadelChildren(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	k, ctx := newKeep(t, d, api.Acting{Tenant: "blue"}), t.Context()
	const noTouch = "rationing.memory = '1g'\n[[policy]]\ntool = 'shell'\nmatch = 'touch *'\nverdict = 'deny'\n"
	source := k.launch(charterOf("parent", noTouch))
	k.sh(source, "echo one > file; sleep 600 > /dev/null 2>&1 & echo $! > /tmp/pid")

	same, err := k.fork(source, nil)
	harness.Check(t, err)
	wantEqual(t, "the fork's file", k.sh(same, "cat file; echo two > file").Stdout, "one\n")
	wantEqual(t, "the source's file and process", k.sh(source, "kill -0 $(cat /tmp/pid) && cat file").Stdout, "one\n")
	wantEqual(t, "the lineage", []string{k.runOf(same).CharterProof, k.runOf(same).ForkedFrom}, []string{api.ProofExact, k.runOf(source).ID})

	loose := charterOf("loose", "rationing.memory = '1g'")
	_, err = k.fork(source, loose)
	k.wantFailure(err, api.KindPermission, "policy:")
	_, err = k.Launch(ctx, api.LaunchRequest{Charter: *loose, Parent: source.Name, Env: k.env})
	k.wantFailure(err, api.KindPermission, "policy:")
	_, err = k.ForkCitadel(ctx, api.ForkCitadelRequest{Task: source, MemoryBytes: 2 << 30, Env: k.env})
	k.wantFailure(err, api.KindPermission, "memory_bytes")
	_, err = newKeep(t, d, api.Acting{Tenant: "green"}).fork(source, nil)
	k.wantFailure(err, api.KindNotFound, source.Name)

	// Its default does not reach what the script starts, which the parent's rule does.
	strict := charterOf("strict", "policy_default = 'deny'\nrationing.memory = '1g'\n[[policy]]\ntool = 'shell'\nmatch = 'sh script'\nverdict = 'allow'\n"+
		"[[policy]]\ntool = 'file.*'\nverdict = 'allow'\n")
	k.sh(source, "echo 'touch made && echo touched; cat file' > script")
	child, err := k.fork(source, strict)
	harness.Check(t, err)
	result, err := k.Call(ctx, api.CallRequest{Task: child, Tool: api.CallShell, Argv: []string{"sh", "script"}, Env: k.env})
	harness.Check(t, err)
	wantEqual(t, "what the child's script could do", result.Stdout, "one\n")
	wantEqual(t, "its Charters", k.runOf(child).CharterLineage, []string{"parent", "strict"})
	_, err = k.fork(child, nil)
	k.wantFailure(err, api.KindPolicy, "denied")

	delegated, err := k.Launch(ctx, api.LaunchRequest{Charter: *strict, Parent: source.Name, Labels: api.Labels{RunID: "sub"}, Env: k.env})
	harness.Check(t, err)
	run := k.runOf(api.TaskRef{Name: delegated.ID})
	wantEqual(t, "the delegated run", []string{run.ID, run.ParentRunID, run.CharterProof}, []string{"sub", k.runOf(source).ID, api.ProofSubsumed})

	freed, err := newKeep(t, d, api.Acting{Tenant: "default", Admin: true}).fork(source, loose)
	harness.Check(t, err)
	wantEqual(t, "the override", []string{k.runOf(freed).CharterProof, k.sh(freed, "sh script").Stdout}, []string{api.ProofOverride, "touched\none\n"})
}

func TestCitadelSleepAndSnapshots(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	k, s := newKeep(t, d, api.Acting{}), d.As(harness.Root).In("project")
	kept, plain := k.launch(charterOf("kept", "workspace.persist = true")), k.launch(charterOf("plain", ""))
	k.sh(kept, "echo one > file")
	s.Run("citadel", "sleep", plain.Name).WantCode(1).WantStderr("not persistent")
	s.Must("citadel", "sleep", kept.Name).WantStdout("the disk is kept")
	s.Must("citadel", "sleep", kept.Name, "--json").WantStdout(`"slept": false`)
	s.Must("citadel", "status", kept.Name).WantStdout("sleeping", "container")
	s.Must("citadel", "wake", kept.Name)
	s.Must("citadel", "status", kept.Name).WantStdout("running").WantNo("sleeping")
	s.Must("log", kept.Name, "--json").WantStdout("wake", "manual")

	s.Must("citadel", "snapshot", kept.Name, "--name", "first")
	k.sh(kept, "echo two > file")
	d.Stop()
	d.Restart()
	s.Must("citadel", "status", kept.Name).WantStdout("sleeping")
	wantEqual(t, "the runs", []string{k.runOf(kept).Status, k.runOf(plain).Status}, []string{api.RunRunning, api.RunInterrupted})
	fork := api.TaskRef{Name: strings.TrimSpace(s.Must("citadel", "fork", kept.Name, "--agent", "codex").Stdout)}
	wantEqual(t, "the fork", []string{k.sh(fork, "cat file").Stdout, k.runOf(fork).Agent}, []string{"two\n", "codex"})

	for _, task := range []api.TaskRef{kept, plain, fork} {
		harness.Check(t, k.Kill(t.Context(), task))
	}
	s.Must("gc", "--discards", "--yes")
	wantEqual(t, "the run after gc", k.runOf(kept).Status, api.RunCompleted)
	s.Must("citadel", "snapshots").WantStdout("first", "kept")
	for range 2 {
		restored := api.TaskRef{Name: strings.TrimSpace(s.Must("citadel", "restore", "first").Stdout)}
		wantEqual(t, "the snapshot's file", k.sh(restored, "cat file; rm file").Stdout, "one\n")
	}
	s.Must("citadel", "rm-snapshot", "first")
	s.Run("citadel", "restore", "first").WantCode(1).WantStderr("no snapshot")
}

func TestCitadelConversation(t *testing.T) {
	t.Parallel()
	k, ctx := newKeep(t, harness.Start(t, harness.Options{}), api.Acting{Tenant: "blue", Name: "harness"}), t.Context()
	task := k.launch(charterOf("chat", "chronicle.scrub_patterns = ['ticket-[0-9]+']"))
	_, err := k.PublishMessage(ctx, api.MessageRequest{Task: task, Role: "judge", Content: "hello"})
	k.wantFailure(err, api.KindRequest, "role")
	_, err = k.PublishMessage(ctx, api.MessageRequest{Task: task, Role: "user", Content: strings.Repeat("a", api.MaxMessageBytes+1)})
	k.wantFailure(err, api.KindRequest, "64 KiB")
	first, err := k.PublishMessage(ctx, api.MessageRequest{Task: task, Role: "user", Content: "see ticket-7"})
	harness.Check(t, err)
	if !first.Redacted || strings.Contains(first.Content, "ticket-7") || first.Author != "harness" {
		t.Errorf("the message is %+v", first)
	}

	following, stop := context.WithCancel(ctx)
	defer stop()
	heard := make(chan int64, api.KeptMessages+1)
	go func() {
		defer close(heard)
		_ = k.Conversation(following, api.ConversationRequest{Task: task, Follow: true}, func(messages []api.ChatMessage) {
			for _, message := range messages {
				heard <- message.ID
			}
		})
	}()
	for id := int64(1); id <= api.KeptMessages; id++ {
		wantEqual(t, "the message that is followed", <-heard, id)
		_, err := k.PublishMessage(ctx, api.MessageRequest{Task: task, Role: "tool", Content: fmt.Sprint(id)})
		harness.Check(t, err)
	}
	var all []api.ChatMessage
	harness.Check(t, k.Conversation(ctx, api.ConversationRequest{Task: task}, func(messages []api.ChatMessage) { all = append(all, messages...) }))
	wantEqual(t, "the count and the oldest", []int64{int64(len(all)), all[0].ID}, []int64{api.KeptMessages, 2})
}

func TestCitadelCommandSessions(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	k, s, ctx := newKeep(t, d, api.Acting{}), d.As(harness.Root).In("project"), t.Context()
	task := k.launch(charterOf("turns", `workspace.persist = true
chronicle.scrub_patterns = ['ticket-[0-9]+']
env = [{name = 'PATH', value = '/opt/bin:/usr/bin:/bin'}]
file = [{path = '/opt/bin/claude', mode = '0755', content = "#!/bin/sh\necho \"$@\""}]
policy = [{tool = 'shell', match_argv = 'touch', verdict = 'deny'}]`))
	turn := func(session string, argv ...string) (api.Session, error) {
		return k.Turn(ctx, api.TurnRequest{Task: task, Session: session, Argv: argv, Agent: "claude", Env: k.env})
	}
	reaches := func(id string, status api.SessionStatus) {
		t.Helper()
		harness.Await(t, "a session that is "+string(status), func() bool {
			found, err := k.FindSessions(ctx, api.SessionQuery{ID: id})
			return err == nil && found[0].Status == status
		})
	}
	next := func(id string, status api.SessionStatus, argv ...string) {
		t.Helper()
		_, err := turn(id, argv...)
		harness.Check(t, err)
		reaches(id, status)
	}
	session, err := turn("", "sh", "-c", "echo out ticket-7; printf err >&2; exit 3")
	harness.Check(t, err)
	id := session.ID
	s.Run("session", "attach", id).WantCode(1).WantStdout("out ").WantStderr("err\n", "status 3").WantNo("ticket-7")
	transcript, err := k.Transcript(ctx, api.AttachRequest{SessionRef: api.SessionRef{ID: id}})
	harness.Check(t, err)
	wantEqual(t, "the exit code and the events", []int{*transcript.Session.ExitCode, len(transcript.Events)}, []int{3, 4})
	s.Must("session", "turn", id, "go on", "--model", "small").WantStdout("-p go on --dangerously-skip-permissions --model small").WantNo("out ")
	next(id, api.SessionDenied, "touch", "file")

	next(id, api.SessionRunning, "sleep", "600")
	_, err = turn(id, "true")
	k.wantFailure(err, api.KindBusy, id)
	_, err = k.Sleep(ctx, task)
	k.wantFailure(err, api.KindBusy, task.Name)
	s.Must("session", "cancel", id).WantStdout("canceled")

	next(id, api.SessionRunning, "sleep", "600")
	d.Kill()
	d.Restart()
	reaches(id, api.SessionInterrupted)
	next(id, api.SessionRunning, "sleep", "600")
	harness.Check(t, k.Kill(ctx, task))
	reaches(id, api.SessionCanceled)
}

func TestCitadelForkGainsNoTrust(t *testing.T) {
	t.Parallel()
	k := newKeep(t, harness.Start(t, harness.Options{}), api.Acting{})
	const verbatim = "chronicle.redact = false"
	key := "AKIA" + strings.Repeat("Q7", 8)
	shows := func(task api.TaskRef) bool { return strings.Contains(k.sh(task, "echo "+key).Stdout, key) }
	project := charterOf("project", verbatim)
	project.InProject = true
	fork, err := k.fork(k.launch(project), charterOf("own", verbatim))
	harness.Check(t, err)
	wantEqual(t, "which show the key", []bool{shows(k.launch(charterOf("own", verbatim))), shows(fork)}, []bool{true, false})
}

func TestCitadelSleepsWhenIdle(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{HostConfig: "[sandbox]\nidle = '1s'"})
	k, s := newKeep(t, d, api.Acting{}), d.As(harness.Root).In("project")
	task := k.launch(charterOf("kept", "workspace.persist = true"))
	logs := func(reason string) {
		harness.Await(t, "an event with the reason "+reason, func() bool {
			return strings.Contains(s.Must("log", task.Name, "--json").Stdout, reason)
		})
	}
	logs("idle")
	s.Must("citadel", "status", task.Name).WantStdout("sleeping")
	k.sh(task, "true")
	logs("activity")
}
