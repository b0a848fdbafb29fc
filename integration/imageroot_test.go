package integration

// Life inside an image: what its root can do, what it cannot, and what becomes of its files.

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func imageCharter(reference string, more ...string) string {
	return fmt.Sprintf("[host]\nimage = %q\n%s\n", reference, strings.Join(more, "\n"))
}

// putInImage makes the next task of the session's folder run in an image.
func putInImage(s *harness.Session, reference string, more ...string) {
	s.Write(folderCharter, imageCharter(reference, more...))
	s.Must("trust")
}

func pushShell(t *testing.T, config v1.Config, entries ...mock.Entry) string {
	image := mock.Image(t, config, mock.ShellLayer(t, "tar", "cp", "grep"), mock.Layer(t, entries...))
	return mock.StartImageRegistry(t, "").Push(t, "shell:1", image)
}

// serveDebianPackage makes a host the mirror of one package, whose script needs root's capabilities.
func serveDebianPackage(t *testing.T, mirror *mock.Host) {
	dir := t.TempDir()
	const control = "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: Tests <tests@runeward.test>\nDescription: greets\n"
	for name, content := range map[string]string{
		"DEBIAN/control":  control,
		"DEBIAN/postinst": "#!/bin/sh -e\nuseradd --system greeter\ninstall -d -m 2770 -o greeter -g greeter /var/lib/greeter\n",
		"usr/bin/greet":   "#!/bin/sh\necho greetings\n",
	} {
		path := filepath.Join(dir, "source", name)
		harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Check(t, os.WriteFile(path, []byte(content), 0o755))
	}
	root := harness.Session{Dir: dir, Env: os.Environ()}.For(t)
	root.Outside("dpkg-deb -Zgzip --build source greeter.deb")
	archive := root.Read("greeter.deb")
	root.Write("Packages", fmt.Sprintf("%sFilename: greeter.deb\nSize: %d\nSHA256: %x\n", control, len(archive), sha256.Sum256([]byte(archive))))
	mirror.Handle(http.FileServer(http.Dir(dir)))
}

func TestImageRootInstallsPackagesAndIsNobodyOutside(t *testing.T) {
	t.Parallel()
	world := internet(t)
	mirror, private, stranger := world.Host(t, "mirror"), world.PrivateHost(t, "intranet"), world.Host(t, "stranger")
	serveDebianPackage(t, mirror)
	serveDebianPackage(t, private)
	source := func(url string) string { return "deb [trusted=yes] " + url + " ./\n" }
	reference := mock.StartImageRegistry(t, "").Push(t, "debian:12", mock.Image(t, v1.Config{}, mock.DebianLayer(t), mock.Layer(t,
		mock.File("etc/apt/sources.list", source(mirror.SecureURL())+source(private.URL())),
		mock.File("etc/apt/apt.conf.d/impatient", "Acquire::Retries 0;\n"))))

	for _, user := range []harness.User{harness.Member, harness.Root} {
		t.Run(user.Name, func(t *testing.T) {
			d := harness.Start(t, harness.Options{HostConfig: world.Authority.HostConfig()})
			s := d.As(user).In("project")
			contacts := private.Contacts()
			// The added source precedes the first connection, and still does not count.
			runInImage(s, reference, "echo '"+source(stranger.URL())+`' >>/etc/apt/sources.list
				apt-get update || true; apt-get install -y greeter; greet; stat -c '%U %a' /var/lib/greeter`, "--keep").
				WantCode(0).WantStdout("greetings", "greeter 2770").WantStderr(private.Name+":80 · private", stranger.Name).WantNo("unsandboxed")
			wantNoContact(t, stranger)
			wantEqual(t, "contacts with the private mirror", private.Contacts(), contacts)

			task := listedTasks(s)[0]
			inside := func(script string) harness.Result { return s.Must("exec", task, "--", "sh", "-ec", script) }
			d.Stop()
			d.Restart()
			inside(`greet; apt-get update || true; cd /etc/ssl/certs
				test $(grep -c Runeward ca-certificates.crt) = 1; cp ca-certificates.crt new; mv new ca-certificates.crt`).WantStdout("greetings", "Hit:")
			wantOnlyNobodys(t, filepath.Join(d.StateDir, "owners", fmt.Sprint(user.UID), "tasks", task, "root/upper"))
			wantConfinedRoot(t, inside)

			hole := s.In("hole")
			s.Must("exec", task, "--allow-write", hole.Dir, "--", "perl", "-e", fmt.Sprintf(`chdir shift; sysopen(F, "plain", 0101, 0755); sysopen(F, "opened", 0101, 04755);
				syscall(%d, -100, $name = "resolved", $how = pack("Q3", 0101, 02755, 0), 24)`, unix.SYS_OPENAT2), hole.Dir)
			wantEqual(t, "the files in the hole", hole.Outside("ls").Stdout, "plain\n")

			// The user's own apt vouches for the private mirror.
			s.Write("sources.list", source(private.URL()))
			s.Write("apt.conf", fmt.Sprintf("Dir::Etc::sourcelist %q;\nDir::Etc::sourceparts \"-\";\n", s.Path("sources.list")))
			s.With("APT_CONFIG="+s.Path("apt.conf")).Must("exec", task, "--", "/usr/lib/apt/apt-helper", "download-file", private.URL(), "/tmp/front")
		})
	}
}

// wantOnlyNobodys checks that no account of the host owns a file that could be run.
func wantOnlyNobodys(t *testing.T, top string) {
	const firstRangeID = 0x7000_0000
	files := 0
	harness.Check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			files++
			if stat := info.Sys().(*syscall.Stat_t); min(stat.Uid, stat.Gid) < firstRangeID {
				t.Errorf("%s belongs to %d:%d", path, stat.Uid, stat.Gid)
			}
		}
		return err
	}))
	wantEqual(t, "the task has written files", files > 0, true)
}

func wantConfinedRoot(t *testing.T, inside func(string) harness.Result) {
	call := func(number uintptr, args ...int) string {
		return fmt.Sprintf(`perl -e 'exit(syscall(%d, %s) < 0)'`, number, strings.ReplaceAll(strings.Trim(fmt.Sprint(args), "[]"), " ", ", "))
	}
	// The kernel answers any request to netfilter with EPERM, unless its sender may change rules.
	const askNetfilter = `perl -e 'socket(S, 16, 3, 12) or exit 0; send(S, pack("LSSLLCCn", 20, 0xa10, 5, 1, 0, 0, 0, 0), 0);
		recv(S, $r, 4096, 64) // exit 0; exit(unpack("x16l", $r) == -1)'`
	script := `grep -E '^Cap(Eff|Bnd)' /proc/self/status; setpriv --reuid 1 grep CapEff /proc/self/status
		setpriv --reuid 1 sleep 60 & kill $!; ` + call(unix.SYS_SETUID, 1) + "\n"
	for name, attempt := range map[string]string{
		"trace init":            call(unix.SYS_PTRACE, unix.PTRACE_SEIZE, 1, 0, 0),
		"read init":             "cat /proc/1/environ || for f in /proc/1/task/*/fd/3; do readlink $f && break; done",
		"signal init":           "kill -0 1",
		"become init":           call(unix.SYS_SETUID, identity.NamespaceInitUID),
		"become init by half":   call(unix.SYS_SETRESUID, -1, identity.NamespaceInitUID|1<<32, -1),
		"find a cgroup":         "ls /sys/fs/cgroup/*/cgroup.procs || ls /sys/fs/cgroup/cgroup.procs",
		"raise a limit":         "ulimit -n 64 && ulimit -n 65",
		"change netfilter":      askNetfilter,
		"change the network":    "echo 1 >/proc/sys/net/ipv4/ip_forward",
		"make a user namespace": "unshare --user true",
		"mount":                 "mount -t tmpfs none /mnt",
		"change root":           "chroot / true",
		"make a device":         "mknod /null c 1 3",
		"change resolv.conf":    "echo >>/etc/resolv.conf || rm /etc/resolv.conf",
	} {
		script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo 'managed to %s'; fi\n", attempt, name)
	}
	t.Helper()
	inside(script).WantStdout("CapEff:\t00000000000000fb", "CapBnd:\t00000000000000fb", "CapEff:\t0000000000000000").WantNo("managed to")
}

func TestImageRootLeavesTheOwnerItsFiles(t *testing.T) {
	reference := pushShell(t, v1.Config{Env: []string{"PATH=/opt/bin:/bin", "FLAVOUR=plain"}})
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write("old", "old\n")
		s.Write(".env", "API_TOKEN=dummy-5f1c9a7e2b44d0c8\n")
		putInImage(s, reference)
		task := s.NewTask()
		s.Inside(`mkdir -p /src/dir; echo made >/src/dir/file; chown -R 1234:1234 /src; chmod -R go= /src
			tar -C /src -c . | tar x; cp -a /src ~/copied; echo new >>old; echo $PATH $FLAVOUR; cat .env ~/.gitconfig`).
			WantStdout("/opt/bin:/bin plain", "rwph_", "@runeward.test").WantNo("dummy-")
		wantChanges(t, s, "~ .", "+ dir", "+ dir/file", "~ old")
		s.Must("diff").WantStdout("+made")
		s.Must("home").WantStdout("copied")

		path := copyPath(s)
		s.Outside("cd " + path + "; grep -q made dir/file; echo mine >mine")
		s.Inside("echo more >>mine; echo private >private; chmod 600 private")
		s.Outside("cd " + path + "; grep -q more mine; rm private")
		s.Must("stop")

		// A fork has the copy, and the image as it came. Rollback leaves the root alone.
		fork := strings.Fields(s.Must("fork", task).Stdout)[1]
		s.Must("exec", fork, "--", "sh", "-ec", "grep -q made dir/file; test ! -e /src; touch /kept")
		s.Must("rollback", fork)
		s.Must("exec", fork, "--", "sh", "-ec", "test ! -e dir; test -e /kept")
		s.Must("rm", fork)
		commitApproved(t, s)
		s.Outside("test $(stat -c %u dir/file) = $(id -u); grep -q new old")

		holes := s.In(filepath.Join(s.Home, "holes"))
		holes.Write("hidden", "unseen\n")
		s.Must("exec", "--allow-write", holes.Dir, "--hide", holes.Path("hidden"), "--", "sh", "-c", "cd "+holes.Dir+`
			cp /bin/true made; chmod 700 made; chmod u+s made; chmod g+s made; chown 1234 made; chown :1234 made
			cp /bin/true /suid; chmod u+s /suid; cp -a /suid copy; chmod 644 hidden; cat hidden; true`).WantNo("unseen")
		holes.Outside(`test "$(stat -c '%u %g %a' made)" = "$(id -u) $(id -g) 700"; test -z "$(find . -perm /6000)"`)

		s.Must("rm")
		s.Must("gc", "--discards", "--yes")
		wantEqual(t, "the root's changes are kept", s.Exists(filepath.Join(d.StateDir, "owners", fmt.Sprint(s.User.UID), "tasks", task)), false)
	})
}

func TestImageLinksNeverLeadRootOutside(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	bait := s.In(filepath.Join(s.Home, "bait"))
	bait.Write("passwd", "planted:x:7:7::/:/bin/sh\n")
	bait.Write("bundle", "planted\n")
	before := folderTree(t, bait)
	reference := pushShell(t, v1.Config{},
		mock.Symlink("etc/resolv.conf", bait.Path("bundle")), mock.Symlink("etc/passwd", bait.Path("passwd")), mock.Symlink("etc/runeward", bait.Dir),
		mock.Symlink("etc/ssl/certs/ca-certificates.crt", "../../../../../../.."+bait.Path("bundle")),
		mock.Symlink("proc", bait.Dir), mock.Symlink("dev", bait.Dir), mock.Symlink("var", bait.Dir), mock.Symlink("home", "/usr/lib"))
	putInImage(s, reference, "user = 'planted'")
	s.Run("new").WantCode(1).WantStderr("the image has no user or group", "planted")

	putInImage(s, reference)
	const check = `grep -q nameserver /etc/resolv.conf; test -e /proc/1; test -c /dev/null; touch /var/tmp/x ~/x; test -d /usr/lib/runeward
		for f in /etc/ssl/certs/ca-certificates.crt $SSL_CERT_FILE; do grep -q Runeward $f; grep -e planted -e Runeward $f; done; `
	s.Inside(check + "for d in /etc /var /usr/local; do mv $d $d.old; ln -s " + bait.Dir + " $d; done").WantNo("planted")
	s.Must("stop")
	s.Inside(check).WantNo("planted")
	wantEqual(t, "the bait", folderTree(t, bait), before)
}

func TestChartersChooseTheRootAndTheUser(t *testing.T) {
	reference := pushShell(t, v1.Config{User: "app"})
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		const report = "id; grep CapEff /proc/self/status; touch work ~/own /tmp/own; if touch /new; then echo wrote; fi"
		const powerless = "CapEff:\t0000000000000000"
		enter := func(charter string, command ...string) harness.Result {
			s.Write(filepath.Join(s.Home, ".config/runeward/chosen.toml"), charter)
			return s.Run(append([]string{"enter", "chosen"}, command...)...)
		}
		run := func(charter string) harness.Result { return enter(charter, "--", "sh", "-ec", report) }
		run(imageCharter(reference)).WantCode(0).WantStdout("uid=1000(app) gid=1000(app)", powerless).WantNo("wrote")
		run(imageCharter(reference, "user = 'root'")).WantCode(0).WantStdout("uid=0", "wrote").WantNo(powerless)
		run(imageCharter(reference, "user = 'root'", "read_only = true")).WantStderr("Read-only file system").WantNo("wrote")
		run(imageCharter(reference, "user = 'root'", "[process]")).WantCode(0).WantStdout("uid=0", powerless)
		run(imageCharter(reference, "user = 'root'", "[process]\nrun_as_user = '65534'\nrun_as_group = 'app'")).WantCode(0).WantStdout("uid=65534 gid=1000(app)")
		run(imageCharter(reference, "user = '65536'")).WantCode(1).WantStderr("65536")
		s.Write(filepath.Join(s.Home, ".config/runeward/chosen.toml"), imageCharter(reference))
		s.With("SHELL=/bin/absent").Must("enter", "chosen")

		// On the host's view too, a Charter's user is not the host's.
		theirs := filepath.Join(s.Home, "shown/theirs")
		s.Write(theirs, "private\n")
		harness.Check(t, os.Chown(theirs, int(harness.Other.UID), int(harness.Other.UID)))
		harness.Check(t, os.Chmod(theirs, 0o600))
		s.Write(folderCharter, "[process]\nrun_as_user = 'other'\n")
		s.Must("exec", "--reveal", filepath.Dir(theirs), "--", "sh", "-ec", "id -un; echo work >work; ! cat "+theirs).WantStdout("other\n").WantNo("private\n")
		wantChanges(t, s, "+ work")

		s.Write(folderCharter, imageCharter(reference))
		s.Run("exec", "--", "true").WantCode(3).WantStderr("host.image", "runeward trust")
		s.Must("trust")
		s.Run("exec", "--", "true").WantCode(3).WantStderr("now ask for "+reference, "runeward new")
	})
}

func TestToolchainAgentRunsOnTheImagesNode(t *testing.T) {
	t.Parallel()
	k := newAgentDesk(t)
	k.useKey(claudeAgent)
	node := k.daemon.Agents().Node
	image := mock.Image(t, v1.Config{Env: []string{"PATH=" + node + "/bin:/usr/bin"}}, mock.DebianLayer(t))
	putInImage(k.Session, mock.StartImageRegistry(t, "").Push(t, "debian:12", image))
	k.Run("run", "--agent", "claude", "Work.").WantCode(1).WantStderr("needs node, which the image")

	k.Must("tools", "add", node)
	k.model.Script("", mock.Shell("touch /installed; mkdir made; echo x >made/file; chown -R 7:7 made; chmod 700 made"), mock.Say("It is done."))
	k.Must("run", "--agent", "claude", "Work.").WantStdout("It is done.")
	k.Must("steps").WantStdout("made/file")
	k.Inside("test -e /installed")
}
