package citadel

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/worker/files"
)

// maxHoles bounds each list of [api.Holes].
const maxHoles = 64

// Attachment is a door's side of a running command.
type Attachment interface {
	// Started hands over the command's streams, which stay the service's to close.
	Started(started api.Started, streams []*os.File) error
	// Signals yields the numbers of signals for the command.
	Signals() <-chan int
	// RunUnconfined has the caller run the command itself, and returns its exit code.
	RunUnconfined(ctx context.Context, where api.Unconfined) (int, error)
}

// execution is one command on its way through the service.
type execution struct {
	*Service
	caller     Caller
	request    api.ExecRequest
	attachment Attachment
	citadel    *citadel
	terms      *terms
	layout     layout
	observer   *testimony
	prices     func() (api.Prices, error) // read at most once
	agent      *engagement                // nil for any other command
	call       *call                      // likewise
	// outlived, if set, lets what the command started run on, and hears of the command's own exit if anything does.
	outlived func(exitCode int)
	verdict  chronicle.Entry
	catchUp  bool // the task was not named, and is not new
	locked   bool // it is handed citadel.mu, which run gives up
	halted   chan *api.Error
}

// Exec judges, records and runs a command, and reports on it.
func (s *Service) Exec(caller Caller, request api.ExecRequest, attachment Attachment) (result api.ExecResult, err error) {
	if err := checkTenantCommand(caller, request); err != nil {
		return result, err
	}
	if request.Agent != "" {
		if request.Agent, err = s.pickAgent(caller, request, true); err != nil {
			return result, err
		}
	}
	e, release, err := s.admitCommand(caller, request, true)
	if err != nil {
		return result, err
	}
	defer release()
	e.attachment = attachment
	return e.execute()
}

// admitCommand returns a command whose verdict lets it run. Call release when it has ended.
func (s *Service) admitCommand(caller Caller, request api.ExecRequest, interactive bool) (e *execution, release func(), err error) {
	if request.Holes.NoSandbox {
		request.Holes = api.Holes{NoSandbox: true}
	}
	if err := s.checkExec(caller, request); err != nil {
		return nil, nil, err
	}
	if !request.Holes.NoSandbox {
		s.Sandboxes.ExpectCommand()
	}
	c, fresh, err := s.findOrCreate(caller, request)
	if err != nil {
		return nil, nil, err
	}
	if !request.Holes.NoSandbox && (!c.awake.Load() || len(describeHoles(request.Holes)) > 0) {
		s.Sandboxes.Expect()
	}
	e = &execution{Service: s, caller: caller, request: request, citadel: c, catchUp: !fresh && request.Task.Name == "", halted: make(chan *api.Error, 1)}
	e.prices = s.pricesOf(caller, c.account, request.Env)
	if release = func() {}; request.Agent != "" {
		if release, err = e.engage(agentChoice{name: request.Agent, model: request.Model, interactive: interactive}); err != nil {
			return nil, nil, err
		}
	}
	if e.verdict, err = e.judge(); err != nil {
		release()
		return nil, nil, err
	}
	return e, release, nil
}

func (e *execution) execute() (api.ExecResult, error) {
	began := time.Now()
	result, err := e.run()
	e.recordEnd(result, err, began)
	e.watchForLoop(result, err)
	return result, err
}

func (e *execution) recordEnd(result api.ExecResult, err error, began time.Time) {
	ended := e.citadel.event(e.caller, e.verdict.Tool, e.verdict.Action, "phase", "exit", "reason", result.Stopped, "session", e.verdict.Meta["session"])
	ended.Args, ended.ExitCode, ended.Duration = e.verdict.Args, result.ExitCode, time.Since(began)
	if err != nil {
		ended.Verdict, ended.ExitCode, ended.Meta["reason"] = "error", -1, err.Error()
	}
	e.Chronicle.Witness(ended)
	if e.citadel.account.counts.addDuration(ended.Tool, ended.Duration); e.call == nil { // the next call's commit takes a call's along
		e.Chronicle.FlushSoon()
	}
}

// halt kills the command, for a reason that its report gives, or else quietly. The first call counts.
func (e *execution) halt(why *api.Error) {
	select {
	case e.halted <- why:
	default:
	}
}

func (s *Service) checkExec(caller Caller, request api.ExecRequest) error {
	holes := request.Holes
	switch {
	case request.Agent == "" && (len(request.Argv) == 0 || request.Argv[0] == ""):
		return api.Errorf(api.KindRequest, "no command was given").WithFix("put it after --")
	case slices.ContainsFunc(request.Argv, func(arg string) bool { return strings.ContainsRune(arg, 0) }):
		return api.Errorf(api.KindRequest, "an argument holds a NUL byte")
	case holes.NoNetwork && holes.OpenNetwork:
		return api.Errorf(api.KindRequest, "--no-network and --open-network contradict each other").WithFix("drop one")
	case max(len(holes.AllowWrite), len(holes.Hide), len(holes.Reveal), len(holes.PassEnv)) > maxHoles:
		return api.Errorf(api.KindRequest, "an option is repeated more than %d times", maxHoles).WithFix("name a common parent instead")
	case s.stopping.Err() != nil:
		return api.Errorf(api.KindCapacity, "the daemon is stopping")
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return err
	}
	if _, err := s.headroom(a); err != nil || holes.NoSandbox {
		return err
	}
	return s.checkIsolation()
}

// findOrCreate makes a task for a folder that has none, when none is named.
func (s *Service) findOrCreate(caller Caller, request api.ExecRequest) (c *citadel, fresh bool, err error) {
	c, err = s.find(caller, request.Task)
	if request.Task.Name != "" || !request.New && !api.IsKind(err, api.KindNotFound) {
		return c, false, err
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return nil, false, err
	}
	a.creating.Lock()
	defer a.creating.Unlock()
	wanted := api.NewRequest{Folder: request.Task.Cwd, Env: request.Env}
	if siblings := match(a.live(), request.Task); len(siblings) > 0 {
		if !request.New {
			return siblings[0], true, nil // another command has just made it
		}
		folder := siblings[0].record().Folder
		wanted.Folder, wanted.Exclude = folder.Path, folder.Exclude
	}
	c, skipped, err := s.create(caller, a, wanted)
	if err != nil {
		return nil, false, err
	}
	caller.notice("task %s · a new copy of %s", c.id, wanted.Folder)
	if len(skipped) > 0 {
		caller.notice("the copy lacks %d paths, such as %s (%s)", len(skipped), skipped[0].Path, skipped[0].Reason)
	}
	return c, true, nil
}

func (e *execution) run() (result api.ExecResult, err error) {
	c := e.citadel
	if !e.locked {
		if err := e.lockSettled(e.caller, c); err != nil {
			return result, err
		}
	}
	defer c.mu.Unlock()
	if e.catchUp {
		if err := e.Service.catchUp(e.caller, c); err != nil {
			return result, err
		}
	}
	switch {
	case e.request.Holes.NoSandbox:
		result, err = e.runUnconfined()
	case e.call != nil:
		result, err = e.runCall()
		c.handBack(e.caller)
	default:
		result, err = e.runConfined()
		c.handBack(e.caller)
	}
	c.restartIdleTimer()
	result.Task = c.describe()
	return result, err
}

// report adds what the task holds once a command has ended. It needs c.mu.
func (e *execution) report(result *api.ExecResult) {
	c := e.citadel
	request, judge := files.StatusRequest{Limit: e.request.ReportLimit, Depth: files.DepthOutline}, func(api.Facts) {}
	if e.agent != nil {
		judge = e.agent.report(result, &request)
	}
	if c.record().Folder.Path == "" {
		return
	}
	if status, home, err := e.statusWithHome(e.caller, c, request); err != nil {
		result.ReportError = err.Error()
	} else {
		result.Changes, result.Outline, result.Home = &status.Changes, status.Outline, home
		judge(status.Facts)
	}
}

// whileRunning gives up c.mu for as long as a command runs.
func (c *citadel) whileRunning(command func()) {
	c.running.Add(1)
	c.mu.Unlock()
	command()
	c.mu.Lock()
	c.running.Add(-1)
	c.touched = c.touched || c.isImageRoot()
}

func (e *execution) runUnconfined() (result api.ExecResult, err error) {
	c := e.citadel
	if err := c.expose(e.caller); err != nil {
		return result, err
	}
	where := api.Unconfined{Task: c.describe(), Dir: c.disk.Path()}
	if dir := filepath.Join(where.Dir, e.subdirectory()); c.disk.HasDir(e.subdirectory()) {
		where.Dir = dir
	}
	if e.isRecorded() {
		e.caller.notice("outside the sandbox, the terminal is not recorded")
	}
	c.unconfined++
	c.whileRunning(func() { result.ExitCode, err = e.attachment.RunUnconfined(e.stopping, where) })
	c.unconfined--
	c.touched = true
	if err == nil {
		e.report(&result)
	}
	return result, err
}

// subdirectory is the caller's place in the folder, where its command starts in the copy.
func (e *execution) subdirectory() string {
	if e.call != nil {
		return e.call.path
	}
	folder, cwd := e.citadel.record().Folder.Path, filepath.Clean(e.request.Task.Cwd)
	// An agent files a conversation under its directory, so it always starts at the top.
	if relative, ok := strings.CutPrefix(cwd, folder+"/"); ok && folder != "" && e.agent == nil {
		return relative
	}
	return "."
}
