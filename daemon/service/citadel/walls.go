package citadel

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	"github.com/runeward/runeward/daemon/sandbox/profile"
	"github.com/runeward/runeward/daemon/worker/agents"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/internal/lexical"
)

// maxNamedBytes bounds a host file that a Charter names.
const maxNamedBytes = 1 << 20

// walls are what a task's Charters ask of its sandbox, beyond the view.
type walls struct {
	sandbox.Walls
	digest    string           // equal for walls that can share a sandbox
	fileKeys  []place          // of each of Files
	keeper    *charter.Charter // whose host.command runs, if any
	declaring []*charter.Charter
	idle      time.Duration
	notices   []string // for whoever wakes the sandbox
}

// place is a key of a Charter.
type place struct {
	charter *charter.Charter
	key     string
}

// cannotGive refuses a run for the sake of a protection.
func cannotGive(from *charter.Charter, key, format string, args ...any) *api.Error {
	refused := from.Blame(key, format, args...)
	refused.Kind = api.KindIsolation
	return refused
}

func needsTrust(from *charter.Charter, key, would string) *api.Error {
	refused := from.Blame(key, "would %s, and the Charter is not trusted", would)
	refused.Kind = api.KindPolicy
	return refused.WithFix("%s", trustFix(api.CharterFile{Name: from.Name}))
}

// mason gathers the walls of one command, or of a task that is about to be made.
type mason struct {
	walls
	citadel *citadel
	caller  Caller
	view    hostview.Request
	plan    hostview.Plan

	placedBytes int
}

// planWalls refuses whatever cannot be given.
func (c *citadel) planWalls(caller Caller, rules *policy.Policy, view hostview.Request, plan hostview.Plan) (walls, error) {
	m := &mason{citadel: c, caller: caller, view: view, plan: plan}
	for _, layer := range rules.Layers() {
		if err := m.add(layer); err != nil {
			return walls{}, err
		}
	}
	m.idle = idleTimeout(rules.Layers(), c.service.config.Load().IdleTimeout)
	if len(rules.Layers()) > 0 {
		m.digest = m.sum()
	}
	return m.walls, nil
}

func (w walls) sum() string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %t %x %q", w.Grants, w.Hardened, w.Profiles, w.AppArmor)
	for _, file := range w.Files {
		_, _ = fmt.Fprintf(hash, "%q %o %x", file.Path, file.Mode, sha256.Sum256(file.Content))
	}
	if w.keeper != nil {
		_, _ = fmt.Fprintf(hash, "%q", w.keeper.Host.Command)
	}
	for _, each := range w.declaring {
		_, _ = fmt.Fprintf(hash, "%q", each.Capabilities)
	}
	return string(hash.Sum(nil))
}

func (m *mason) add(layer policy.Layer) error {
	if err := checkTier(layer.Charter); err != nil {
		return err
	}
	if m.view.Holes.NoSandbox {
		if c := layer.Charter; len(c.Files) > 0 || !c.Host.OnlySleeps() {
			m.caller.notice("%s: [[file]] and host.command take effect only inside the sandbox", c.Path)
		}
		return checkUnconfined(layer.Charter)
	}
	for _, step := range []func(policy.Layer) error{m.addFilesystem, m.addSeccomp, m.addAppArmor, m.addFiles, m.addKeeper, m.addCapabilities} {
		if err := step(layer); err != nil {
			return err
		}
	}
	return nil
}

// deliveredTier is that of every sandbox, and checkTier refuses a Charter that asks for any other.
const deliveredTier = charter.TierContainer

func checkTier(c *charter.Charter) error {
	isOurs := func(runtime string, more ...string) bool {
		return slices.Contains(append(more, "", "runc", "crun"), strings.ToLower(runtime))
	}
	const offer = "this host offers only Runeward's own containers, and there is no fallback"
	const fix = "remove that key if a container is enough"
	switch {
	case c.Host.Type != charter.TypeContainer:
		return cannotGive(c, "host.type", "is %s; %s", c.Host.Type, offer).WithFix(fix)
	case !isOurs(c.Host.RuntimeClass):
		return cannotGive(c, "host.runtime_class", "is %q; %s", c.Host.RuntimeClass, offer).WithFix(fix)
	case !isOurs(c.Host.Runtime, "docker", "podman"):
		return cannotGive(c, "host.runtime", "is %q; %s", c.Host.Runtime, offer).WithFix(fix)
	case deliveredTier.Below(c.Isolation.Minimum):
		return cannotGive(c, "isolation.minimum", "is %s; %s", c.Isolation.Minimum, offer).WithFix(fix)
	}
	return nil
}

func namesProfile(value string) bool { return value != "" && value != charter.Unconfined }

// checkUnconfined refuses to run outside a sandbox what a Charter wants protected by one.
func checkUnconfined(c *charter.Charter) error {
	for _, protection := range []struct {
		key    string
		wanted bool
	}{
		{"isolation.minimum", c.Isolation.Minimum != ""}, {"filesystem", c.Filesystem != nil}, {"process", c.Process != nil},
		{"host.read_only", c.Host.ReadOnly}, {"host.seccomp", namesProfile(c.Host.Seccomp)}, {"host.apparmor", namesProfile(c.Host.AppArmor)},
	} {
		if protection.wanted {
			return cannotGive(c, protection.key, "cannot be enforced without a sandbox").WithFix("run the command inside the sandbox")
		}
	}
	return nil
}

func (m *mason) notice(from *charter.Charter, key, text string) {
	m.notices = append(m.notices, from.Blame(key, "%s", text).Cause)
}

func (m *mason) addFilesystem(layer policy.Layer) error {
	c, means := layer.Charter, sandbox.HostMeans()
	if c.Filesystem == nil && c.Process == nil {
		return nil
	}
	if m.Hardened = true; !means.Seccomp {
		return errNoSeccomp(c, map[bool]string{true: "process", false: "filesystem"}[c.Process != nil])
	}
	switch section := c.Filesystem; {
	case section == nil || section.Landlock == charter.LandlockOff:
	case section.Landlock == charter.LandlockRequired && !means.FullLandlock:
		return cannotGive(c, "filesystem.landlock", "is required, but this kernel's Landlock is missing or cannot govern truncation").
			WithFix("boot Linux 6.2 or later with landlock in the lsm= list, or ask for best-effort")
	case !means.Landlock:
		m.notice(c, "filesystem", "is not enforced: it is best-effort, and this kernel lacks Landlock")
	default:
		grants := guest.Grants{ReadOnly: slices.Concat(section.ReadOnly, []string{agents.ShownAt}), ReadWrite: slices.Clone(section.ReadWrite)}
		if section.IncludeWorkdir {
			grants.ReadWrite = append(grants.ReadWrite, m.citadel.record().Workdir)
		}
		m.Grants = append(m.Grants, grants)
	}
	return nil
}

func errNoSeccomp(c *charter.Charter, key string) error {
	return cannotGive(c, key, "needs seccomp, which this kernel lacks").WithFix("boot a kernel built with CONFIG_SECCOMP_FILTER")
}

func (m *mason) addSeccomp(layer policy.Layer) error {
	const key = "host.seccomp"
	c := layer.Charter
	switch path := c.Host.Seccomp; {
	case path == "":
		return nil
	case path == charter.Unconfined:
		m.notice(c, key, "is unconfined, which lifts nothing: Runeward's own filter stays")
		return nil
	case !sandbox.HostMeans().Seccomp:
		return errNoSeccomp(c, key)
	case layer.Ceiling:
		m.Profiles = append(m.Profiles, m.citadel.service.config.Load().CeilingSeccomp)
		return nil
	case !layer.Trusted && !lexical.Within(m.locate(c, path), charterDir(c.Path)):
		return needsTrust(c, key, "read a file outside its project")
	}
	text, err := m.read(layer, c.Host.Seccomp)
	if err != nil {
		return cannotGive(c, key, "cannot be enforced: %s", api.AsError(err).Cause).WithFix("name a profile that you may read")
	}
	filter, err := profile.Compile(text)
	if err != nil {
		return cannotGive(c, key, "cannot be enforced: %v", err).WithFix("correct %q, a seccomp profile in Docker's format", c.Host.Seccomp)
	}
	m.Profiles = append(m.Profiles, filter)
	return nil
}

// read fetches a file that a Charter names, with the caller's rights.
func (m *mason) read(layer policy.Layer, path string) (content []byte, err error) {
	named := hostview.Named{Path: m.locate(layer.Charter, path), MaxBytes: maxNamedBytes}
	// Trust covers the Charter's text, and not where a link of the project leads today.
	if !layer.Trusted {
		named.Beneath = charterDir(layer.Charter.Path)
	} else if m.view.Folder != "" && lexical.Within(named.Path, m.view.Folder) {
		named.Beneath = m.view.Folder
	}
	err = m.citadel.service.ask(m.caller, m.citadel.account, hostview.CallReadNamed, named, &content)
	return content, err
}

func (m *mason) locate(from *charter.Charter, path string) string {
	return charter.Locate(m.citadel.fileOf(from, m.plan), path, m.plan.Home)
}

func (m *mason) addAppArmor(layer policy.Layer) error {
	const key = "host.apparmor"
	c, config := layer.Charter, m.citadel.service.config.Load()
	switch name := c.Host.AppArmor; {
	case name == "":
	case name == charter.Unconfined:
		m.notice(c, key, "is unconfined, which lifts nothing")
	case !slices.Contains(config.AppArmorProfiles, name):
		return cannotGive(c, key, "is %q, which this host's administrator has not listed", name).
			WithFix("have it added to sandbox.apparmor_profiles in %s", config.Path)
	case !sandbox.HostMeans().AppArmor:
		return cannotGive(c, key, "cannot be enforced: AppArmor is not active on this host").WithFix("boot with AppArmor, or remove that key")
	case m.AppArmor != "" && m.AppArmor != name:
		return cannotGive(c, key, "is %q, but another Charter asks for %q, and a sandbox has one profile", name, m.AppArmor).WithFix("name the same in both")
	default:
		m.AppArmor = name
	}
	return nil
}

// idleTimeout lets a trusted Charter replace the host's. Any layer can shorten it.
func idleTimeout(layers []policy.Layer, ofHost time.Duration) time.Duration {
	var own time.Duration
	var caps []time.Duration
	for _, layer := range layers {
		if timeout := layer.Charter.Workspace.IdleTimeout; timeout > 0 {
			if caps = append(caps, timeout); layer.Trusted && !layer.Ceiling {
				own = timeout
			}
		}
	}
	return slices.Min(append(caps, cmp.Or(own, ofHost)))
}
