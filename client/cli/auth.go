package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

const maxToken = 32 << 10

func authVerb() *cli.Command {
	setting := func(name, variable, usage string) cli.Flag {
		return &cli.StringFlag{Name: name, EnvVars: []string{variable}, Usage: usage}
	}
	return verb{
		name: "auth", summary: "save, show or remove the token that --base sends",
		arguments: "login | status | logout",
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
		subverbs: []*cli.Command{
			verb{
				parent: "auth", name: "login", summary: "get a token from an OIDC issuer, or from stdin, and save it",
				flags: []cli.Flag{
					setting("issuer", "RUNEWARD_OIDC_ISSUER", "log in at the issuer with this `URL`, by the device flow"),
					setting("client-id", "RUNEWARD_OIDC_CLIENT_ID", "the `ID` under which the issuer knows this client"),
					setting("audience", "RUNEWARD_OIDC_AUDIENCE", "ask for a token for `AUDIENCE`"),
					&cli.StringFlag{Name: "scope", Value: "openid profile email", Usage: "ask for these `SCOPES`"},
					boolFlag("token-stdin", "read the token from stdin instead"),
				},
				run: logIn,
			}.command(),
			verb{parent: "auth", name: "status", summary: "describe the saved login, but for its token", flags: withJSON(), run: showLogin}.command(),
			verb{parent: "auth", name: "logout", summary: "remove the saved login", run: logOut}.command(),
		},
	}.command()
}

func logIn(v *invocation) (err error) {
	var credential api.Credential
	if v.flags.Bool("token-stdin") {
		credential, err = readToken()
	} else if err = v.needFlags("issuer", "client-id"); err == nil {
		credential, err = client.Login(v.ctx, api.LoginRequest{
			Issuer: v.flags.String("issuer"), ClientID: v.flags.String("client-id"), Audience: v.flags.String("audience"), Scope: v.flags.String("scope"),
		}, v.notice)
	}
	if err != nil {
		return err
	}
	if credential.Expired(time.Now()) {
		return api.Errorf(api.KindRequest, "that token expired at %s", credential.ExpiresAt.Format(time.RFC3339)).WithFix("get a new one")
	}
	if err := client.SaveCredential(credential); err != nil {
		return err
	}
	return showLogin(v)
}

func readToken() (api.Credential, error) {
	content, err := io.ReadAll(io.LimitReader(os.Stdin, maxToken+1))
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if len(content) > maxToken {
		err = errors.New("it is too long")
	}
	if err = cmp.Or(err, api.CheckToken(token)); err != nil {
		return api.Credential{}, api.Errorf(api.KindRequest, "no token on stdin: %v", err).WithFix("pipe in the token alone")
	}
	return api.Credential{Token: token, ExpiresAt: api.ClaimsOf(token).Expiry()}, nil
}

type loginStatus struct {
	Path      string    `json:"path"`
	Subject   string    `json:"subject,omitempty"`
	Issuer    string    `json:"issuer,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func showLogin(v *invocation) error {
	saved, err := client.SavedCredential()
	switch {
	case err != nil:
		return err
	case saved.Token == "":
		return api.Errorf(api.KindEnvironment, "not logged in").WithFix("runeward auth login")
	case saved.Expired(time.Now()):
		return api.Errorf(api.KindEnvironment, "the login expired at %s", saved.ExpiresAt.Format(time.RFC3339)).WithFix("runeward auth login")
	}
	path, err := client.CredentialsPath()
	return show(v, loginStatus{path, api.ClaimsOf(saved.Token).Name(), saved.Issuer, saved.ExpiresAt}, err, func(status loginStatus) {
		line := "logged in"
		if status.Subject != "" {
			line += " as " + status.Subject
		}
		if status.Issuer != "" {
			line += " at " + status.Issuer
		}
		if !status.ExpiresAt.IsZero() {
			line += " until " + status.ExpiresAt.Format(time.RFC3339)
		}
		v.stdout.Line("%s; the token is in %s", line, path)
	})
}

func logOut(v *invocation) error {
	path, err := client.CredentialsPath()
	if err != nil {
		return err
	}
	switch err := syscall.Unlink(path); {
	case errors.Is(err, fs.ErrNotExist):
		v.stdout.Line("not logged in")
	case err != nil:
		return api.Errorf(api.KindEnvironment, "cannot remove %s: %v", path, err).WithFix("remove it yourself")
	default:
		v.stdout.Line("logged out")
	}
	return nil
}
