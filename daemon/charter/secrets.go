package charter

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/secret/reference"
)

const (
	maxVariables     = 256
	maxCredentials   = 64
	maxSecretHosts   = 32
	maxVariableBytes = 128 // of a name

	taskVariable = "RUNEWARD_TASK"
)

// EnvVar is a variable of the sandbox. It has one of Value, File and Op, and a name of its own.
type EnvVar struct {
	Name  string `toml:"name"`
	Value string `toml:"value"`
	// File is as written, and is to be resolved and read with the caller's rights.
	File string `toml:"file"`
	Op   string `toml:"op"` // a secret reference
	// Secret has the sandbox see a placeholder. File and Op imply it.
	Secret bool `toml:"secret"`
	// Hosts are the normalised names for which the placeholder is filled in.
	Hosts    []string `toml:"hosts"`
	HasValue bool     `toml:"-"` // Value is given, though perhaps empty
}

// Credential is a secret that goes only to the endpoints that name it.
type Credential struct {
	Name           string `toml:"name"`
	Source         string `toml:"source"` // a secret reference
	PlaceholderEnv string `toml:"placeholder_env"`
	Inject         string `toml:"inject"` // bearer, basic, header:NAME or query:NAME
}

// UsualHosts returns the hosts to which a well-known variable's value belongs.
func UsualHosts(variable string) []string {
	switch variable {
	case "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN":
		return []string{"api.anthropic.com"}
	case "OPENAI_API_KEY":
		return []string{"api.openai.com"}
	case "GEMINI_API_KEY":
		return []string{"generativelanguage.googleapis.com"}
	case "GITHUB_TOKEN", "GH_TOKEN":
		return []string{"api.github.com", "github.com", "uploads.github.com"}
	case "GITLAB_TOKEN":
		return []string{"gitlab.com"}
	case "HF_TOKEN":
		return []string{"huggingface.co"}
	}
	return nil
}

// checkSecrets drops the variables that have no value or are set again later.
// Its errors quote no text in whose place someone may have pasted a secret.
func (d *document) checkSecrets(c *Charter) error {
	var kept []EnvVar
	for i, variable := range c.Env {
		place := elementOf("env", i)
		if err := d.checkVariable(place, &variable); err != nil {
			return err
		}
		sameName := func(earlier EnvVar) bool { return earlier.Name == variable.Name }
		if slices.ContainsFunc(c.Env[:i], sameName) {
			d.remark(api.SeverityError, place, "is a duplicate of an earlier "+variable.Name, "keep one: the last that has a value wins")
		}
		if variable.HasValue || variable.File != "" || variable.Op != "" {
			kept = append(slices.DeleteFunc(kept, sameName), variable)
		} else {
			d.remark(api.SeverityWarn, place, "has no value, so it is skipped", "set one of value, file and op")
		}
	}
	c.Env = kept
	for i := range c.Credentials {
		place, credential := elementOf("credential", i), &c.Credentials[i]
		if err := d.checkCredential(place, credential); err != nil {
			return err
		}
		earlier, variable := c.Credentials[:i], credential.PlaceholderEnv
		if slices.ContainsFunc(earlier, func(other Credential) bool { return other.Name == credential.Name }) {
			return d.invalid(place+".name", "is that of an earlier credential").WithFix("give each its own name")
		}
		if variable != "" && slices.ContainsFunc(earlier, func(other Credential) bool { return other.PlaceholderEnv == variable }) ||
			slices.ContainsFunc(c.Env, func(other EnvVar) bool { return other.Name == variable }) {
			return d.invalid(place+".placeholder_env", "names a variable that is set already").WithFix("set each variable in one place")
		}
	}
	return nil
}

func (d *document) checkVariable(place string, v *EnvVar) error {
	if err := cmp.Or(d.checkVariableName(place+".name", v.Name), d.checkPath(place+".file", v.File)); err != nil {
		return err
	}
	fetched := v.File != "" || v.Op != ""
	v.Secret, v.HasValue = v.Secret || fetched, d.has(place+".value") && !fetched && (v.Value != "" || !v.Secret)
	if v.Secret && !d.has(place+".hosts") {
		v.Hosts = UsualHosts(v.Name)
	}
	switch {
	case fetched && v.Value != "", v.File != "" && v.Op != "":
		return d.invalid(place, "has more than one of value, file and op").WithFix("keep one")
	case len(v.Value) > api.MaxSecretBytes || strings.ContainsRune(v.Value, 0):
		return d.invalid(place+".value", "is not a usable value").WithFix("use at most %d KiB and no NUL", api.MaxSecretBytes>>10)
	case !v.Secret && d.has(place+".hosts"):
		return d.invalid(place+".hosts", "needs a secret").WithFix("set secret = true, or remove hosts")
	case len(v.Hosts) > 0 && strings.ContainsFunc(v.Value, unicode.IsControl):
		return d.invalid(place+".value", "cannot be sent in a header").WithFix("write it on one line, without control characters")
	case len(v.Hosts) > maxSecretHosts:
		return d.invalid(place+".hosts", "has more than %d hosts", maxSecretHosts).WithFix("list only those that need the secret")
	}
	for i := range v.Hosts {
		if err := d.checkOneHost(place+".hosts", &v.Hosts[i]); err != nil {
			return err
		}
	}
	if v.Op == "" {
		return nil
	}
	return d.checkReference(place+".op", v.Op)
}

// IsReservedVariable reports whether the sandbox sets a variable for itself.
func IsReservedVariable(name string) bool {
	return name == "HOME" || name == "TMPDIR" || name == taskVariable
}

func (d *document) checkVariableName(place, name string) error {
	switch {
	case name == "":
		return d.invalid(place, "is missing").WithFix("name the variable")
	case len(name) > maxVariableBytes || !reference.IsWord(name, "_") || unicode.IsDigit(rune(name[0])):
		return d.invalid(place, "is not a variable's name").
			WithFix("use up to %d letters, digits and underscores, and no digit first", maxVariableBytes)
	case name == taskVariable:
		return d.invalid(place, "cannot be %s: the sandbox has its own", name).WithFix("use another name")
	case IsReservedVariable(name):
		d.remark(api.SeverityWarn, place, "replaces the sandbox's own "+name+", which programs count on", "remove it, unless the image needs it")
	}
	return nil
}

func (d *document) checkOneHost(place string, host *string) error {
	name, err := hostname.Normalize(strings.TrimSpace(*host))
	if err != nil {
		return d.invalid(place, "needs a host name").WithFix("write it like api.example.com, with no scheme, port or wildcard")
	}
	*host = hostname.FoldLoopback(name)
	return nil
}

func (d *document) checkReference(place, text string) error {
	if err := reference.Check(text); err != nil {
		return d.invalid(place, "needs a secret reference: %v", err).WithFix("say where the secret is kept, such as env://API_KEY")
	}
	return nil
}

func (d *document) checkCredential(place string, c *Credential) error {
	if c.Name == "" {
		return d.invalid(place+".name", "is missing").WithFix("give the name by which endpoints refer to it")
	}
	err := cmp.Or(d.checkName(place+".name", c.Name), d.checkReference(place+".source", c.Source), d.checkInject(place+".inject", &c.Inject))
	if err != nil || c.PlaceholderEnv == "" {
		return err
	}
	return d.checkVariableName(place+".placeholder_env", c.PlaceholderEnv)
}

func (d *document) checkInject(place string, inject *string) error {
	const framing = "host connection upgrade content-length transfer-encoding te trailer expect"
	form, name, named := strings.Cut(cmp.Or(*inject, "bearer"), ":")
	form = strings.ToLower(form)
	switch {
	case !named && (form == "bearer" || form == "basic"):
		*inject = form
	case form == "header" && slices.Contains(strings.Fields(framing), strings.ToLower(name)):
		return d.invalid(place, "names a header that steers the request").WithFix("use the header in which the server expects its key")
	case (form == "header" || form == "query") && len(name) <= maxNameBytes && reference.IsWord(name, "-_."):
		*inject = form + ":" + name
	default:
		return d.invalid(place, "is not a way to send a credential").WithFix("use bearer, basic, header:NAME or query:NAME")
	}
	return nil
}
