package network

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/mock"
)

const (
	uplink        = mock.Uplink
	hostAddress   = mock.NearIPv4
	publicAddress = mock.FarIPv4
	publicIPv6    = mock.FarIPv6
	silentAddress = "11.0.0.99" // nobody answers
	privateHost   = "10.9.0.2"
	linkLocalHost = "169.254.7.7"

	echoPort     = mock.EchoPort
	greetingPort = "25"
)

var zone = map[string][]string{
	"ok.test.":       {publicAddress},
	"no.test.":       {publicAddress},
	"dual.test.":     {publicIPv6, publicAddress},
	"six.test.":      {publicIPv6},
	"slow.test.":     {silentAddress, publicAddress},
	"private.test.":  {privateHost},
	"local.test.":    {linkLocalHost},
	"own.test.":      {hostAddress},
	"loop.test.":     {"127.0.0.1"},
	"embedded.test.": {"64:ff9b::" + privateHost},
}

type world struct {
	*mock.Internet
	manager *Manager
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{Internet: must(mock.Connect(t.TempDir()))}
	t.Cleanup(func() { succeed(t, w.Close()) })
	for name, addresses := range zone {
		w.Resolver.Add(name, addresses...)
	}
	succeed(t, w.Assign(privateHost+"/32", linkLocalHost+"/32"))
	w.Do(t, func() {
		serve(t, ":"+echoPort, mock.Echo)
		serve(t, ":"+greetingPort, func(conn net.Conn) { _, _ = io.WriteString(conn, "220 hello") })
		mock.Web(t, mock.Listen(t, "tcp4", ":80"), http.HandlerFunc(answer)).Start()
		mock.Web(t, mock.Listen(t, "tcp4", ":443"), http.HandlerFunc(answer)).StartTLS()
		mock.Web(t, mock.Listen(t, "tcp4", ":8443"), http.HandlerFunc(answer)).StartTLS()
		mock.EchoDatagrams(t, publicAddress+":"+echoPort)
	})
	serve(t, ":"+echoPort, mock.Echo) // a service of the host's
	w.manager = must(NewManager())
	t.Cleanup(func() { succeed(t, w.manager.Close()) })
	return w
}

func (w *world) heardOf(part string) bool { return len(w.Resolver.Heard(part)) > 0 }

func configure(t testing.TB, link, gateway string, addresses ...string) {
	succeed(t, mock.Configure(link, gateway, addresses...))
}

func serve(t testing.TB, address string, handle func(net.Conn)) {
	mock.Serve(mock.Listen(t, "tcp", address), handle)
}

func answer(w http.ResponseWriter, r *http.Request) {
	if mebibytes, err := strconv.Atoi(r.URL.Query().Get("mib")); err == nil {
		w.Header().Set("Content-Length", strconv.Itoa(mebibytes<<20))
		block := make([]byte, 1<<20)
		for range mebibytes {
			_, _ = w.Write(block)
		}
		return
	}
	size, _ := io.Copy(io.Discard, r.Body)
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	fmt.Fprintf(w, "served %d bytes from %s", size, peer)
}

func cover(t testing.TB, path, text string) {
	succeed(t, unix.Mount(writeFile(t, text), path, "", unix.MS_BIND, ""))
	t.Cleanup(func() { succeed(t, unix.Unmount(path, unix.MNT_DETACH)) })
}

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	succeed(t, os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644))
	return path
}
