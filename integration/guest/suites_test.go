//go:build guest

package guest

import (
	"flag"
	"strings"
	"testing"
	"time"
)

var suiteArgs = flag.String("suite-args", "", "more flags for the tests that run inside the guest")

// TestSuites runs the packages' own kernel tests on the guest's kernels.
func TestSuites(t *testing.T) {
	if testing.Short() {
		t.Skip("the short form's payload has no suites")
	}
	onEachKernel(t, func(t *testing.T, m *machine) {
		packages := strings.Fields(m.as(t, "root").run(`find /payload/suites -name suite.test -printf '%P\n' | xargs dirname | sort`))
		for _, name := range packages {
			t.Run(strings.ReplaceAll(name, "/", "."), func(t *testing.T) {
				root := m.as(t, "root").in("/payload/suites/" + name)
				root.patience = time.Hour
				// The guest has no compilers.
				root.run("RUNEWARD_TEST_BIN=/payload/bin ./suite.test -test.timeout 55m -test.skip ^TestToolchain "+*suiteArgs, "PASS")
			})
		}
	})
}
