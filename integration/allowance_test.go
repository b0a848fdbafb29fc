package integration

import (
	"os"
	"syscall"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// withAllowance returns a user who has the given line of host.toml as an allowance, and one who has none.
func withAllowance(t *testing.T, line string, stateSize int64) (d *harness.Daemon, limited, free *harness.Session) {
	t.Helper()
	d, limited = memberProject(t, harness.Options{HostConfig: "[allowance.user.member]\n" + line + "\n", StateSize: stateSize})
	return d, limited, d.As(harness.Other).In("project")
}

func TestAllowanceOfTasks(t *testing.T) {
	d, limited, free := withAllowance(t, "tasks = 1", 0)
	first := limited.NewTask()
	limited.Run("new").WantCode(4).WantStderr("refused (budget", "allowance")
	limited.Run("exec", "--new", "--", "true").WantCode(4)
	free.NewTask()
	free.NewTask()

	limited.Must("rm", first)
	limited.NewTask()
	limited.Run("restore", first).WantCode(4)

	harness.Check(t, os.WriteFile(d.Config, []byte("[allowance.user.member]\ntasks = 2\n"), 0o644))
	harness.Check(t, syscall.Kill(d.PID(), syscall.SIGHUP))
	harness.Await(t, "the new allowance", func() bool { return limited.Run("restore", first).Code == 0 })
	limited.Run("new").WantCode(4)
}

func TestAllowanceOfProcesses(t *testing.T) {
	_, limited, free := withAllowance(t, "processes = 40", 0)
	const spawn = "for i in $(seq 60); do sleep 86400 & done; echo all started"
	bystander := startWorking(free)
	limited.Run("exec", "--", "sh", "-c", spawn).WantStderr("fork").WantNo("all started")
	free.Inside(spawn).WantStdout("all started")
	wantEqual(t, "the other's command has ended", bystander.Done(), false)
	limited.Inside("true")
}

func TestAllowanceOfMemory(t *testing.T) {
	_, limited, free := withAllowance(t, `memory = "48m"`, 0)
	allocate := []string{"exec", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=96M", "count=1"}
	bystander := startWorking(free)
	limited.Run(allocate...).WantCode(137).WantStderr("memory limit of 48 MiB")
	free.Must(allocate...)
	wantEqual(t, "the other's command has ended", bystander.Done(), false)
	limited.Inside("true")
}

func TestAllowanceOfDisk(t *testing.T) {
	_, limited, free := withAllowance(t, `disk = "8m"`, 128<<20)
	const write = "head -c 16M /dev/zero > big"
	bystander := startWorking(free)
	limited.Run("exec", "--", "sh", "-c", write+"; sleep 86400").WantCode(137).WantStderr("disk allowance of 8 MiB")
	limited.Run("exec", "--", "true").WantCode(4).WantStderr("disk allowance")
	wantChanges(t, limited, "+ big")
	free.Inside(write)
	wantEqual(t, "the other's command has ended", bystander.Done(), false)

	limited.Must("rollback")
	limited.Must("gc", "--discards", "--yes")
	limited.Inside("true")
}
