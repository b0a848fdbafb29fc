package cli

import (
	"bufio"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

func TestStreamsBehaveAsOutside(t *testing.T) {
	w := newWorld(t)
	w.expect(`printf 'in\0\033]52;c;x\a' | runeward exec -- sh -c 'cat; echo err >&2; exit 7'`, 7, "in\x00\x1b]52;c;x\a", `err\n`)
	w.expect(`runeward exec -- sh -c 'for i in 1 2 3; do echo o; echo e >&2; done' 2>&1`, 0, `(o\ne\n){3}`, "")
	w.expect(`seq 2000000 | runeward exec -- cat | cmp - <(seq 2000000)`, 0, "", "")
	w.expect(`runeward exec -- yes | head -1; exit $PIPESTATUS`, 141, `y\n`, "")
	w.expect(`yes | runeward exec -- head -1`, 0, `y\n`, "")
	w.expect(`mkfifo open; runeward exec -- echo done 0<>open`, 0, `done\n`, "")
	w.expect(`runeward exec -- cat <&-`, 0, "", "")
	w.expect(`runeward exec -- echo lost >/dev/full`, 1, "", `runeward: output was lost: no space.*\n.*\n`)
	w.expect(`runeward exec -- ./absent`, 127, "", `runeward: could not run \./absent\n`)
}

func TestOutputIsDrainedThoughItsWriterStays(t *testing.T) {
	w := newWorld(t)
	w.handle(api.VerbExec, wire.Handle(func(conn *wire.Conn, request api.ExecRequest) (api.ExecResult, error) {
		near, far, err := makeStreams(request.Stdio)
		if err != nil {
			return api.ExecResult{}, err
		}
		w.Cleanup(func() { wire.CloseFiles(append(far, near[:]...)) })
		if _, err := near[1].Write(make([]byte, 4000)); err != nil {
			return api.ExecResult{}, err
		}
		return api.ExecResult{}, conn.Send(api.EventStarted, api.Started{}, far...)
	}))
	w.expect(`runeward exec -- x | wc -c`, 0, `4000\n`, "")
}

func TestReportAndHolesGoToStderr(t *testing.T) {
	w := newWorld(t)
	w.expect(`runeward exec --open-network --allow-write /a --reveal /b --pass-env C -- echo out`, 0, `out\n`,
		`runeward: network open, bypassing the proxy and the policy\nruneward: writes .*/a.*\nruneward: revealing /b.*\nruneward: passing C .*\n`)
	w.handle(api.VerbExec, wire.Handle(func(conn *wire.Conn, _ api.ExecRequest) (api.ExecResult, error) {
		return api.ExecResult{ReportError: "worker died"}, conn.Send(api.EventNotice, "made\x1b a task")
	}))
	w.expect(`runeward exec -- true`, 1, "", `runeward: made\\x1b a task\nruneward: the report is incomplete: worker died\n`)
}

func TestUnconfinedCommandIsOurOwnChild(t *testing.T) {
	w := newWorld(t)
	const announced = `runeward: running without the sandbox\n`
	w.expect(`echo in | X=y runeward exec --no-sandbox --open-network -- sh -c 'cat; echo $X $RUNEWARD_TASK $PWD; exit 5'`, 5, `in\ny 0a1b2c3d /usr\n`, announced)
	w.expect(`runeward exec --no-sandbox -- sh -c 'kill $PPID; exec sleep 60'`, 143, "", announced)
	w.expect(`runeward exec --no-sandbox -- absent`, 127, "", announced+`runeward: could not run absent: .*\nhint: .*\n`)

	w.reply(api.VerbStatus, api.Status{Task: someTask, Changes: api.Changes{Created: 1}})
	w.expect(`echo 'echo ran' | runeward shell --outside`, 1, "", `runeward: task 0a1b2c3d holds pending changes.*\nhint: .*--yes\n`)
	w.expect(`echo 'echo ran' | runeward shell --outside --yes`, 0, `ran\n`, announced)

	w.handle(api.VerbExec, wire.Handle(func(conn *wire.Conn, request api.ExecRequest) (api.ExecResult, error) {
		request.Holes.NoSandbox = true
		return w.execOnHost(conn, request)
	}))
	w.expect(`runeward exec -- echo ran`, 1, "", `runeward: .*not asked for\n`)
}

// startReady starts a script and returns once it has printed something.
func (w *world) startReady(script string) *exec.Cmd {
	cmd := w.shell(script)
	reader, writer, err := os.Pipe()
	w.must(err)
	w.Cleanup(func() { reader.Close() })
	cmd.Stdout = writer
	w.must(cmd.Start())
	writer.Close()
	_, err = bufio.NewReader(reader).ReadString('\n')
	w.must(err)
	return cmd
}

func (w *world) expectAfter(cmd *exec.Cmd, signal syscall.Signal, status int) {
	w.Helper()
	w.must(cmd.Process.Signal(signal))
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != status {
		w.Errorf("after %v: %v, want %d", signal, cmd.ProcessState, status)
	}
}

func TestSignalsAreForwarded(t *testing.T) {
	w := newWorld(t)
	for name, signal := range map[string]syscall.Signal{
		"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP,
		"QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
	} {
		w.expectAfter(w.startReady(`ulimit -c 0; exec runeward exec -- sh -c 'ulimit -c 0; trap "exit 9" `+name+`; (echo ready; exec sleep 60)'`), signal, 9)
	}
}

func TestSignalEndsACommandWhoseReaderIsStuck(t *testing.T) {
	w := newWorld(t)
	w.expectAfter(w.startReady(`exec runeward exec -- sh -c 'seq 30000; exec yes'`), syscall.SIGTERM, 143)
}

func TestDaemonDyingMidCommand(t *testing.T) {
	w := newWorld(t)
	w.handle(api.VerbExec, wire.Handle(func(conn *wire.Conn, _ any) (any, error) { return nil, conn.Close() }))
	w.expect(`runeward exec -- true`, 1, "", `runeward: the daemon at .* went away.*\nhint: .*\n`)
}

func TestEnterRemovesItsSandboxHoweverItEnds(t *testing.T) {
	w := newWorld(t)
	w.reply(api.VerbNew, api.NewResult{Task: someTask})
	w.reply(api.VerbRemove, api.Discard{})
	removed := func(want int) {
		t.Helper()
		if got := asked[api.RemoveRequest](w, api.VerbRemove); len(got) != want || got[want-1].Task.Name != someTask.ID {
			t.Fatalf("removals: %+v, want %d", got, want)
		}
	}
	w.expect(`mkdir .runeward pinned; echo a >.runeward/box.toml; echo b >pinned/box.json; runeward enter box -- sh -c 'exit 6'`, 6, "", "")
	removed(1)
	w.expect(`echo 'echo hi' | runeward box --keep -c pinned`, 0, `hi\n`, `runeward: kept task 0a1b2c3d.*\n`)
	removed(1)
	made := asked[api.NewRequest](w, api.VerbNew)
	if made[0].Folder != "" || !made[0].Charter.InProject || made[1].Charter.InProject || string(made[1].Charter.Content) != "b\n" {
		t.Errorf("Charters: %+v and %+v", made[0].Charter, made[1].Charter)
	}

	w.reply(api.VerbExec, &api.Error{Kind: api.KindPolicy, Cause: "denied by policy: no deletes", RequestID: "5f"})
	w.expect(`runeward box -- rm -rf x`, 3, "", `refused \(policy, retryable=false, request_id=5f\): denied by policy: no deletes\n`)
	removed(2)

	w.handle(api.VerbExec, wire.Handle(func(conn *wire.Conn, _ any) (any, error) {
		_ = conn.Send(api.EventNotice, "not started yet")
		_, err := conn.Receive()
		return nil, err
	}))
	w.expectAfter(w.startReady(`exec runeward box -- true 2>&1`), syscall.SIGTERM, 143)
	removed(3)
}

func TestAnOutsideShellAsksAfterChangesToGitAlone(t *testing.T) {
	w := newWorld(t)
	for _, repository := range []*api.Repository{
		{Hooks: []api.Effect{{Path: ".git/hooks/post-checkout"}}},
		{Config: []api.ConfigKey{{Key: "core.fsmonitor"}}},
		{Other: []api.Effect{{Path: ".git/commondir"}}},
		{Broken: []api.Mismatch{{Path: ".git"}}},
	} {
		w.reply(api.VerbStatus, api.Status{Task: someTask, Changes: api.Changes{Repository: repository}})
		w.expect(`runeward shell --outside`, 1, "", `runeward: task 0a1b2c3d holds pending changes.*\nhint: .*--yes\n`)
	}
}
