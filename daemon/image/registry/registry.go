// Package registry reaches OCI registries as a caller would: with its logins,
// proxy and authorities. It reads the caller's files and runs its programs, so
// it belongs in a process that has the caller's rights alone.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/net/http/httpproxy"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/image"
)

const (
	dialTimeout = 30 * time.Second
	// lookupTimeout is short, as behind a proxy the host's resolver often answers nothing.
	lookupTimeout = 3 * time.Second
	// silence is how long a registry may send nothing.
	silence = 2 * time.Minute
)

// Access is [image.Access], which the daemon can fill in without linking this package.
type Access = image.Access

// Options configure go-containerregistry's calls. Pass their errors to [Explain].
func Options(ctx context.Context, access Access) ([]remote.Option, error) {
	env := environment(access.Env)
	roots, err := authorities(env, access.CAs)
	if err != nil {
		return nil, err
	}
	direct := &http.Transport{
		Proxy: proxyChoice(access), DialContext: dialer(access), ForceAttemptHTTP2: true,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: dialTimeout,
	}
	return []remote.Option{
		remote.WithContext(ctx), remote.WithTransport(direct), remote.WithAuthFromKeychain(logins{ctx, env}),
		remote.WithUserAgent("runeward/" + api.Version),
	}, nil
}

type environment []string

// get returns the first of the variables that is set.
func (e environment) get(names ...string) string {
	for _, name := range names {
		for _, entry := range slices.Backward(e) {
			if value, ok := strings.CutPrefix(entry, name+"="); ok && value != "" {
				return value
			}
		}
	}
	return ""
}

func authorities(env environment, more []byte) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(more)
	if path := env.get("SSL_CERT_FILE"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, api.Errorf(api.KindEnvironment, "SSL_CERT_FILE: %v", err).WithFix("set it to the full path of a PEM file, or unset it")
		}
		roots.AppendCertsFromPEM(text)
	}
	for _, dir := range filepath.SplitList(env.get("SSL_CERT_DIR")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			roots.AppendCertsFromPEM(text)
		}
	}
	return roots, nil
}

// proxyChoice sees every request, redirected ones too, and so also refuses those that must not be made.
func proxyChoice(access Access) func(*http.Request) (*url.URL, error) {
	env := environment(access.Env)
	choose := (&httpproxy.Config{
		HTTPSProxy: cmp.Or(env.get("HTTPS_PROXY", "https_proxy"), access.Proxy),
		HTTPProxy:  cmp.Or(env.get("HTTP_PROXY", "http_proxy"), access.Proxy),
		NoProxy:    strings.Join(append([]string{env.get("NO_PROXY", "no_proxy")}, access.Direct...), ","),
	}).ProxyFunc()
	return func(request *http.Request) (*url.URL, error) {
		host := request.URL.Hostname()
		if request.URL.Scheme != "https" && !access.PlainHTTP && !isLoopback(host) {
			return nil, errPlainHTTP
		}
		proxy, err := choose(request.URL)
		if proxy == nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(request.Context(), lookupTimeout)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a name unknown here is the proxy's affair
		for _, address := range addresses {
			if err := admit(access, address); err != nil {
				return nil, err
			}
		}
		return proxy, nil
	}
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

func admit(access Access, address netip.Addr) error {
	if access.AllowLinkLocal || hostname.ReachOf(address, nil) != hostname.Forbidden {
		return nil
	}
	return api.Errorf(api.KindPolicy, "%s is a link-local or special address", address.Unmap()).
		WithFix("an administrator can set network.allow_link_local in /etc/runeward/host.toml")
}

// dialer judges the very address that it connects to, so a name cannot change its meaning in between.
func dialer(access Access) func(context.Context, string, string) (net.Conn, error) {
	judging := &net.Dialer{Timeout: dialTimeout, Control: func(_, target string, _ syscall.RawConn) error {
		address, _ := netip.ParseAddrPort(target)
		return admit(access, address.Addr())
	}}
	return func(ctx context.Context, network, target string) (net.Conn, error) {
		conn, err := judging.DialContext(ctx, network, target)
		if err != nil {
			return nil, err
		}
		return impatient{conn}, nil
	}
}

// impatient fails once nothing has moved either way for too long.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Write(p)
}
