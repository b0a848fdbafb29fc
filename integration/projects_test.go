package integration

// Real tools build real projects with no flags. Each project has two
// dependencies: "warm", which the user has already fetched, and "cold".

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

// downloads counts the requests for the two dependencies' archives.
type downloads struct {
	registry   *mock.Host
	warm, cold string
}

// buildTwice runs a script in the task, and again after the task has slept. Only
// the cold dependency may be fetched, once, and the real home must not change.
func buildTwice(t *testing.T, s *harness.Session, d downloads, script string) (first, second harness.Result) {
	t.Helper()
	checkHome := freezeHome(t, s)
	warm, cold := d.registry.Requests(d.warm), d.registry.Requests(d.cold)
	first = s.Inside(script).WantNo("refused")
	s.Must("stop")
	second = s.Inside(script).WantNo("refused")
	if warm, cold = d.registry.Requests(d.warm)-warm, d.registry.Requests(d.cold)-cold; warm != 0 || cold != 1 {
		t.Errorf("the warm dependency was fetched %d times and the cold one %d, want 0 and 1", warm, cold)
	}
	checkHome()
	return first, second
}

// goBuildCache has the standard library built and vetted, which is too slow to do for each user.
var goBuildCache = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(harness.BinDir()), "go-build")
	build := exec.Command("sh", "-ec", `mkdir -p "$GOCACHE/seed"; cd "$GOCACHE/seed"
		go mod init seed; echo 'package seed; import "testing"; func Test(*testing.T) {}' >seed_test.go; go test; go vet`)
	build.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GOCACHE=" + dir, "CGO_ENABLED=0"}
	return dir, build.Run()
})

func TestToolchainGoModuleIsBuiltAndTested(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		proxy := world.PrivateHost(t, "modules")
		publish := func(name string) string {
			return proxy.PublishGoModule(t, "deps.test/"+name, mock.Files{"name.go": "package " + name + "\n\nfunc Name() string { return `" + name + "` }\n"})
		}
		archives := downloads{proxy, publish("warm"), publish("cold")}
		s.Write("go.mod", "module app\n\ngo 1.21\n")
		s.Write("main.go", `package main
import ("deps.test/cold"; "deps.test/warm")
func names() string { return warm.Name() + " and " + cold.Name() }
func main() { println(names()) }`)
		s.Write("main_test.go", `package main
import "testing"
func TestNames(t *testing.T) { if names() != "warm and cold" { t.Fail() } }`)

		s = withToolchain(t, s, "go")
		cache, err := goBuildCache()
		harness.Check(t, err)
		s.Outside(`mkdir ~/.cache; cp -R ` + cache + ` ~/.cache/go-build
			go telemetry off; go env -w GOPROXY=` + proxy.URL() + ` GOSUMDB=off CGO_ENABLED=0
			GOMODCACHE=~/elsewhere go mod tidy; go build deps.test/warm`)

		// With -v, go names each package that it compiles.
		first, second := buildTwice(t, s, archives, "go env GOROOT; go build -v -o /tmp/app; /tmp/app; go vet; go test .")
		first.WantStdout(s.Home+"/"+toolchainsDir+"/go\n", "ok  \tapp").WantNo("deps.test/warm\n", "runtime\n").
			WantStderr("deps.test/cold\n", "warm and cold", "net: "+proxy.Name+":80 · tunneled (package-registries)")
		second.WantStdout("(cached)").WantNo("deps.test/", "net: ")
		s.Must("status").WantStdout("no changes")
	})
}

func TestToolchainNpmProjectInstallsAndRuns(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		registry, stranger := world.Host(t, "packages"), world.Host(t, "stranger")
		publish := func(name string) string {
			return registry.PublishNpmPackage(t, name, mock.Files{"index.js": "module.exports = '" + name + "'"})
		}
		archives := downloads{registry, publish("warm"), publish("@scope/cold")}
		s.Write("../.npmrc", "registry="+registry.URL()+"\nupdate-notifier=false\naudit=false\n")
		s.Write("package.json", `{"scripts": {"start": "node main.js"}, "dependencies": {"warm": "1", "@scope/cold": "1"}}`)
		s.Write("main.js", "console.log(require('warm'), 'and', require('@scope/cold'))")
		s.Write(".gitignore", "node_modules\n")

		s = withToolchain(t, s, "node")
		s.Outside("git init -q; npm install --package-lock-only; npm cache add warm")
		first, second := buildTwice(t, s, archives, "npm ci; npm start")
		first.WantStdout("warm and @scope/cold").WantStderr("net: " + registry.Name + ":80 · tunneled (package-registries)")
		second.WantStdout("warm and @scope/cold")
		s.Must("status").WantStdout("no changes", "node_modules").WantNo(".npm/")

		// Only the user's own settings name a registry: not a project's, and not a task's.
		s.Write(".npmrc", "registry="+stranger.URL()+"\n")
		s.Inside("echo registry=" + stranger.URL() + " | tee .npmrc >~/.npmrc")
		s.Must("stop")
		wantFailure(t, execute(s, curl(stranger.URL()))).WantStderr(stranger.Name + ":80 · refused")
		wantNoContact(t, stranger)
	})
}

func TestToolchainPipInstallsFromAnAllowedIndex(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		index := world.Host(t, "index")
		publish := func(name string) string {
			return index.PublishWheel(t, name, mock.Files{name + ".py": "name = '" + name + "'\n"})
		}
		archives := downloads{index, publish("warm"), publish("cold")}
		s.Write("../.config/pip/pip.conf",
			"[global]\nindex-url = "+index.URL()+"simple\ntrusted-host = "+index.Name+"\ndisable-pip-version-check = true\n")
		allowHost(s, index, "80")

		// The environment borrows the system's pip, which is quicker than installing one.
		s.Outside("python3 -m venv --without-pip --system-site-packages ~/venv; ~/venv/bin/python -m pip download -d ~/elsewhere warm")
		s = withOnPath(s, s.Home+"/venv/bin").With("VIRTUAL_ENV=" + s.Home + "/venv")
		first, second := buildTwice(t, s, archives,
			`python -m pip install --force-reinstall warm cold; python -c 'import warm, cold; print(warm.name, "and", cold.__file__)'`)
		for _, result := range []harness.Result{first, second} {
			result.WantStdout("warm and " + s.Home + "/venv/lib/")
		}
		s.Must("status").WantStdout("no changes")
	})
}

func TestToolchainCargoBuildsFromTheUsersCache(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		// The sandbox cannot see this repository, so only the cache can supply it.
		upstream := s.In("../upstream")
		upstream.Write("Cargo.toml", "[package]\nname = 'warm'\nversion = '1.0.0'\n")
		upstream.Write("src/lib.rs", `pub const NAME: &str = "warm";`)
		upstream.Outside("git init -q; git add .; git commit -qm Start")
		s.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nwarm.git = 'file://"+upstream.Dir+"'\n")
		s.Write("src/main.rs", `fn main() { println!("built with {}", warm::NAME) }`)
		s.Write(".gitignore", "target\n")

		s = withToolchain(t, s, "rust")
		s.Outside("git init -q; cargo build")
		checkHome := freezeHome(t, s)
		s.Inside("cargo build; target/debug/app").WantStdout("built with warm").WantNo("Compiling", "Updating")
		s.Inside("sed -i s/built/rebuilt/ src/main.rs; cargo build").WantStderr("Compiling app").WantNo("Compiling warm", "Updating")
		s.Must("stop")
		s.Inside("cargo build; target/debug/app").WantStdout("rebuilt with warm").WantNo("Compiling", "net: ")
		s.Must("status").WantStdout("1 file change", "~ src/main.rs").WantNo(".cargo/")
		checkHome()
	})
}
