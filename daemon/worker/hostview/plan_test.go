package hostview

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"golang.org/x/sys/unix"
)

func TestCachesAreShownWithoutCredentials(t *testing.T) {
	m := newMachine(t)
	const caches = `@/home/.npm/x @/home/go/pkg/mod/x @/home/go/bin/x @/home/.rustup/x @/home/.m2/repository/x @/home/.gem/x
		@/disk/cargo/registry/x @/disk/gocache/x @/home/.cache/pip/x @/disk/npm/x @/home/.nvm/v/bin/node @/home/miniforge3/x`
	m.fill("", caches)
	m.fill(canary, `@/home/.ssh/id @/home/go/src/other/x @/home/.m2/settings.xml @/home/.gem/credentials @/home/.cache/other/x
		@/disk/cargo/credentials.toml @/home/src/sibling/x @/home/.bashrc @/home/.gradle/gradle.properties`)
	m.write("@/disk/cargo/config.toml", "[registry]\ntoken = \""+canary+"\"", "@/home/.npmrc", "cache = @/disk/npm\r\n",
		"@/home/.nvm/v/etc/npmrc", "//r.test/:_authToken="+canary, "@/home/miniforge3/.condarc", "channels: [https://c.test/t/"+canary+"/x]")
	m.run("@/home", "/", "go env -w GOCACHE=@/disk/gocache")
	m.setenv("CARGO_HOME=@/disk/cargo", "PATH=@/home/.nvm/v/bin:@/home/go/bin:/usr/bin")

	plan := m.plan()
	m.wantShown(plan, Cache, caches)
	m.wantLeaks(plan, "")
	if !slices.Contains(plan.Hidden, "/etc/shadow") || plan.Home != m.at("@/home") || plan.User == "" {
		t.Errorf("got %+v", plan)
	}
	if len(plan.Mounts) != len(m.list(caches)) {
		t.Errorf("nested mounts are not merged: %v", plan.Mounts)
	}
	m.write("@/disk/cargo/config.toml", "[build]\njobs = 2\n")
	m.wantShown(m.plan(), Cache, "@/disk/cargo/config.toml")
}

func TestPathShowsToolsButNotTheirNeighbours(t *testing.T) {
	m := newMachine(t)
	const tools = "@/sdk/node/bin/node @/sdk/node/lib/x @/home/Documents/bin/x @/home/.cloud/bin/x @/home/src/other/bin/x @/home/bin/x @/apps/one/tool @/apps/two/lib/x"
	m.fill("", tools+" @/apps/two/bin/tool")
	m.fill(canary, `@/home/secret @/home/Documents/letter @/home/Documents/lib/x @/home/.cloud/login @/home/src/other/.git/config @/home/src/other/lib/x
		@/home/src/note @/apps/one/note @/home/.ssh/id @/home/.ssh/bin/x @/state/bin/x @/task/bin/x @/elsewhere/x @/home/lib/x`)
	m.write("@/home/bin/one", "-> @/apps/one/tool", "@/home/bin/two", "-> ../../apps/two/bin/tool", "@/home/bin/key", "-> ../.ssh/id",
		"@/home/bin/loop", "-> loop", "@/home/src/app/bin", "-> @/elsewhere")
	m.request.Projects = m.list("@/task")
	m.setenv("JAVA_HOME=@/home", "GOCACHE=@/home/.ssh", "PATH="+strings.Join(m.list(`@/sdk/node/bin @/home/Documents/bin @/home/.cloud/bin @/home/src/other/bin
		@/home/bin @/home @/home/Documents @/home/src @/home/.ssh/bin @/state/bin @/task/bin @/home/src/app/bin @/missing / . /proc /tmp`), ":"))

	plan := m.plan()
	m.wantShown(plan, ReadOnly, tools)
	m.wantLeaks(plan, "")
}

func TestLinksLeadToWhatIsShown(t *testing.T) {
	m := newMachine(t)
	m.fill("", "@/disk/cache/go-build/x @/disk/cargo/bin/x @/sdk/v1/bin/x @/sdk/v1/lib/x @/xdg/uv/x")
	m.write("@/home/.cache", "-> @/disk/cache", "@/home/.cargo", "-> ../disk/cargo", "@/sdk/current", "-> v1", "@/alias", "-> home")
	m.setenv("HOME=@/alias", "XDG_DATA_HOME=@/xdg", "PATH=@/sdk/current/bin:@/alias/.cargo/bin:/bin")
	want := map[string]string{}
	for at, target := range map[string]string{
		"@/alias": "@/home", "@/home/.cache/go-build": "@/disk/cache/go-build", "@/home/.cargo": "@/disk/cargo",
		"@/sdk/current": "@/sdk/v1", "@/home/.local/share/uv": "@/xdg/uv",
	} {
		want[m.at(at)] = m.at(target)
	}
	if plan := m.plan(); !maps.Equal(plan.Links, want) || plan.Home != m.at("@/home") {
		t.Errorf("home %s, links\n got %v\nwant %v", plan.Home, plan.Links, want)
	}
}

func TestTooManyToolsAreCutWithANotice(t *testing.T) {
	m := newMachine(t)
	m.fill("", "@/home/.npm/x")
	var dirs []string
	for i := range 2 * maxMounts {
		dirs = append(dirs, fmt.Sprint("@/tools/", i))
		m.write(dirs[i]+"/x", "")
	}
	m.setenv("PATH=" + strings.Join(dirs, ":"))
	plan := m.plan()
	m.wantShown(plan, Cache, "@/home/.npm/x")
	if len(plan.Mounts) != maxMounts || len(plan.Notices) != 1 {
		t.Errorf("%d mounts, notices %q", len(plan.Mounts), plan.Notices)
	}
}

func TestEnvironment(t *testing.T) {
	m := newMachine(t)
	m.run("@/home", "/", "go env -w GOPROXY=https://me:"+canary+"@go.test,direct GOFLAGS=-mod=mod GOPRIVATE=stored.test")
	m.setenv("API_TOKEN="+canary, "HTTPS_PROXY=http://"+canary, "SSH_AUTH_SOCK="+canary, "npm_config__authToken="+canary, "TMPDIR=/"+canary,
		"PIP_INDEX_URL=https://me:a/"+canary+"@pip.test/", "UV_INDEX=https://uv.test/simple?key="+canary, "SSL_CERT_FILE=/"+canary, "GOMODCACHE=/"+canary,
		"NPM_CONFIG_REGISTRY=https://"+canary+"@npm.test/@scope/", "LC_TIME=C", "GOPRIVATE=set.test", "PIP_CACHE_DIR=@/home/pip", "WANTED=a=b")
	m.request.Holes.PassEnv = []string{"WANTED", "UNSET"}

	plan := m.plan()
	for _, want := range m.list(`HOME=@/home TMPDIR=/tmp PATH=/usr/bin:/bin LC_TIME=C WANTED=a=b GOPROXY=https://go.test,direct GOFLAGS=-mod=mod
		GOPRIVATE=set.test npm_config_registry=https://npm.test/@scope/ UV_INDEX=https://uv.test/simple PIP_CACHE_DIR=@/home/pip`) {
		if !slices.Contains(plan.Env, want) {
			t.Errorf("%s is not in %q", want, plan.Env)
		}
	}
	if text := fmt.Sprint(plan); strings.Contains(text, canary) {
		t.Errorf("got %s", text)
	}
	if notices := fmt.Sprint(plan.Notices); !strings.Contains(notices, "UNSET") || !strings.Contains(notices, "PIP_INDEX_URL") {
		t.Errorf("notices: %s", notices)
	}
}

func TestKeptPlanFollowsTheHost(t *testing.T) {
	m := newMachine(t)
	m.write("@/home/.cargo/config.toml", "# nothing", "@/home/bin/x", "", "@/apps/tool", "")
	m.setenv("PATH=@/home/bin:@/later/bin:/usr/bin")
	p := &planner{}
	after := func(change ...string) Plan {
		m.eventually("the plan is kept", func() bool {
			_, err := p.plan(m.request)
			m.must(err)
			_, kept := p.plans.get(planKey(m.request))
			return kept
		})
		m.write(change...)
		plan, err := p.plan(m.request)
		m.must(err)
		return plan
	}
	m.wantLeaks(after("@/home/.cargo/credentials.toml", canary), "")
	m.wantLeaks(after("@/home/.cargo/config.toml", "token='"+canary+"'"), "")
	m.wantShown(after("@/home/.npm/x", ""), Cache, "@/home/.npm")
	m.wantShown(after("@/later/bin/x", ""), ReadOnly, "@/later/bin")
	m.wantShown(after("@/home/bin/tool", "-> @/apps/tool"), ReadOnly, "@/apps/tool")
}

func TestTaskCharterInAnyFormatWithItsSignature(t *testing.T) {
	const task = "@/home/src/app/.runeward/task"
	m := newMachine(t)
	m.write(task+".yml", "policy: []", task+".yml.sig", "signed")
	if got := m.plan().TaskCharters; len(got) != 1 || got[0].Path != m.at(task+".yml") || string(got[0].Signature) != "signed" {
		t.Errorf("got %+v", got)
	}
	m.write(task+".toml", "")
	if err := m.worker.Call(CallPlan, m.request, nil); err == nil || !strings.Contains(err.Error(), "task.yml") {
		t.Errorf("with two formats: got %v", err)
	}
}

func TestTaskCharterInAnotherCaseIsRefused(t *testing.T) {
	for _, name := range []string{"task.TOML", "Task.yaml"} {
		m := newMachine(t)
		m.write("@/home/src/app/.runeward/"+name, "")
		if err := m.worker.Call(CallPlan, m.request, nil); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTaskCharter(t *testing.T) {
	const taskCharterPath = ".runeward/task.toml"
	m := newMachine(t)
	m.write("@/home/src/app/.runeward/other", "")
	if got := m.plan().TaskCharters; got != nil {
		t.Errorf("with no file: %v", got)
	}
	path := m.at("@/home/src/app/" + taskCharterPath)
	for _, content := range []string{"", "[network]\n"} {
		m.write(path, content)
		if got := m.plan().TaskCharters; len(got) != 1 || string(got[0].Content) != content {
			t.Errorf("got %#v, want %q", got, content)
		}
	}
	m.write("@/home/src/"+taskCharterPath, "# above")
	if got := m.plan().TaskCharters; len(got) != 1 {
		t.Errorf("outside a repository: %q", got[1].Path)
	}
	m.write("@/home/src/.git/HEAD", "")
	if got := m.plan().TaskCharters; len(got) != 2 || string(got[1].Content) != "# above" {
		t.Errorf("in a repository: %v", got)
	}
	for name, spoil := range map[string]func(){
		"large":    func() { m.write(path, strings.Repeat("#", maxSettingsSize+1)) },
		"dangling": func() { m.write(path, "-> missing") },
		"fifo":     func() { m.must(unix.Mkfifo(path, 0o644)) },
	} {
		m.must(os.Remove(path))
		spoil()
		if err := m.worker.Call(CallPlan, m.request, nil); !api.IsKind(err, api.KindRequest) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOpen(t *testing.T) {
	m := newMachine(t)
	m.write("@/dir/file", "", "@/swapped", "-> state")
	var mounts []Mount
	for _, path := range m.list("@/gone @/dir @/swapped @/dir/file") {
		mounts = append(mounts, Mount{Path: path})
	}
	exchange, err := m.worker.Open(CallOpen, mounts)
	m.must(err)
	defer exchange.Close()
	var opened []int
	files, err := exchange.Await(&opened, nil)
	m.must(err)
	defer wire.CloseFiles(files)
	if !slices.Equal(opened, []int{1, 3}) || len(files) != 2 {
		t.Fatalf("opened %v with %d files", opened, len(files))
	}
	if info, err := files[0].Stat(); err != nil || !info.IsDir() {
		t.Errorf("first descriptor: %v, %v", info, err)
	}
	mounts[2].Required = true
	if err := m.worker.Call(CallOpen, mounts, nil); !api.IsKind(err, api.KindEnvironment) {
		t.Errorf("a hole that became a link: %v", err)
	}
}
