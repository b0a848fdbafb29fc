package serve

import (
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/rest"
	"github.com/runeward/runeward/daemon/door/web"
)

// dashboard is a door on loopback that admits only whoever opens its link.
func dashboard(ctx context.Context, options api.DoorOptions) error {
	plane, err := newPlane(options)
	if err != nil {
		return err
	}
	if err := plane.Daemon.Reachable(); err != nil {
		return err
	}
	listener, origin, err := (&tcpDoor{DoorOptions: options}).listen(ctx)
	if err != nil {
		return err
	}
	links := new(web.Links)
	fmt.Printf("dashboard: %s\nlistening on %s\n", links.New(origin), origin)
	if !options.NoOpen {
		page, err := openBrowser(links.New(origin))
		defer os.Remove(page)
		if err != nil {
			fmt.Fprintf(os.Stderr, "runeward: no browser was started (%v); open the link yourself\n", err)
		}
	}
	return serveHTTP(ctx, listener, rest.New(rest.Options{Plane: plane, Authenticator: links, Channel: api.ChannelDashboard, Web: web.Handler(links)}))
}

// openBrowser goes by way of a private page, whose path it returns: on a command line, another user could read the link and open it first.
func openBrowser(link string) (string, error) {
	page, err := os.CreateTemp(os.Getenv("XDG_RUNTIME_DIR"), "runeward-*.html")
	if err != nil {
		return "", err
	}
	defer page.Close()
	if _, err := fmt.Fprintf(page, `<!doctype html><meta http-equiv="refresh" content="0;url=%s"><a href="%[1]s">Runeward</a>`, html.EscapeString(link)); err != nil {
		return page.Name(), err
	}
	opener := exec.Command("xdg-open", page.Name())
	opener.Env, opener.SysProcAttr = withoutCredentials(os.Environ()), &syscall.SysProcAttr{Setsid: true}
	if err := opener.Start(); err != nil {
		return page.Name(), err
	}
	go func() { _ = opener.Wait() }()
	return page.Name(), nil
}
