package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

func TestServeIsNeverOpen(t *testing.T) {
	t.Parallel()
	member := harness.Start(t, harness.Options{}).As(harness.Member)
	door := member.With("RUNEWARD_LOG_FORMAT=json").OpenDoor("serve")
	token := regexp.MustCompile(`token: (\S+)`).FindStringSubmatch(door.Output())[1]
	door.Do("GET", "/v1/whoami?ticket=not-for-the-log", nil).Want(401)
	door.As(token).With("X-Request-Id", "find-me").Do("GET", "/v1/citadels", nil).Want(200)
	door.Do("GET", "/", nil).Want(200)
	harness.Check(t, door.Job.Process.Signal(syscall.SIGINT))
	stopped := door.Job.Wait().WantCode(0).WantStdout("dashboard: " + door.Base).WantNo("not-for-the-log").
		WantStderr(`"request_id":"find-me","method":"GET","path":"/v1/citadels","status":200`)
	if strings.Contains(stopped.Stderr, token) {
		t.Errorf("the token is in the log: %v", stopped)
	}

	door = member.OpenDoor("serve", "--no-ui", "--token", "typed-token")
	door.As("typed-token").Do("GET", "/", nil).Want(404)
	if line := member.Read(fmt.Sprintf("/proc/%d/cmdline", door.Job.Process.Pid)); strings.Contains(line, "typed-token") || door.Link != "" {
		t.Errorf("command line %q, link %q", line, door.Link)
	}
	member.Run("serve", "--port", door.Base[strings.LastIndex(door.Base, ":")+1:]).WantCode(1).WantStderr("address already in use", "--port")
	member.With("RUNEWARD_RATE_LIMIT=fast").Run("serve").WantCode(1).WantStderr("RUNEWARD_RATE_LIMIT")
	member.Run("serve", "--socket", member.Path("none"), "--port", "0").WantCode(1).WantStderr("no daemon")
}

func TestDashboardKeepsItsLinkOffCommandLines(t *testing.T) {
	t.Parallel()
	member := harness.Start(t, harness.Options{}).As(harness.Member)
	member.Write("xdg-open", "#!/bin/sh\n{ echo \"$1\"; stat -c %a \"$1\"; cat \"$1\"; } >draft; mv draft opened\n")
	member.Outside("chmod +x xdg-open")
	door := member.With("PATH="+member.Home+":/usr/bin:/bin", "XDG_RUNTIME_DIR="+member.Home).OpenDoor("dashboard")
	door.As(harness.SharedToken).Do("GET", "/v1/tasks", nil).Want(401)
	harness.Await(t, "the browser to start", func() bool { return member.Exists("opened") })
	page, rest, _ := strings.Cut(member.Read("opened"), "\n")
	harness.Check(t, door.Job.Process.Signal(syscall.SIGTERM))
	door.Job.Wait().WantCode(0)
	if !strings.HasPrefix(rest, "600\n") || !strings.Contains(rest, door.Base+"/#") || member.Exists(page) {
		t.Errorf("the page %s was not private and passing: %s", page, rest)
	}
}

func TestServeBeyondLoopback(t *testing.T) {
	t.Parallel()
	member := harness.Start(t, harness.Options{}).As(harness.Member)
	everywhere := []string{"serve", "--bind", "0.0.0.0", "--port", "0"}
	member.Run(append(everywhere, "--allow-insecure-http")...).WantCode(1).WantStderr("32 characters")
	member.Run(append(everywhere, "--allow-insecure-http", "--token", "short")...).WantCode(1).WantStderr("32 characters")
	member.Run(append(everywhere, "--token", harness.SharedToken)...).WantCode(1).WantStderr("needs TLS")

	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	harness.Check(t, err)
	member.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	member.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	door := member.Serve("--bind", "0.0.0.0", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	door.Client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	door.With("Host", "runeward.test").Do("GET", "/v1/whoami", nil).Want(200, `"admin":true`)
	if !strings.HasPrefix(door.Base, "https://") {
		t.Errorf("it listens on %s", door.Base)
	}
}

func TestServeHardened(t *testing.T) {
	t.Parallel()
	member := harness.Start(t, harness.Options{}).As(harness.Member)
	member.Write("lax/broken.toml", "[host")
	member.Write("lax/loose.toml", "[host]\nimage = \"registry.test/app:1\"\nseccomp = \"unconfined\"\n")
	member.With("RUNEWARD_HARDENED=1", "RUNEWARD_LEDGER_SIGN=off").Run("serve", "-c", "lax", "--bind", "0.0.0.0", "--allow-insecure-http", "--token", harness.SharedToken).
		WantCode(1).WantNo("listening").WantStderr(
		"hardened: [tls] 0.0.0.0: ", "[auth] principals: ", "[auth] shared token: ", "[signed-charters] ", "[ledger-signing] ", "[rate-limit] ",
		"[charter] broken: ", "[isolation] loose: ", "[egress] loose: ", "[image-digest] loose: ", "[seccomp] loose: ")

	member.Write("sound/tight.toml", "[isolation]\nminimum = \"kernel\"\n[network]\ndefault = \"deny\"\n")
	member.Must("archive", "keygen", "--out", ".")
	member = member.WithPrincipals(`{"principals":[{"name":"ci","token":"ci-token"}]}`).With("RUNEWARD_CONFIG_DIR=sound",
		"RUNEWARD_REQUIRE_SIGNED_PROFILES=1", "RUNEWARD_PROFILE_VERIFY_KEY=bundle.pub", "RUNEWARD_PRINCIPAL_RATE_LIMIT=100")
	member.Run("serve", "--hardened").WantCode(1).WantStderr("[charter] tight: ", "violations: 1")
	member.Must("charter", "sign", "sound/tight.toml", "--key", "bundle.key")
	door := member.OpenDoor("serve", "--hardened")
	door.As("ci-token").Do("GET", "/v1/whoami", nil).Want(200, `"name":"ci"`)
	if door.Link != "" {
		t.Errorf("a link gets past the principals: %s", door.Link)
	}
}

func TestServeAsRootRunsADaemon(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	d.Stop()
	door := d.As(harness.Root).With("RUNEWARD_STATE_DIR="+d.StateDir, "RUNEWARD_HOST_CONFIG="+d.Config).Serve()
	door.Do("GET", "/v1/citadels", nil).Want(200)
	harness.Check(t, door.Job.Process.Signal(syscall.SIGTERM))
	door.Job.Wait().WantCode(0).WantStderr("msg=stopping")
	if _, err := os.Stat(d.Socket); err == nil {
		t.Error("the daemon has left its socket")
	}
}

func TestHTTPOnTheDaemonsSocket(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	member := d.As(harness.Member).In("project")
	id := member.NewTask()
	curl := "curl -sS --unix-socket " + d.Socket + " http://runeward/v1/"
	member.Outside(curl+"whoami http://runeward/v1/tasks").WantStdout(`"authenticated":true`, id)
	member.Outside(curl + "citadels/" + id + `/shell/exec -d '{"command":["echo","hello"]}'`).WantStdout(`"stdout":"hello\n"`)
	d.As(harness.Other).Outside(curl + "tasks/" + id).WantStdout("not_found")
	d.As(harness.Root).Outside(curl + "whoami").WantStdout(`"authenticated":true`)
	workers := d.Find("door-worker")
	for _, worker := range workers {
		if status := member.Read(fmt.Sprintf("/proc/%d/status", worker.PID)); !strings.Contains(status, "CapPrm:\t0000000000000000") {
			t.Errorf("a door worker has capabilities:\n%s", status)
		}
	}
	if len(workers) != 3 {
		t.Errorf("want a worker for each of three users: %v", workers)
	}
	stream := member.Spawn(member.Command("sh", "-c", curl+"conclave/stream -v"))
	defer stream.Wait()
	defer d.Stop() // an open stream does not keep it
	stream.AwaitOutput("text/event-stream")
	member.Inside("command -v curl; ! " + curl + "whoami").WantNo("authenticated")
}

// passListener starts a program with a TCP socket, as systemd does.
const passListener = `import os, socket, sys
s = socket.create_server(("127.0.0.1", 0))
print("passed http://127.0.0.1:%d" % s.getsockname()[1], flush=True)
os.dup2(s.fileno(), 3)
os.set_inheritable(3, True)
os.execve(sys.argv[1], sys.argv[1:], dict(os.environ, LISTEN_FDS="1", LISTEN_PID=str(os.getpid())))`

func TestSystemdsTCPSocket(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"RUNEWARD_API_TOKEN=":              "has none of RUNEWARD_API_TOKEN",
		"RUNEWARD_AUTHZ_FILE=/nonexistent": "settings are faulty",
		"RUNEWARD_API_TOKEN=the-token":     `{"sandboxes":[]}`,
	} {
		d := harness.Start(t, harness.Options{Env: []string{setting}, Wrapper: []string{"python3", "-c", passListener}})
		curl := "curl -sS " + regexp.MustCompile(`passed (\S+)`).FindStringSubmatch(d.Log())[1] + "/v1/citadels"
		d.As(harness.Outsider).Outside(curl + " -H 'Authorization: Bearer the-token'").WantStdout(want)
		d.As(harness.Outsider).Outside(curl).WantNo("sandboxes")
	}
}
