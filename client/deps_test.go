package client

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestClientDependencies(t *testing.T) {
	const module = "github.com/runeward/runeward"
	allowed := []string{
		module + "/client/",
		"golang.org/x/sys/",          // descriptor passing, terminals
		"golang.org/x/term/",         // raw mode
		"github.com/urfave/cli/v2/",  // verbs, flags and help
		"github.com/xrash/smetrics/", // suggestions
		"github.com/fxamacker/cbor/", // the wire format
		"github.com/x448/float16/",   // needed by cbor
	}
	// These bring cgo, or package initialisation that every exec would pay for.
	costly := []string{"net", "net/http", "os/user", "crypto/tls", "runtime/cgo"}

	list := exec.Command("go", "list", "-deps", "-tags", "urfave_cli_no_docs",
		"-f", "{{.ImportPath}} {{.Standard}}", module+"/client/cmd/runeward")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := list.Output()
	if err != nil || !strings.Contains(string(out), module+"/client/wire false") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		pkg, standard, _ := strings.Cut(strings.TrimSpace(line), " ")
		covers := func(prefix string) bool { return strings.HasPrefix(pkg+"/", prefix) }
		if slices.Contains(costly, pkg) || standard == "false" && !slices.ContainsFunc(allowed, covers) {
			t.Errorf("the client imports %s; drop it or list it with a reason", pkg)
		}
	}
}
