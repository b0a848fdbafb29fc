package serve

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/door/auth"
	"github.com/runeward/runeward/daemon/signature"
)

const ledgerSignEnv = "RUNEWARD_LEDGER_SIGN"

var (
	pinnedImage   = regexp.MustCompile(`^[^@\s]+@sha256:[0-9a-f]{64}$`)
	strongRuntime = regexp.MustCompile(`runsc|gvisor|kata`)
)

// audit prints each rule that is not met.
type audit struct {
	out        *render.Printer
	violations int
}

func (a *audit) require(met bool, rule, subject, message string) {
	if !met {
		a.violations++
		a.out.Line("hardened: [%s] %s: %s", rule, subject, message)
	}
}

func (d *tcpDoor) checkHardened(out io.Writer) error {
	a, plane := &audit{out: render.NewPrinter(out, false, false)}, d.gate.Plane
	defer a.out.Flush()
	a.require(auth.IsLoopback(d.Bind) || d.TLSCert != "", "tls", d.Bind, "a listener beyond loopback needs --tls-cert and --tls-key; a proxy does not count")
	a.require(plane.RBAC, "auth", "principals", "set "+auth.FileEnv+", or "+auth.IssuerEnv+" and "+auth.AudienceEnv)
	a.require(d.Token == "", "auth", "shared token", "drop --token and "+api.TokenEnv)
	key, err := signer.Required()
	if err != nil {
		a.require(false, "signed-charters", signer.KeyEnv, err.Error())
	} else {
		a.require(key != nil, "signed-charters", signer.RequireEnv, "set it to 1, and "+signer.KeyEnv+" to the public key")
	}
	a.require(!strings.EqualFold(strings.TrimSpace(os.Getenv(ledgerSignEnv)), "off"), "ledger-signing", ledgerSignEnv, "it must not be off")
	a.require(d.gate.PrincipalRateLimit > 0, "rate-limit", principalRateEnv, "set it to a number of requests a second")
	for _, name := range plane.Charters.Names() {
		file, err := plane.Charters.Find(name)
		if err == nil {
			a.requireNo(signature.Admit(file, key), name)
			var c *charter.Charter
			if c, err = charter.Parse(file); err == nil {
				a.charter(name, c)
			}
		}
		a.requireNo(err, name)
	}
	if a.violations > 0 {
		return api.Errorf(api.KindRequest, "hardened mode refuses to start; violations: %d", a.violations).WithFix("mend each one above")
	}
	return nil
}

func (a *audit) requireNo(err error, name string) {
	a.require(err == nil, "charter", name, fmt.Sprint(err))
}

func (a *audit) charter(name string, c *charter.Charter) {
	floor, host := c.Isolation.Minimum, c.Host
	isolated := floor == charter.TierKernel || floor == charter.TierVM || host.Type == charter.TypeMicroVM || strongRuntime.MatchString(host.Runtime+" "+host.RuntimeClass)
	a.require(isolated, "isolation", name, `set [isolation] minimum = "kernel", or a runtime of that tier`)
	a.require(c.Network.Default == charter.Deny, "egress", name, `set [network] default = "deny"`)
	a.require(host.Image == "" || pinnedImage.MatchString(host.Image), "image-digest", name, "pin "+host.Image+" as NAME@sha256:DIGEST")
	a.require(host.Seccomp != charter.Unconfined, "seccomp", name, "host.seccomp must not be unconfined")
}
