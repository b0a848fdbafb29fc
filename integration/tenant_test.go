package integration

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/integration/harness"
)

// speaker is a door that a Unix user runs, as it speaks for one principal.
type speaker struct {
	t      *testing.T
	patron *harness.Session
	client *client.Client
}

func speakFor(t *testing.T, d *harness.Daemon, patron *harness.Session, acting api.Acting) speaker {
	return speaker{t, patron, &client.Client{Socket: d.Socket, Acting: &acting}}
}

// connect runs dial on a thread that has the patron's ids, which the kernel notes on a socket.
func (p speaker) connect(dial func()) {
	runtime.LockOSThread()
	set := func(call uintptr, a, b, c uintptr) {
		if _, _, errno := unix.RawSyscall(call, a, b, c); errno != 0 {
			p.t.Fatalf("change the thread's ids: %v", errno) // the thread ends with the goroutine
		}
	}
	const keep = ^uintptr(0)
	user := p.patron.User
	groups := append([]uint32{user.UID}, user.Groups...)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(&groups[0])), 0); errno != 0 {
		p.t.Fatalf("change the thread's groups: %v", errno)
	}
	set(unix.SYS_SETRESGID, keep, uintptr(user.UID), keep)
	set(unix.SYS_SETRESUID, keep, uintptr(user.UID), keep)
	dial()
	set(unix.SYS_SETRESUID, keep, 0, keep)
	set(unix.SYS_SETRESGID, keep, 0, keep)
	set(unix.SYS_SETGROUPS, 0, 0, 0)
	runtime.UnlockOSThread()
}

func speak[Request, Result any](p speaker, verb func(*client.Client, context.Context, Request) (Result, error), request Request) (result Result, err error) {
	p.connect(func() { result, err = verb(p.client, p.t.Context(), request) })
	return result, err
}

func mustSpeak[Request, Result any](p speaker, verb func(*client.Client, context.Context, Request) (Result, error), request Request) Result {
	p.t.Helper()
	result, err := speak(p, verb, request)
	harness.Check(p.t, err)
	return result
}

func wantRefused[Request, Result any](p speaker, kind api.Kind, verb func(*client.Client, context.Context, Request) (Result, error), request Request) {
	p.t.Helper()
	if _, err := speak(p, verb, request); !api.IsKind(err, kind) {
		p.t.Errorf("%+v: got %v, want an error of kind %s", request, err, kind)
	}
}

func (p speaker) request(charter string) api.NewRequest {
	return api.NewRequest{Env: p.patron.Env, Charter: &api.CharterFile{Name: "billing", Path: p.patron.Home + "/billing.toml", Content: []byte(charter)}}
}

func (p speaker) launch(charter string) api.TaskRef {
	p.t.Helper()
	return api.TaskRef{Name: mustSpeak(p, (*client.Client).New, p.request(charter)).Task.ID}
}

func runToEnd(c *client.Client, ctx context.Context, request api.ExecRequest) (string, error) { //nolint:revive // a method's shape
	request.Stdio.Streams, request.Umask = [3]api.Stream{1: api.Pipe}, 0o022
	execution, err := c.Exec(ctx, request)
	if err != nil {
		return "", err
	}
	var streams client.Streams
	if _, err = execution.Wait(client.Handlers{Started: func(_ api.Task, given client.Streams) { streams = given }}); err != nil {
		return "", err
	}
	defer streams.Close()
	output, err := io.ReadAll(streams.Pipes[1])
	return strings.TrimSpace(string(output)), err
}

func (p speaker) shell(task api.TaskRef, script string) string {
	p.t.Helper()
	return mustSpeak(p, runToEnd, api.ExecRequest{Task: task, Argv: []string{"sh", "-c", script}, Env: p.patron.Env})
}

func recordText(c *client.Client, ctx context.Context, request api.RecordRequest) (string, error) { //nolint:revive // a method's shape
	var record bytes.Buffer
	err := c.ExportRecord(ctx, request, &record)
	return record.String(), err
}

const plainCharter = "[host]\nworkdir = '/workspace'\n"

func TestTenantSeesNothingOfItsPatron(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write(s.Home+"/.npmrc", "save-exact=true\n")
		s.Write(s.Home+"/go/pkg/mod/cached", "private")
		s.Outside("printf patrons-own-token | runeward secrets add TOKEN --host api.example.test").WantCode(0)
		s = s.With("GOPRIVATE=private.example.test", "OFFERED=by-reference")
		billing, search := speakFor(t, d, s, api.Acting{Tenant: "billing"}), speakFor(t, d, s, api.Acting{Tenant: "search"})
		task := billing.launch(plainCharter + "[[env]]\nname = 'GIVEN'\nop = 'env://OFFERED'\n")
		seen := billing.shell(task, `echo kept >note; ls -A `+s.Home+` ~; git config user.name; echo "$HOME $(id -un) ${GIVEN%%_*}.$TOKEN.$GOPRIVATE"`)
		wantEqual(t, "what the tenant sees", seen, "/home/runeward:\n.pki\n/home/runeward runeward rwph..")

		hostUID := func(p speaker, task api.TaskRef) int {
			start, err := strconv.Atoi(p.shell(task, `while read inside host _; do [ $inside != 0 ] || echo $host; done </proc/self/uid_map`))
			harness.Check(t, err)
			return start
		}
		first, second := hostUID(billing, task), hostUID(search, search.launch(plainCharter))
		if first < 0x7000_0000 || second < 0x7000_0000 || first == second {
			t.Errorf("the tenants' ranges start at %d and %d", first, second)
		}
		for _, holes := range []api.Holes{{NoSandbox: true}, {OpenNetwork: true}, {Reveal: []string{s.Home}}, {AllowWrite: []string{s.Home}}, {PassEnv: []string{"GOPRIVATE"}}} {
			wantRefused(billing, api.KindPermission, runToEnd, api.ExecRequest{Task: task, Argv: []string{"true"}, Holes: holes})
		}
		wantRefused(billing, api.KindPermission, runToEnd, api.ExecRequest{Task: task, Agent: "claude"})
		wantRefused(billing, api.KindPermission, (*client.Client).Budget, api.BudgetRequest{Task: task, BudgetSetting: api.BudgetSetting{Amount: "9"}})

		wantEqual(t, "readiness", mustSpeak(billing, (*client.Client).Doctor, api.DoctorRequest{Charter: billing.request(plainCharter).Charter, Env: s.Env}).Ready, true)

		d.Restart()
		s.Must("gc")
		wantEqual(t, "the work after a restart", billing.shell(task, "cat note"), "kept")
		wantEqual(t, "the range after a restart", hostUID(billing, task), first)
	})
}

func TestTenantReach(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		as := func(acting api.Acting) speaker { return speakFor(t, d, s, acting) }
		owner := as(api.Acting{Tenant: "billing", Name: "nightly", Channel: api.ChannelREST, RequestID: "first-request"})
		admin, auditor := as(api.Acting{Tenant: "default", Admin: true}), as(api.Acting{Tenant: "audit", Auditor: true})
		task, own := owner.launch(plainCharter), api.TaskRef{Name: s.NewTask()}
		foreign := speakFor(t, d, d.As(harness.Other), api.Acting{Tenant: "billing", Admin: true})
		for _, stranger := range []speaker{as(api.Acting{Tenant: "search"}), foreign} {
			wantRefused(stranger, api.KindNotFound, runToEnd, api.ExecRequest{Task: task, Argv: []string{"true"}})
			wantRefused(stranger, api.KindNotFound, (*client.Client).Remove, task)
			wantRefused(stranger, api.KindNotFound, recordText, api.RecordRequest{Task: &task})
			wantEqual(t, "a stranger's tasks", len(mustSpeak(stranger, (*client.Client).Tasks, api.TasksRequest{All: true})), 0)
		}
		wantRefused(admin, api.KindNotFound, (*client.Client).Status, api.StatusRequest{Task: own})
		wantRefused(admin, api.KindNotFound, (*client.Client).Stop, own)
		wantRefused(admin, api.KindNotFound, recordText, api.RecordRequest{Task: &own})
		wantRefused(auditor, api.KindPermission, (*client.Client).Stop, task)
		wantRefused(owner, api.KindPermission, recordText, api.RecordRequest{All: true})

		admin.shell(task, "echo shared >note")
		s.Must("exec", task.Name, "--", "cat", "note").WantStdout("shared")
		theirs := foreign.launch(plainCharter)
		wantRefused(admin, api.KindNotFound, (*client.Client).Stop, theirs)
		wantRefused(admin, api.KindNotFound, (*client.Client).Citadel, api.SandboxRequest{Task: theirs, Env: s.Env})
		record := mustSpeak(auditor, recordText, api.RecordRequest{All: true})
		for text, want := range map[string]bool{task.Name: true, `"nightly"`: true, `"default"`: true, `"rest"`: true, "first-request": true, own.Name: false, theirs.Name: false} {
			wantEqual(t, text+" in the auditor's record", strings.Contains(record, text), want)
		}
		record = mustSpeak(as(api.Acting{Channel: api.ChannelDashboard}), recordText, api.RecordRequest{All: true})
		for text, want := range map[string]bool{task.Name: true, own.Name: true, theirs.Name: s.User.UID == 0} {
			wantEqual(t, text+" in the patron's record", strings.Contains(record, text), want)
		}
	})
}

func TestTenantFoldersLieWithinRoots(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write("offered/app/file", "old\n")
		s.Write("offered-not/file", "private\n")
		s.Outside("ln -s ../offered-not offered/link && ln -s offered alias").WantCode(0)
		rooted, rootless := speakFor(t, d, s, api.Acting{Tenant: "billing", Roots: []string{s.Path("alias")}}), speakFor(t, d, s, api.Acting{Tenant: "billing"})
		for _, folder := range []string{"offered-not", "offered/link", "missing"} {
			wantRefused(rooted, api.KindPermission, (*client.Client).New, api.NewRequest{Folder: s.Path(folder)})
			wantRefused(rooted, api.KindPermission, (*client.Client).New, rooted.request(plainCharter+"copy_from = '"+s.Path(folder)+"'\n"))
		}
		wantRefused(rootless, api.KindPermission, runToEnd, api.ExecRequest{Task: api.TaskRef{Cwd: s.Path("offered/app")}, Argv: []string{"true"}})
		override := api.LaunchRequest{Charter: *rooted.request(plainCharter).Charter, CopyFrom: s.Path("offered/app"), Env: s.Env}
		wantRefused(speakFor(t, d, s, api.Acting{Tenant: "default", Admin: true}), api.KindPermission, (*client.Client).Launch, override)
		admin := speakFor(t, d, s, api.Acting{Tenant: "default", Admin: true, Roots: []string{s.Path("offered")}})
		wantEqual(t, "the seeded workspace", admin.shell(api.TaskRef{Name: mustSpeak(admin, (*client.Client).Launch, override).ID}, "cat file"), "old")
		user := speakFor(t, d, s.With(api.RootsEnv+"="+s.Path("offered")), api.Acting{})
		wantRefused(user, api.KindPermission, (*client.Client).New, user.request(plainCharter+"copy_from = '"+s.Path("offered-not")+"'\n"))

		task := api.TaskRef{Name: mustSpeak(rooted, (*client.Client).New, api.NewRequest{Folder: s.Path("offered/app"), Env: s.Env}).Task.ID}
		wantEqual(t, "the copy", rooted.shell(task, "cat file; ls ../..; mkdir dir; echo new | tee dir/made >file"), "old\noffered")
		wantRefused(rootless, api.KindPermission, (*client.Client).Commit, api.CommitRequest{Task: task})
		wantEqual(t, "the checkpoint", mustSpeak(rooted, (*client.Client).Commit, api.CommitRequest{Task: task}).Checkpoint, 1)
		s.Outside("cat offered/app/file; stat -c %U offered/app/dir/made").WantStdout("new\n" + s.User.Name)
	})
}

func TestTenantInAnImage(t *testing.T) {
	reference := pushShell(t, v1.Config{})
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		tenant := speakFor(t, d, s, api.Acting{Tenant: "billing"})
		task := tenant.launch(imageCharter(reference))
		tenant.shell(task, "echo installed >/tool; mkdir dir; echo work >dir/file; chmod 700 dir; chown -R 1234:1234 dir")
		forked := api.TaskRef{Name: mustSpeak(tenant, (*client.Client).Fork, api.ForkRequest{Task: task, Env: s.Env}).Task.ID}
		wantEqual(t, "the fork", tenant.shell(forked, "cat dir/file"), "work")
		var archive bytes.Buffer
		tenant.connect(func() { harness.Check(t, tenant.client.StreamWorkspace(t.Context(), task, &archive)) })
		wantEqual(t, "the file in the archive", strings.Contains(archive.String(), "dir/file"), true)
		mustSpeak(tenant, (*client.Client).Remove, forked)
		s.Must("restore", "--list").WantStdout(forked.Name)
		s.Must("gc", "--discards", "--yes")
		wantRefused(tenant, api.KindNotFound, (*client.Client).Restore, forked)
		wantEqual(t, "the root", tenant.shell(task, "cat /tool"), "installed")
	})
}

func TestTenantsShareTheirPatronsAllowance(t *testing.T) {
	d, s := memberProject(t, harness.Options{HostConfig: "[allowance.user.member]\ntasks = 2\n"})
	s.NewTask()
	first, second := speakFor(t, d, s, api.Acting{Tenant: "0"}), speakFor(t, d, s, api.Acting{Tenant: "1"})
	if group := first.launch(plainCharter); first.shell(group, "echo awake") != "awake" || !slices.ContainsFunc(d.Cgroups(), func(dir string) bool {
		return strings.HasSuffix(dir, "/user-"+strconv.Itoa(int(s.User.UID))+"/"+group.Name)
	}) {
		t.Errorf("the tenant's cgroup is not beneath its patron's: %v", d.Cgroups())
	}
	wantRefused(second, api.KindBudget, (*client.Client).New, second.request(plainCharter))
	for i := range 64 {
		mustSpeak(speakFor(t, d, s, api.Acting{Tenant: strconv.Itoa(i)}), (*client.Client).Tasks, api.TasksRequest{})
	}
	wantRefused(speakFor(t, d, s, api.Acting{Tenant: "more"}), api.KindCapacity, (*client.Client).Tasks, api.TasksRequest{})
	for _, bad := range []api.Acting{{Channel: "pigeon"}, {RequestID: "a b"}, {Name: "uid:0"}, {Tenant: "a\nb"}, {Roots: []string{"relative"}}} {
		wantRefused(speakFor(t, d, s, bad), api.KindRequest, (*client.Client).Tasks, api.TasksRequest{})
	}
}

func TestTenantApprovals(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		as := func(acting api.Acting) speaker { return speakFor(t, d, s, acting) }
		owner, reviewer := as(api.Acting{Tenant: "billing", Name: "nightly"}), as(api.Acting{Tenant: "ops", Name: "reviewer", Approves: true, ApprovalCharters: []string{"bill*"}})
		ask := func(p speaker, charter string) (api.ExecRequest, api.DecideRequest) {
			command := api.ExecRequest{Task: p.launch(charter), Argv: []string{"touch", "file"}}
			wantRefused(p, api.KindApproval, runToEnd, command)
			open := mustSpeak(p, (*client.Client).Approvals, false)
			if len(open) != 1 || open[0].Charter != "billing" || open[0].Tenant != "billing" {
				t.Fatalf("the open questions are %+v", open)
			}
			return command, api.DecideRequest{ID: open[0].ID, Approve: true}
		}
		command, approve := ask(owner, plainCharter+gatedTouch)
		wantRefused(owner, api.KindPermission, (*client.Client).Decide, approve)
		wantRefused(as(api.Acting{Channel: api.ChannelMCP}), api.KindPermission, (*client.Client).Decide, approve)
		wantRefused(as(api.Acting{Tenant: "ops", Approves: true, ApprovalCharters: []string{"search"}}), api.KindNotFound, (*client.Client).Decide, approve)
		wantRefused(speakFor(t, d, d.As(harness.Other), api.Acting{Tenant: "ops", Approves: true, Admin: true}), api.KindNotFound, (*client.Client).Decide, approve)
		wantEqual(t, "a stranger's questions", len(mustSpeak(as(api.Acting{Tenant: "search"}), (*client.Client).Approvals, true)), 0)
		wantEqual(t, "the patron's questions", len(openQuestions(s)), 1)
		mustSpeak(reviewer, (*client.Client).Decide, approve)
		mustSpeak(owner, runToEnd, command)
		wantEqual(t, "the decider in the record", strings.Contains(mustSpeak(owner, recordText, api.RecordRequest{Task: &command.Task}), `"reviewer"`), true)

		asker := as(api.Acting{Tenant: "billing", Name: "lead", Approves: true})
		_, approve = ask(asker, plainCharter+"[approval]\nby = 'other'\n"+gatedTouch)
		d.Restart()
		wantRefused(asker, api.KindPermission, (*client.Client).Decide, approve)
		if _, err := speak(reviewer, (*client.Client).Decide, approve); (err == nil) != (s.User.UID == 0) {
			t.Errorf("another principal approves: %v", err)
		}

		own := api.CommitRequest{Task: api.TaskRef{Name: s.NewTask()}, Approved: "digest"}
		wantRefused(as(api.Acting{Channel: api.ChannelMCP}), api.KindPermission, (*client.Client).Commit, own)
	})
}

func TestTenantHasOnlyItsVerbs(t *testing.T) {
	t.Parallel()
	reads := strings.Fields(`Version Doctor PublicKey Chronicle VerifyChronicle Log Perimeter Counts Tasks Status Diff Steps Discards Budget Approvals
		Citadels Citadel Runs Snapshots Conversation Sessions FindSessions Transcript Attach`)
	changes := strings.Fields(`New Exec Stop Remove Commit Sync Undo Rollback Restore Rewind Fork SaveStep Workspace Decide Enclosure Capabilities
		Call Usage Launch ForkCitadel Kill Sleep Wake Snapshot RestoreSnapshot RemoveSnapshot PublishMessage Turn CancelSession`)
	d := harness.Start(t, harness.Options{})
	sources, err := filepath.Glob("../client/api/*.go")
	harness.Check(t, err)
	declared, walked := regexp.MustCompile(`\bVerb(\w+) += "(.+?)"`), 0
	for _, source := range sources {
		text, err := os.ReadFile(source)
		harness.Check(t, err)
		for _, verb := range declared.FindAllStringSubmatch(string(text), -1) {
			walked++
			for _, auditor := range []bool{false, true} {
				conn, err := wire.Dial(d.Socket)
				harness.Check(t, err)
				harness.Check(t, conn.Preface(api.MessageActing, api.Acting{Tenant: "any", Admin: !auditor, Auditor: auditor}))
				harness.Check(t, conn.Send(verb[2], true)) // no request has that shape, so nothing is done
				_, err = conn.Await(nil, nil)
				harness.Check(t, conn.Close())
				allowed := slices.Contains(reads, verb[1]) || !auditor && slices.Contains(changes, verb[1])
				if api.IsKind(err, api.KindPermission) == allowed {
					t.Errorf("%s (auditor %t): %v", verb[2], auditor, err)
				}
			}
		}
	}
	if walked <= len(reads)+len(changes) {
		t.Errorf("only %d verbs were found", walked)
	}
}
