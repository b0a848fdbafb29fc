package charter

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/secret/reference"
	"github.com/runeward/runeward/internal/lazy"
	"github.com/runeward/runeward/internal/lexical"
)

// proxyUID is kept for the proxy by the backends that run it beside the sandbox.
const proxyUID = 1337

// A workdir may lie beneath a shared directory, but not in a system tree.
var (
	systemTrees       = []string{"bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "libx32", "proc", "run", "sbin", "sys", "usr"}
	sharedDirectories = []string{"/", "/home", "/opt", "/root", "/tmp", "/var", "/var/lib", "/var/tmp"}
)

func (d *document) checkHost(c *Charter) error {
	host := &c.Host
	user, group, grouped := strings.Cut(host.User, ":")
	if grouped && (user == "" || group == "") {
		return d.invalid("host.user", "cannot be %.80q", host.User).WithFix("write NAME, UID or UID:GID")
	}
	return cmp.Or(
		checkChoiceOr(d, "host.type", &host.Type, TypeContainer, TypeKubernetes, TypeMicroVM),
		d.checkImage(host.Image),
		d.checkUser("host.user", user, c.Network),
		d.checkAccount("host.user", group),
		d.checkWorkdir(host),
		d.checkPath("host.copy_from", host.CopyFrom),
		d.checkPath("host.seccomp", host.Seccomp),
		d.checkLabel("host.apparmor", host.AppArmor),
		d.checkLabel("host.runtime", host.Runtime),
		d.checkLabel("host.runtime_class", host.RuntimeClass),
		d.checkRuntime(host),
	)
}

func (d *document) checkWorkdir(host *Host) error {
	if err := d.checkPath("host.workdir", host.Workdir); err != nil {
		return err
	}
	host.Workdir = path.Clean(cmp.Or(host.Workdir, DefaultWorkdir))
	if !path.IsAbs(host.Workdir) {
		return d.invalid("host.workdir", "%q is not absolute", host.Workdir).WithFix("use a path such as %s", DefaultWorkdir)
	}
	// Many images keep their project in /usr/src/app.
	if host.OwnImage() != "" && lexical.Within(host.Workdir, "/usr/src") {
		return nil
	}
	top, _, _ := strings.Cut(host.Workdir[1:], "/")
	// /var/run and /var/lock lead into /run.
	viaLink := lexical.Within(host.Workdir, "/var/run") || lexical.Within(host.Workdir, "/var/lock")
	if viaLink || slices.Contains(systemTrees, top) || slices.Contains(sharedDirectories, host.Workdir) {
		return d.invalid("host.workdir", "%q is a system directory", host.Workdir).WithFix("use a path such as %s", DefaultWorkdir)
	}
	return nil
}

func (d *document) checkRuntime(host *Host) error {
	place, runtime := "host.runtime_class", host.RuntimeClass
	if runtime == "" && host.Type != TypeMicroVM {
		place, runtime = "host.runtime", host.Runtime
	}
	if strings.EqualFold(runtime, "krun") {
		return d.invalid(place, "cannot be krun for a container").WithFix(`set type = "microvm" and runtime = "libkrun"`)
	}
	return nil
}

// checkAccount accepts a name, an id or nothing.
func (d *document) checkAccount(place, account string) error {
	const mostID = 1<<31 - 1
	id, numeric := idOf(account)
	if account != "" && (len(account) > maxNameBytes || !reference.IsWord(account, "-_.$@") || account[0] == '-' || numeric && id > mostID) {
		return d.invalid(place, "cannot hold %.80q", account).WithFix("give a name or an id inside the sandbox")
	}
	return nil
}

func (d *document) checkUser(place, user string, network Network) error {
	if id, _ := idOf(user); id == proxyUID && network.strict() {
		return d.invalid(place, "cannot be %d under strict egress: that id is kept for the proxy", proxyUID).WithFix("use another id")
	}
	return d.checkAccount(place, user)
}

// idOf reads an account as a number; one that is too large comes out as the largest.
func idOf(account string) (id uint64, numeric bool) {
	id, err := strconv.ParseUint(account, 10, 64)
	return id, err == nil || id > 0
}

func (d *document) checkImage(name string) error {
	local, onDisk := image.ParseLocal(name)
	if name == "" || onDisk && local.Path != "" || slices.Contains(stockImages, name) || isRegistryReference(name) {
		return d.checkPath("host.image", name)
	}
	return d.invalid("host.image", "is not an image's reference").
		WithFix("write it as [REGISTRY/]REPOSITORY[:TAG][@sha256:DIGEST], in lower case and with no scheme or login, or as oci:PATH")
}

const (
	registryPattern = `(\w[\w.-]*|\[[[:xdigit:]:]+\])(:\d+)?`
	segmentPattern  = `[a-z0-9][a-z0-9._-]*`
)

var registryReference = lazy.Regexp(`^(` + registryPattern + `/)?` + segmentPattern + `(/` + segmentPattern + `)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)

func isRegistryReference(text string) bool {
	const maxReferenceBytes = 512
	return len(text) <= maxReferenceBytes && registryReference().MatchString(text)
}

// strict reports whether the Charter asks for the enforcement that every sandbox gets anyway.
func (n Network) strict() bool { return n.Default == Deny && n.namesStrict() }

func (n Network) namesStrict() bool {
	return strings.EqualFold(n.Enforce, "strict") || strings.EqualFold(n.Enforce, "l3")
}

func (d *document) checkLabel(place, label string) error {
	if len(label) > maxLabel || strings.ContainsFunc(label, isUnprintable) {
		return d.invalid(place, "is not a usable label").WithFix("use one line of at most %d bytes", maxLabel)
	}
	return nil
}
