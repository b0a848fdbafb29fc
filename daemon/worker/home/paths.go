package home

import (
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// In these tables a path is relative to the home, and stands for all beneath it.

// transientPaths are histories, the state of agents, and caches.
const transientPaths = `.lesshst .viminfo .wget-hsts .sudo_as_admin_successful .local/share/fish .config/fish/fish_variables
	.claude .codex .gemini .cursor .copilot
	.cache .local/state .dbus .pki .npm .node-gyp .config/configstore .local/share/pnpm/store .yarn/berry .bun/install/cache
	go/pkg .config/go/telemetry .cargo/registry .cargo/git .cargo/.global-cache .cargo/.package-cache .cargo/.package-cache-mutate
	.rustup/downloads .rustup/tmp .m2/repository .m2/wrapper .gradle/caches .gradle/daemon .gradle/native .gradle/wrapper
	.gradle/notifications .gradle/.tmp .nuget/packages .local/share/NuGet .conda/pkgs .conda/environments.txt .mamba/pkgs .ccache`

// transientNames are more of them, at the top of the home.
const transientNames = ".*_history .histfile .zcompdump* .claude.json*"

// startupPaths are run or obeyed without the user's asking.
const startupPaths = `.zshrc .zshenv .zprofile .zlogin .zlogout .bashrc .bash_aliases .bash_profile .bash_login .bash_logout .profile
	.kshrc .cshrc .tcshrc .xprofile .xinitrc .xsession .gitconfig .vimrc
	.config/git/config .config/fish .config/nvim .config/autostart .config/systemd/user .config/environment.d`

func isStartup(at string) bool {
	return slices.ContainsFunc(strings.Fields(startupPaths), func(entry string) bool { return tree.Within(at, entry) })
}

func hasTransientName(at string) bool {
	for pattern := range strings.FieldsSeq(transientNames) {
		if matched, _ := path.Match(pattern, at); matched {
			return true
		}
	}
	return path.Base(at) == "__pycache__"
}

// selection is the paths that a request names. Naming none means all.
type selection []string

func (s selection) covers(at string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(dir string) bool { return tree.Within(at, dir) })
}

func (s selection) reaches(dir string) bool {
	return s.covers(dir) || slices.ContainsFunc(s, func(at string) bool { return tree.Within(at, dir) })
}

// selectPaths reads paths as the user spelt them.
func (l *layer) selectPaths(request Request) (selected selection, err error) {
	homes := []string{"~", l.Home}
	if request.View != nil {
		homes = append(homes, request.View.SpeltHome())
	}
	for _, given := range request.Paths {
		at := given
		for _, home := range homes {
			if tree.Within(given, home) {
				at = "." + given[len(home):]
			}
		}
		if at == "" || path.IsAbs(at) || slices.Contains(strings.Split(at, "/"), "..") {
			return nil, api.Errorf(api.KindRequest, "%q is not a path inside your home", given).
				WithFix("spell it as `runeward home` does, without `..`")
		}
		selected = append(selected, path.Clean(at))
	}
	return selected, nil
}
