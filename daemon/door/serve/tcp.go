package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/auth"
	"github.com/runeward/runeward/daemon/door/mcp"
	"github.com/runeward/runeward/daemon/door/rest"
	"github.com/runeward/runeward/daemon/door/web"
)

const minRemoteToken = 32

// tcpDoor is the settings of a TCP listener, once they have passed its rules.
type tcpDoor struct {
	api.DoorOptions
	gate        rest.Options
	credentials auth.Any // empty if none was given
	tls         *tls.Config
}

func newTCPDoor(options api.DoorOptions) (*tcpDoor, error) {
	options.Bind = strings.Trim(options.Bind, "[]")
	d := &tcpDoor{DoorOptions: options, gate: rest.Options{MCP: mcp.Handler()}}
	var errs [4]error
	d.gate.Plane, errs[0] = newPlane(options)
	d.gate.RateLimit, errs[1] = rateLimit(rateEnv, defaultRate)
	d.gate.PrincipalRateLimit, errs[2] = rateLimit(principalRateEnv, 0)
	d.credentials, errs[3] = auth.Principals()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	d.gate.Plane.RBAC = len(d.credentials) > 0
	// Behind a proxy, or under a certificate, the door has names that it does not know.
	d.gate.AnyHost = !auth.IsLoopback(d.Bind) || d.AllowInsecureHTTP || d.TLSCert != ""
	if d.Hardened {
		if err := d.checkHardened(os.Stderr); err != nil {
			return nil, err
		}
	}
	if _, err := d.gate.Plane.Daemon.Signer(); err != nil {
		return nil, err
	}
	if d.Token != "" && !d.gate.Plane.RBAC {
		if err := api.CheckToken(d.Token); err != nil {
			return nil, api.Errorf(api.KindRequest, "%v", err).WithFix("`openssl rand -hex 32` makes a good one")
		}
		d.credentials = auth.Any{auth.Shared(d.Token)}
	}
	return d, cmp.Or(d.checkExposure(), d.loadCertificate())
}

func (d *tcpDoor) checkExposure() error {
	switch {
	case auth.IsLoopback(d.Bind):
	case !d.gate.Plane.RBAC && len(d.Token) < minRemoteToken:
		return api.Errorf(api.KindRequest, "%s is not loopback, so it needs a token of at least %d characters, or principals", d.Bind, minRemoteToken).
			WithFix("set %s to the output of `openssl rand -hex 32`, or set %s or %s", api.TokenEnv, auth.FileEnv, auth.IssuerEnv)
	case d.TLSCert == "" && !d.AllowInsecureHTTP:
		return api.Errorf(api.KindRequest, "%s is not loopback, so it needs TLS", d.Bind).
			WithFix("pass --tls-cert and --tls-key, or --allow-insecure-http behind a proxy that provides TLS")
	}
	return nil
}

func (d *tcpDoor) loadCertificate() error {
	if d.TLSCert == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(d.TLSCert, d.TLSKey)
	if err != nil {
		return api.Errorf(api.KindRequest, "cannot use the certificate: %v", err).WithFix("--tls-cert and --tls-key name a chain and its key, in PEM")
	}
	d.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	return nil
}

// listen also returns the origin at which a client on this machine finds the door.
func (d *tcpDoor) listen(ctx context.Context) (net.Listener, string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(d.Bind, strconv.Itoa(d.Port)))
	if err != nil {
		return nil, "", api.Errorf(api.KindEnvironment, "cannot %v", err).WithFix("choose another --port, or an address of this machine")
	}
	address, scheme, host := listener.Addr().(*net.TCPAddr), "http://", d.Bind
	if auth.IsLoopback(host) && !address.IP.IsLoopback() {
		return nil, "", errors.Join(api.Errorf(api.KindEnvironment, "%s stands for %s here", host, address.IP).WithFix("pass --bind 127.0.0.1"), listener.Close())
	}
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	if d.tls != nil {
		listener, scheme = tls.NewListener(listener, d.tls), "https://"
	}
	return listener, scheme + net.JoinHostPort(host, strconv.Itoa(address.Port)), nil
}

// listenTCP is `serve`, and `mcp --http`.
func listenTCP(ctx context.Context, options api.DoorOptions, onlyMCP bool) error {
	d, err := newTCPDoor(options)
	if err != nil {
		return err
	}
	listener, origin, err := d.listen(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	return withDaemon(ctx, options.Socket, func(ctx context.Context) error {
		var greeting string
		if len(d.credentials) == 0 {
			token := rand.Text() + rand.Text()
			d.credentials, greeting = auth.Any{auth.Shared(token)}, "token: "+token+"\n"
		} else if d.gate.Plane.RBAC && d.Token != "" {
			fmt.Fprintln(os.Stderr, "runeward: principals are on, so the shared token admits nobody")
		}
		switch {
		case onlyMCP || d.NoUI:
		case d.Hardened: // admits principals alone
			d.gate.Web = web.Handler(nil)
		default:
			links := new(web.Links)
			d.gate.Web, d.credentials = web.Handler(links), append(auth.Any{links}, d.credentials...)
			greeting += "dashboard: " + links.New(origin) + "\n"
		}
		d.gate.Authenticator, d.gate.OnlyMCP = d.credentials, onlyMCP
		fmt.Printf("%slistening on %s\n", greeting, origin)
		return serveHTTP(ctx, listener, rest.New(d.gate))
	})
}
