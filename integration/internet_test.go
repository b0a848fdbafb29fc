package integration

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/miekg/dns"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func init() {
	// converse NETWORK ADDRESS TEXT
	programs["converse"] = func(args []string) error { return mock.Converse(args[0], args[1], args[2]) }
	// ask-dns TRANSPORT SERVER TYPE NAME
	programs["ask-dns"] = func(args []string) error {
		answer, err := mock.Ask(args[0], args[1], dns.Question{Name: args[3], Qtype: dns.StringToType[args[2]]})
		fmt.Println(answer)
		return err
	}
}

// sharedInternet ends with the namespace.
var sharedInternet = sync.OnceValues(func() (*mock.Internet, error) { return mock.Connect(filepath.Dir(harness.BinDir())) })

// internet returns the one that all tests share. Call it before starting a
// daemon, which could otherwise keep the earlier resolv.conf.
func internet(t *testing.T) *mock.Internet {
	t.Helper()
	shared, err := sharedInternet()
	harness.Check(t, err)
	return shared
}

// online is [asUserAndRoot] with an Internet.
func online(t *testing.T, test func(t *testing.T, world *mock.Internet, s *harness.Session)) {
	world := internet(t)
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) { test(t, world, s) })
}

func allowHost(s *harness.Session, host *mock.Host, ports ...string) {
	for _, port := range ports {
		s.Must("rules", "allow", host.Name+":"+port, "--yes")
	}
}

// curl ignores who signed a certificate, and fails on an HTTP error after printing its body.
func curl(args ...string) []string {
	return append([]string{"curl", "-sSk", "--fail-with-body"}, args...)
}

func wantNoContact(t *testing.T, host *mock.Host) {
	t.Helper()
	if count := host.Contacts(); count > 0 {
		t.Errorf("%s was reached %d times", host.Name, count)
	}
}
