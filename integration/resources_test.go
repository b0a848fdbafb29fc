package integration

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// Root's sandboxes run under other ids than their owner's, and must be counted all the same.
func TestDefaultAllowanceBindsRootToo(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{
		HostConfig: "[allowance]\nmemory = '64m'\nprocesses = 48\n[allowance.user.other]\nmemory = '1g'\nprocesses = 200\n",
	})
	root, control := d.As(harness.Root).In("project"), d.As(harness.Other).In("project")
	root.Inside("echo work >file")

	allocate := []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1"}
	execute(root, allocate).WantCode(137).WantStderr("memory limit of 64 MiB")
	execute(control, allocate).WantCode(0)

	spawn := shellScript("for n in $(seq 60); do sleep 600 & echo started; done")
	if result := execute(root, spawn).WantStdout("started").WantStderr("fork"); strings.Count(result.Stdout, "started") >= 48 {
		t.Errorf("too many started: %v", result)
	}
	execute(control, spawn).WantCode(0)
	root.Inside("cat file | cat").WantStdout("work").WantNo("memory limit")
}
