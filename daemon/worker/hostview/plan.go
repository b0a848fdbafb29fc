package hostview

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/lexical"
)

// planner keeps each plan until something that it was made from changes.
type planner struct {
	plans memo[Plan]
}

func (p *planner) plan(request Request) (plan Plan, err error) {
	if request.Holes.NoSandbox {
		request.Holes, request.Revealed, request.Tools = api.Holes{}, nil, nil
	}
	key := planKey(request)
	plan, ok := p.plans.get(key)
	if !ok {
		start, v := time.Now(), newView(request)
		if plan, err = v.plan(); err != nil {
			return Plan{}, err
		}
		// A passed variable may be a secret, which should not linger here.
		if len(request.Holes.PassEnv) == 0 {
			p.plans.put(key, plan, v.probe, start)
		}
	}
	plan.TaskCharters, err = readTaskCharters(request.Folder)
	return plan, err
}

func planKey(request Request) string {
	var key strings.Builder
	key.Grow(2048)
	for _, entry := range request.Env {
		if name, _, _ := strings.Cut(entry, "="); useOf(canonicalName(name)) != unused {
			key.WriteString(entry)
			key.WriteByte(0)
		}
	}
	holes := request.Holes
	fmt.Fprintf(&key, "%q", [][]string{{request.Folder}, request.Private, request.Projects, holes.AllowWrite, holes.Reveal, holes.Hide, holes.PassEnv})
	fmt.Fprintf(&key, "%q %q %t %t %x", request.Revealed, request.Tools, request.RevealForbidden, request.Bare, request.Salt)
	if request.Image != nil {
		fmt.Fprintf(&key, "%q", request.Image.Env)
	}
	return key.String()
}

// view is a plan in the making.
type view struct {
	*caller
	request  Request
	realHome string
	enclosed bool // the folder is a subdirectory of a repository that is shown

	// Real paths that are kept out of sight.
	private  []string
	projects []string
	secrets  []string
	personal []string
	broad    []string
	hides    []string // by --hide
	ownHides []string // the same, as spelt in the home

	mounts    []mount
	standing  []string
	links     []link
	doubts    []string // settings files to hide if they hold a credential
	notices   []string
	toolStamp string
}

func newView(request Request) *view {
	v := &view{caller: newCaller(request), request: request}
	home := v.locate(v.home)
	if v.realHome = home.path; request.showsNothing() {
		return v
	}
	if request.showsOwnTools() {
		v.adoptGoSettings()
		v.links = home.links
	}
	v.private = v.realPaths(request.Private)
	// A task on the home does not take the toolchains from all others.
	v.projects = slices.DeleteFunc(v.realPaths(request.Projects), func(dir string) bool { return lexical.Within(v.realHome, dir) })
	v.secrets = v.realPaths(slices.Concat(v.everyPath(userSecrets), v.movedPaths(movedSecrets), v.hostPaths(systemSecrets)))
	v.personal = v.realPaths(v.everyPath(personalDirs))
	if request.Bare {
		v.personal = append(v.personal, v.realHome) // which may lie in a system directory
	}
	// These hardly ever move, so a kept plan need not check them.
	v.broad = v.apart().realPaths(slices.Concat(v.everyPath(broadDirs), filepath.SplitList(v.env["GOPATH"]), systemDirList()))
	v.doubts = append(v.everyPath(doubtfulFiles), v.movedPaths(movedDoubts)...)
	return v
}

// everyPath returns the entries of a table where the caller's variables put
// them, and also where they usually lie, in the account's home too.
func (v *view) everyPath(table string) []string {
	paths := v.hostPaths(table)
	for entry := range strings.FieldsSeq(table) {
		paths = append(paths, usualPath(entry, v.home), usualPath(entry, cmp.Or(account().HomeDir, v.home)))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (v *view) plan() (plan Plan, err error) {
	if holdsAny(v.realHome, systemDirList()) || isKernelPath(v.realHome) {
		return plan, api.Errorf(api.KindRequest, "%q cannot be the sandbox's home", v.home).WithFix("set HOME to a directory of your own")
	}
	if err := v.applyHoles(); err != nil {
		return plan, err
	}
	v.showRevealed()
	if !v.request.Bare {
		v.showRepository()
	}
	ownHome := imageHome
	if v.request.showsOwnTools() {
		ownHome = v.realHome
		v.showTools()
	}
	v.showAddedTools()
	plan = Plan{User: cmp.Or(account().Username, v.env["USER"], "user"), Home: v.realHome, OwnHome: ownHome}
	if !v.request.showsNothing() {
		plan.GitConfig = v.systemGitConfig()
	}
	plan.Mounts, plan.Links = v.finishMounts(), v.finishLinks()
	plan.ToolStamp, plan.Standing = v.toolStamp, v.standing
	if plan.Hidden, err = v.hidden(); err != nil {
		return plan, err
	}
	plan.Consulted = v.consulted()
	plan.Env, err = v.environment(plan.Hidden)
	slices.Sort(v.notices)
	plan.Notices = slices.Compact(v.notices)
	return plan, err
}

func (v *view) notice(format string, args ...any) {
	v.notices = append(v.notices, fmt.Sprintf(format, args...))
}
