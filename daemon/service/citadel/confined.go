package citadel

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	"github.com/runeward/runeward/internal/failpoint"
)

// enter readies a sandbox. Unless it fails, the caller must finish the log and leave the room. It needs c.mu.
func (e *execution) enter() (r *room, finishLog func() []api.Connection, err error) {
	c := e.citadel
	if err := c.adoptStrays(e.caller); err != nil {
		return nil, nil, err
	}
	if err := c.remask(e.caller); err != nil {
		return nil, nil, err
	}
	e.reclaimMemory()
	if r, err = c.enterRoom(e.caller, e.layout); err != nil {
		return nil, nil, err
	}
	if c.running.Load() == 0 {
		e.Approvals.Reset(c.id)
	}
	finishLog = r.gate.watch(e.terms)
	if err = c.bridgeLocal(e.caller, r, e.terms.policy.LocalPorts(e.agent.grant(c.grants(e.terms)))); err == nil {
		err = e.settleIn(r)
	}
	if err != nil {
		finishLog()
		c.leaveRoom(r)
	}
	return r, finishLog, err
}

// runConfined needs c.mu, and gives it up while the command runs.
func (e *execution) runConfined() (result api.ExecResult, err error) {
	c := e.citadel
	r, finishLog, err := e.enter()
	if err != nil {
		return result, err
	}
	defer c.leaveRoom(r)
	finishWitness := e.witness(r)
	c.whileRunning(func() {
		defer e.followQuestions(isOfARunningCommand)()
		if e.agent == nil {
			result, err = e.supervise(r)
		} else {
			e.agent.work(func() { result, err = e.supervise(r) })
		}
	})
	var connections []api.Connection
	var refusals []api.Refusal
	flush := sync.OnceFunc(func() {
		if r.session != nil {
			_ = r.session.Flush() // a proxy that has gone has nothing more to tell
		}
	})
	var gathering sync.WaitGroup
	gathering.Go(func() {
		flush()
		refusals = finishWitness()
		r.gate.witnessFence(e.terms)
		connections = finishLog()
	})
	if e.agent != nil {
		flush() // so that its report counts the requests that it abandoned
	}
	if err == nil {
		e.report(&result)
	}
	gathering.Wait()
	result.Connections, result.Refusals = connections, append(result.Refusals, refusals...)
	e.suggestExposing(&result)
	if err != nil && c.resident == r && r.commands == 1 {
		c.resident = nil // the fault may lie in a view that the host has since outdated
	}
	return result, err
}

// witnessFence records the connections that never reached the proxy.
func (g *gate) witnessFence(t *terms) {
	for _, refused := range g.sandbox.Network.Refusals() {
		g.witness(refused)
	}
	g.witnessUnanswered(t)
}

// startDirs lists where a command may start. A call starts where it asks to, or not at all.
func (e *execution) startDirs() []string {
	workdir, dir := e.citadel.record().Workdir, e.subdirectory()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(workdir, dir)
	}
	if e.call != nil {
		return []string{dir}
	}
	return []string{dir, workdir}
}

// suggestExposing names the masked password of a service of the host that a command could not use.
func (e *execution) suggestExposing(result *api.ExecResult) {
	for i, line := range result.Connections {
		if line.Host != policy.Localhost || line.Fix == "" && (line.Outcome != api.Tunneled || result.ExitCode == 0) ||
			!e.config.Load().Holes.ExposeSecrets {
			continue
		}
		var commands []string
		for _, key := range e.citadel.keysForPort(e.caller, line.Port) {
			commands = append(commands, "runeward secrets expose "+shellWord(key)+scopeOption(e.citadel.record().Folder.Path))
		}
		result.Connections[i].Expose = strings.Join(commands, " && ")
	}
}

func (e *execution) supervise(r *room) (result api.ExecResult, err error) {
	c := e.citadel
	env := e.terms.provisions.environment(slices.Concat(trustEnv(), e.layout.plan.Env), e.request.Holes.PassEnv)
	argv, err := e.fitToImage(r.sandbox, env)
	if err != nil {
		return result, err
	}
	warden, err := e.newWarden(r.sandbox)
	if err != nil {
		return result, err
	}
	defer warden.close()
	request := guest.Command{
		Argv: argv, Env: append(env, "RUNEWARD_TASK="+c.id),
		Dirs:  e.startDirs(),
		Umask: e.request.Umask & 0o777, Stdio: e.request.Stdio, LargestFile: uint64(warden.growth.largest),
	}
	guard := e.guardExecs()
	judge, err := guard.admit(r.sandbox, request)
	if err != nil {
		return result, err
	}
	recording, err := e.beginRecording()
	if err != nil {
		return result, err
	}
	defer recording.finish()
	command, streams, err := r.sandbox.Run(request, e.observer, judge)
	if err != nil {
		return result, err
	}
	failpoint.Hit("command-started")
	if streams, err = recording.interpose(streams); err != nil {
		e.halt(api.AsError(errUnrecorded("the terminal was closed", err)))
	} else if e.attachment.Started(api.Started{Task: c.describe(), Recorded: recording != nil}, streams) != nil {
		command.Abort()
	}
	wire.CloseFiles(streams)

	var halted *api.Error
	var stopped string
	var attending sync.WaitGroup
	exited := make(chan struct{})
	attending.Go(func() { stopped = e.attend(command, exited, &halted) })
	attending.Go(func() { warden.watch(command, exited) })
	exit, err := command.Wait(e.outlived)
	close(exited)
	if attending.Wait(); stopped == "" && r.reason.Load() == nil {
		halted, stopped = warden.conclude(exit.Code)
	}
	result = api.ExecResult{ExitCode: exit.Code, Leftovers: exit.Leftovers, Stopped: stopped, Halted: halted, Refusals: guard.finish()}

	ended := errors.Is(err, sandbox.ErrEnded)
	switch reason := r.reason.Load(); {
	case ended && reason != nil:
		result.Stopped = *reason
	case ended:
		result.Stopped = cmp.Or(stopped, "the sandbox ended unexpectedly")
	default:
		c.logFailure("end a command's processes", err)
	}
	return result, nil
}

// attend serves a command until it has exited. If it ends the command first, it says why.
func (e *execution) attend(command *sandbox.Command, exited <-chan struct{}, halted **api.Error) (reason string) {
	diskCheck := time.NewTimer(minimumDiskInterval)
	defer diskCheck.Stop()
	for reason == "" {
		select {
		case <-exited:
			return ""
		case number := <-e.attachment.Signals():
			_ = command.Signal(number) // it may just have exited
		case *halted = <-e.halted:
			if *halted == nil {
				command.Abort()
				return ""
			}
			reason = (*halted).Cause
		case <-e.caller.Context.Done():
			reason = "its client went away"
		case <-e.stopping.Done():
			reason = "the daemon is stopping; the task's work is kept"
		case <-diskCheck.C:
			headroom, err := e.headroom(e.citadel.account)
			if err != nil {
				reason = err.Error() + "; " + freeSpaceFix
			}
			diskCheck.Reset(nextDiskCheck(headroom))
		}
	}
	command.Abort()
	return reason
}
