package citadel

import (
	"os"
	"path/filepath"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// checkNamedFolder holds a folder that a token's request names, or writes to, to its roots. With none it has no folders.
func (s *Service) checkNamedFolder(caller Caller, a *account, folder string) error {
	if folder == "" || caller.Acting.Tenant == "" {
		return nil
	}
	if len(caller.Acting.Roots) == 0 {
		return api.Errorf(api.KindPermission, "a token may name no folder of the host's").
			WithFix("start the server with %s set to the directories that hold such folders", api.RootsEnv)
	}
	return s.ask(caller, a, hostview.CallCheckRoots, hostview.Rooted{Folder: folder, Roots: caller.Acting.Roots}, nil)
}

// checkCopyFrom holds any copy_from to each set of roots there is: the door's, the daemon's and the caller's.
func (s *Service) checkCopyFrom(caller Caller, a *account, folder string, env []string) error {
	for _, roots := range [][]string{
		caller.Acting.Roots,
		filepath.SplitList(os.Getenv(api.RootsEnv)),
		filepath.SplitList(hostview.Request{Env: env}.Variables()[api.RootsEnv]),
	} {
		if folder == "" || len(roots) == 0 {
			continue
		}
		if err := s.ask(caller, a, hostview.CallCheckRoots, hostview.Rooted{Folder: folder, Roots: roots}, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkTenantCommand keeps a tenant's sandbox free of all that leads to its patron's files and logins, whoever asks.
func checkTenantCommand(caller Caller, request api.ExecRequest) error {
	holes := request.Holes
	holes.NoNetwork = false
	switch {
	case !caller.IsTenant():
		return nil
	case len(describeHoles(holes)) > 0 || len(holes.Hide) > 0:
		return api.Errorf(api.KindPermission, "a tenant's sandbox has no holes").WithFix("grant what the command needs in its Charter")
	case request.Agent != "" || request.Budget != "":
		return api.Errorf(api.KindPermission, "a tenant has no agents of the host's, and sets no budget").
			WithFix("run the agent as a command, with its key and limits in the Charter")
	}
	return nil
}
