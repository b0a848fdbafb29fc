package serve

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/auth"
	"github.com/runeward/runeward/daemon/door/control"
	"github.com/runeward/runeward/daemon/door/mcp"
)

// stdio is `mcp`. It acts as its Unix user, unless it is given a token. A saved login counts only where principals are on.
func stdio(ctx context.Context, options api.DoorOptions) error {
	if options.Hardened {
		options.Bind = "127.0.0.1" // it has no listener
		if _, err := newTCPDoor(options); err != nil {
			return err
		}
	}
	plane, err := newPlane(options)
	if err != nil {
		return err
	}
	principals, err := auth.Principals()
	if err != nil {
		return err
	}
	plane.RBAC = len(principals) > 0
	principal, token := control.Unix(), os.Getenv(stdioTokenEnv)
	principal.Name = cmp.Or(os.Getenv(stdioNameEnv), "mcp-stdio")
	if plane.RBAC && token == "" {
		if token, err = client.SavedToken(time.Now()); err != nil {
			return err
		}
	}
	switch {
	case token == "" && !options.Hardened:
	case plane.RBAC:
		if principal, err = principals.Authenticate(ctx, token); err != nil {
			return api.Errorf(api.KindPermission, "principals are on, and this process has no token of theirs: %v", err).
				WithFix("set %s, or run `runeward auth login`", stdioTokenEnv)
		}
	default: // whoever holds the shared token is one tenant, by any door
		name := principal.Name
		if principal, err = auth.Shared(cmp.Or(options.Token, token)).Authenticate(ctx, token); err != nil {
			return api.Errorf(api.KindPermission, "%s is not the shared token", stdioTokenEnv).WithFix("correct it, or unset it to act as yourself")
		}
		principal.Name = name
	}
	return mcp.ServeStdio(ctx, plane.For(principal, api.ChannelMCP, ""))
}
