package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/signature"
)

// CharterInfo sums up a Charter.
type CharterInfo struct {
	Name         string   `json:"name"`
	Host         string   `json:"host"`
	Egress       string   `json:"egress"` // open or deny-by-default
	Image        string   `json:"image,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	Enforce      string   `json:"enforce"`
	DNSResolvers []string `json:"dns_resolvers"` // always empty: the daemon resolves every name
	Runtime      *string  `json:"runtime"`
}

// Charters lists those that load, and that the caller may launch.
func (c *Caller) Charters(context.Context) ([]CharterInfo, error) {
	infos := []CharterInfo{}
	for _, name := range c.Plane.Charters.Names() {
		_, parsed, err := c.ParsedCharter(name)
		if err != nil {
			continue // Readiness says what is wrong with it
		}
		info := CharterInfo{
			Name: name, Host: parsed.Host.Type, Egress: "deny-by-default", Image: parsed.Host.OwnImage(),
			Capabilities: parsed.Capabilities, Enforce: "strict", DNSResolvers: []string{},
		}
		if parsed.Network.Default == charter.Allow {
			info.Egress = "open"
		}
		if runtime := cmp.Or(parsed.Host.RuntimeClass, parsed.Host.Runtime); runtime != "" {
			info.Runtime = &runtime
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// ParsedCharter reads one that the caller may launch, once it has any signature that is required.
func (c *Caller) ParsedCharter(name string) (api.CharterFile, *charter.Charter, error) {
	file, err := c.Charter(name)
	if err != nil {
		return file, nil, err
	}
	if c.Daemon.Signer != nil {
		key, err := c.Daemon.Signer()
		if err == nil {
			err = signature.Admit(file, key)
		}
		if err != nil {
			return file, nil, err
		}
	}
	parsed, err := charter.Parse(file)
	return file, parsed, err
}

// Readiness says whether a Charter could be launched.
type Readiness struct {
	Ready   bool        `json:"ready"`
	Profile string      `json:"profile"`
	Checks  []api.Check `json:"checks"`
}

var charterChecks = []string{"policy", "ide", "runtime", "secrets", "image"}

// Readiness tries the steps of a launch that make nothing. Of the host's own checks it keeps those that fail.
func (c *Caller) Readiness(ctx context.Context, profile string) (Readiness, error) {
	if profile != "" && !c.MayLaunch(profile) {
		return Readiness{}, api.Errorf(api.KindNotFound, "no Charter %.80q", profile)
	}
	file, err := c.Charter(profile)
	if err != nil {
		return Readiness{}, err
	}
	report, err := c.Daemon.Doctor(ctx, api.DoctorRequest{Charter: &file, Env: c.Plane.Env})
	checks := slices.DeleteFunc(report.Checks, func(check api.Check) bool {
		return check.Status != api.CheckFail && !slices.Contains(charterChecks, check.Name)
	})
	slices.SortStableFunc(checks, func(a, b api.Check) int {
		return slices.Index(charterChecks, a.Name) - slices.Index(charterChecks, b.Name)
	})
	return Readiness{Ready: report.Ready, Profile: profile, Checks: List(checks)}, err
}
