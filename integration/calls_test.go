package integration

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// called is a task that root makes calls in, through the Go library.
type called struct {
	*client.Client
	t    *testing.T
	task api.TaskRef
}

func newCalled(t *testing.T, daemon *harness.Daemon, folder, charter string) called {
	t.Helper()
	c := called{Client: &client.Client{Socket: daemon.Socket}, t: t}
	made, err := c.New(t.Context(), api.NewRequest{
		Folder: folder, Env: daemon.As(harness.Root).Env,
		Charter: &api.CharterFile{Name: "calls", Path: daemon.Dir + "/calls.toml", Content: []byte(charter)},
	})
	harness.Check(t, err)
	c.task.Name = made.Task.ID
	return c
}

func shellCall(script string) api.CallRequest {
	return api.CallRequest{Tool: api.CallShell, Argv: []string{"sh", "-c", script}}
}

func (c called) try(ctx context.Context, request api.CallRequest) (api.CallResult, error) {
	request.Task, request.Env = c.task, []string{"PATH=/usr/bin:/bin"}
	return c.Call(ctx, request)
}

func (c called) want(request api.CallRequest, verdict api.Verdict, reason string) api.CallResult {
	c.t.Helper()
	result, err := c.try(c.t.Context(), request)
	if err != nil || result.Verdict != verdict || !strings.HasPrefix(result.Reason, reason) || (result.Refusal == nil) != (verdict == api.Allow) {
		c.t.Fatalf("%.200s: want %s %q, got %.500s, %v", fmt.Sprint(request), verdict, reason, fmt.Sprint(result), err)
	}
	return result
}

func (c called) output(request api.CallRequest) string {
	c.t.Helper()
	result := c.want(request, api.Allow, "")
	if result.ExitCode != 0 {
		c.t.Fatalf("%.200s: %+v", fmt.Sprint(request), result)
	}
	return result.Stdout
}

func (c called) wantOutput(request api.CallRequest, want string) {
	c.t.Helper()
	if got := c.output(request); got != want {
		c.t.Errorf("%.200s gave %.200q, want %.200q", fmt.Sprint(request), got, want)
	}
}

func (c called) wantBad(request api.CallRequest, cause string) {
	c.t.Helper()
	if result, err := c.try(c.t.Context(), request); !api.IsKind(err, api.KindRequest) || !strings.Contains(err.Error(), cause) {
		c.t.Errorf("%.200s: want a request error with %q, got %+v, %v", fmt.Sprint(request), cause, result, err)
	}
}

func (c called) answer(id string, approve bool) {
	c.t.Helper()
	_, err := c.Decide(c.t.Context(), api.DecideRequest{ID: id, Approve: approve})
	harness.Check(c.t, err)
}

func TestCallsRunPrograms(t *testing.T) {
	t.Parallel()
	daemon := harness.Start(t, harness.Options{})
	c := newCalled(t, daemon, "", `
capabilities = ["python"]
[[policy]]
tool = "shell"
match_argv = "rm"
verdict = "deny"
reason = "keep it"
`)
	if got := c.want(shellCall("cat; echo out; echo err >&2; exit 7"), api.Allow, ""); got.ExitCode != 7 || got.Stdout != "out\n" || got.Stderr != "err\n" {
		t.Errorf("got %+v", got)
	}
	if got := c.want(api.CallRequest{Tool: api.CallShell, Argv: []string{"no-such-program"}}, api.Allow, ""); got.ExitCode != 127 {
		t.Errorf("a missing program: %+v", got)
	}
	c.want(shellCall("rm x"), api.Deny, "keep it")
	c.wantOutput(api.CallRequest{Tool: api.CallPython, Text: "print(6*7)"}, "42\n")
	c.wantBad(api.CallRequest{Tool: api.CallNode, Text: "1"}, "capability node")
	c.wantOutput(api.CallRequest{Tool: api.CallShell, Argv: []string{"pwd"}, Workdir: "/tmp"}, "/tmp\n")
	c.wantBad(api.CallRequest{Tool: api.CallShell, Argv: []string{"pwd"}, Workdir: "absent"}, "cannot be entered")
	if got := c.output(shellCall("echo ghp_" + strings.Repeat("a1B2c3", 6))); strings.Contains(got, "a1B2c3") {
		t.Errorf("a token was not scrubbed: %s", got)
	}
	if got := c.want(shellCall("head -c 17000000 /dev/zero"), api.Allow, ""); len(got.Stdout) != api.MaxCallBytes || !strings.Contains(got.Stderr, "stdout is cut") {
		t.Errorf("%d bytes, and %q", len(got.Stdout), got.Stderr)
	}

	// Neither of these ends unless both run at once.
	c.output(shellCall("mkfifo meet go done"))
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = c.try(t.Context(), shellCall("echo met > meet")) })
	c.wantOutput(shellCall("cat meet"), "met\n")
	writer.Wait()

	// What stays behind holds the call's pipes, still writes to them, and is still under the rules.
	c.wantOutput(shellCall(`(cat go; head -c 1000000 /dev/zero && $(echo mr | rev) meet; echo $? > done; exec sleep 7771) & echo started`), "started\n")
	c.wantOutput(shellCall("echo > go; cat done; ls meet"), "126\nmeet\n")

	ctx, hangUp := context.WithCancel(t.Context())
	writer.Go(func() { _, _ = c.try(ctx, shellCall("sleep 7772 & wait")) })
	harness.Await(t, "the call to start", func() bool { return len(daemon.Find("sleep 7772")) == 2 })
	hangUp()
	writer.Wait()
	harness.Await(t, "the call alone to be killed", func() bool { return len(daemon.Find("sleep 7772")) == 0 && len(daemon.Find("sleep 7771")) == 1 })
	_, err := c.Stop(t.Context(), c.task)
	harness.Check(t, err)
	if left := daemon.Find("sleep 7771"); len(left) > 0 {
		t.Errorf("asleep, but with %v", left)
	}
}

func TestCallsUseFiles(t *testing.T) {
	t.Parallel()
	daemon := harness.Start(t, harness.Options{})
	project := daemon.As(harness.Root).In("project")
	project.Write("private/key.txt", "needle hidden\n")
	project.Outside("mkfifo ../fifo; ln -s private/key.txt round; ln -s /etc out; ln -s src/a.txt alias; ln -s private/new dangling")
	c := newCalled(t, daemon, project.Dir, `
[[policy]]
tool = "*"
match = "private/*"
verdict = "deny"
`)
	read := func(path string) api.CallRequest { return api.CallRequest{Tool: api.CallRead, Path: path} }
	write := func(path, text string) api.CallRequest {
		return api.CallRequest{Tool: api.CallWrite, Path: path, Text: text}
	}
	c.output(write("src/a.txt", "one\nneedle (two)\n"))
	c.wantOutput(read(project.Path("alias")), "one\nneedle (two)\n")
	c.wantOutput(api.CallRequest{Tool: api.CallSearch, Text: `nee.le (\|hidden`}, "src/a.txt:2:needle (two)\n")
	if got := c.output(api.CallRequest{Tool: api.CallList}); !strings.HasPrefix(got, "total ") || !strings.Contains(got, " alias -> src/a.txt\n") {
		t.Errorf("list gave %s", got)
	}
	for _, request := range []api.CallRequest{read("src/../private/key.txt"), read("round"), write("dangling", "x")} {
		c.want(request, api.Deny, "denied by policy")
	}
	c.output(shellCall("mkfifo pipe; echo x > closed; chmod 0 closed"))
	for path, cause := range map[string]string{
		"../x": "outside", "/etc/passwd": "outside", "out/passwd": "out of the workspace", "pipe": "not a regular file",
		"src": "is a directory", "closed": "permission denied", "": "path is required",
	} {
		c.wantBad(read(path), cause)
		c.wantBad(write(path, "x"), cause)
	}
	c.wantBad(read("absent"), "no such file")

	random := make([]byte, 15<<19)
	_, _ = rand.Read(random)
	large := "token = ghp_" + strings.Repeat("a1B2c3", 6) + "\n" + base64.StdEncoding.EncodeToString(random)
	c.output(write("large", large))
	c.wantOutput(read("large"), large)

	c.output(shellCall("rm -f pipe closed large"))
	project.Must("diff", c.task.Name).WantStdout("+needle (two)")
	project.Must("commit", c.task.Name)
	if got := project.Read("src/a.txt"); got != "one\nneedle (two)\n" {
		t.Errorf("committed %q", got)
	}
}

func TestCallsWaitForApproval(t *testing.T) {
	t.Parallel()
	daemon := harness.Start(t, harness.Options{})
	c := newCalled(t, daemon, "", "[[policy]]\ntool = \"file.write\"\nverdict = \"require-approval\"\n")
	write := api.CallRequest{Tool: api.CallWrite, Path: "note", Text: "first"}
	pending := c.want(write, api.RequireApproval, "approval required")
	if !pending.Pending {
		t.Errorf("got %+v", pending)
	}
	daemon.As(harness.Root).Must("approvals").WantStdout(pending.ApprovalID, fmt.Sprintf("file.write note (5 bytes, sha256:%x)", sha256.Sum256([]byte("first"))))
	c.answer(pending.ApprovalID, true)
	c.answer(c.want(api.CallRequest{Tool: api.CallWrite, Path: "note", Text: "other"}, api.RequireApproval, "").ApprovalID, false)
	c.output(write)
	c.answer(c.want(write, api.RequireApproval, "").ApprovalID, false)

	for text, approve := range map[string]bool{"approved": true, "denied": false} {
		results := make(chan api.CallResult, 1)
		go func() {
			result, _ := c.try(t.Context(), api.CallRequest{Tool: api.CallWrite, Path: "note", Text: text, Wait: true})
			results <- result
		}()
		var open []api.Approval
		harness.Await(t, "the question", func() bool {
			open, _ = c.Approvals(t.Context(), false)
			return len(open) == 1 && open[0].Waiting == 1
		})
		c.answer(open[0].ID, approve)
		if got := <-results; got.ApprovalID != open[0].ID || approve != (got.Verdict == api.Allow) || !approve && got.Reason != "denied by approver" {
			t.Errorf("%s: %+v", text, got)
		}
	}
	c.wantOutput(api.CallRequest{Tool: api.CallRead, Path: "note"}, "approved")
}

func TestCallsAreRationed(t *testing.T) {
	t.Parallel()
	daemon := harness.Start(t, harness.Options{})
	list := api.CallRequest{Tool: api.CallList}
	c := newCalled(t, daemon, "", "[rationing]\nmax_execs = 1\n")
	c.output(list)
	c.want(shellCall("true"), api.Deny, "policy: max execs exceeded")

	c = newCalled(t, daemon, "", "[rationing]\nloop_window = \"1h\"\nloop_threshold = 2\n")
	c.want(shellCall("false"), api.Allow, "")
	c.want(shellCall("false"), api.Allow, "")
	c.want(list, api.Deny, "policy: runaway loop detected")

	c = newCalled(t, daemon, "", "[rationing]\nmax_tokens = 10\n")
	if _, err := c.ReportUsage(t.Context(), api.UsageReport{Task: c.task, Usage: api.Usage{Tokens: -1}}); !api.IsKind(err, api.KindRequest) {
		t.Errorf("negative usage: %v", err)
	}
	for _, want := range []api.Usage{{Tokens: 5, CostUSD: 0.25}, {Tokens: 10, CostUSD: 0.5}} {
		c.output(list)
		if total, err := c.ReportUsage(t.Context(), api.UsageReport{Task: c.task, Usage: api.Usage{Tokens: 5, CostUSD: 0.25}}); total != want {
			t.Errorf("totals %v, %v", total, err)
		}
	}
	c.want(list, api.Deny, "token budget exhausted")
	list.Task, list.Env = c.task, []string{"RUNEWARD_IGNORE_CLIENT_USAGE=1"}
	if got, err := c.Call(t.Context(), list); got.Verdict != api.Allow {
		t.Errorf("with usage ignored: %+v, %v", got, err)
	}

	counts, err := c.Counts(t.Context())
	if err != nil || counts.Created != 3 || counts.Actions["shell"][api.Deny] != 1 || counts.Durations["shell"].Count != 2 || counts.Usage["calls"].Tokens != 10 {
		t.Errorf("counts %+v, %v", counts, err)
	}
}
