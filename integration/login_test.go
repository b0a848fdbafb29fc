package integration

import (
	"testing"
	"time"

	"github.com/runeward/runeward/daemon/door/auth/issuertest"
	"github.com/runeward/runeward/integration/harness"
)

func TestLoginAndBase(t *testing.T) {
	t.Parallel()
	d, issuer := harness.Start(t, harness.Options{}), issuertest.Start(t)
	oidc := []string{"RUNEWARD_OIDC_ISSUER=" + issuer.URL, "RUNEWARD_OIDC_AUDIENCE=" + issuertest.Audience}
	host := d.As(harness.Member).With(oidc...)
	host.Write(".runeward/kept.toml", "[workspace]\npersist = true\n")
	host.Must("trust")
	door := host.Serve()
	claims := issuertest.Claims{"preferred_username": "ci", "runeward_profiles": []string{"kept"}}
	door.Do("GET", "/v1/whoami", nil).Want(401) // principals override the shared token
	door.As(issuer.Token(issuertest.Claims{"aud": "another"})).Do("GET", "/v1/whoami", nil).Want(401)
	expired := issuer.Token(issuertest.Claims{"exp": time.Now().Add(-time.Minute).Unix()})
	door.As(expired).Do("GET", "/v1/whoami", nil).Want(401)
	door = door.As(issuer.Token(claims))
	id := door.Do("POST", "/v1/citadels", `{"profile":"kept"}`).Want(201).Field("id")

	// This user may not use the daemon, so all that works for it has gone over REST.
	user := d.As(harness.Outsider).With(oidc...).With("RUNEWARD_BASE=" + door.Base)
	user.Run("auth", "status").WantCode(1).WantStderr("not logged in")
	user.Run("citadel", "status", id).WantCode(3).WantStderr("refused (permission")
	issuer.Granted.Store(&claims)
	user.Must("auth", "login", "--client-id", "cli").WantStderr(issuertest.UserCode).WantStdout("logged in as ci")
	user.Outside("stat -c %a .config/runeward/credentials.json").WantStdout("600")

	if remote, local := user.Must("citadel", "perimeter", id), host.Must("citadel", "perimeter", id); remote.Stdout != local.Stdout {
		t.Errorf("%v\ndiffers from %v", remote, local)
	}
	user.Must("citadel", "sleep", id)
	user.Must("citadel", "status", id).WantStdout("sleeping")
	user.Must("citadel", "wake", id)
	user.Must("citadel", "fork", id, "--charter", "kept", "--json").WantStdout(`"forked_from"`, id)
	user.Run("citadel", "fork", id, "--charter", "another").WantCode(3).WantStderr("may not launch")
	user.Run("citadel", "status", id, "--token", issuer.Token(issuertest.Claims{"sub": "stranger"})).WantCode(1)
	user.Run("citadel", "status", id, "--base", "http://runeward.test").WantCode(1).WantStderr("not sent in clear")

	session := door.Do("POST", "/v1/citadels/"+id+"/agent-sessions", `{"command":["echo","from afar"]}`).Want(202).Field("id")
	user.Must("session", "attach", session).WantStdout("from afar")
	user.Run("session", "turn", session, "go on", "--agent", "cursor").WantCode(1).WantStderr("[turn #", "failed") // it is not installed
	door.Do("GET", "/v1/agent-sessions/"+session, nil).Want(200, `"go on"`)
	user.Must("session", "cancel", session, "--json").WantStdout(`"canceled"`, session)

	user.Write("expired", expired)
	user.Outside("! runeward auth login --token-stdin <expired; runeward auth status").WantStderr("expired at").WantStdout("as ci")
	user.Outside("echo pasted-token | runeward auth login --token-stdin").WantNo("pasted-token", "as ci")
	user.Must("auth", "logout").WantStdout("logged out")
	user.Run("auth", "status").WantCode(1)
}

func TestStdioTakesItsPrincipalFromAToken(t *testing.T) {
	t.Parallel()
	member := harness.Start(t, harness.Options{}).As(harness.Member).WithPrincipals(`{"principals":[{"name":"ci","token":"ci-token"}]}`)
	member.With("RUNEWARD_MCP_DEFAULT_TOKEN=wrong").Run("mcp").WantCode(3).WantStderr("RUNEWARD_MCP_DEFAULT_TOKEN")
	member.With("RUNEWARD_MCP_DEFAULT_TOKEN=ci-token").Must("mcp")
	member.Outside("echo wrong | runeward auth login --token-stdin")
	member.Run("mcp").WantCode(3)
}
