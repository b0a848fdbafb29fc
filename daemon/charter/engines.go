package charter

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
)

// DefaultRegoQuery is what a Rego policy is asked unless rego.query is set.
const DefaultRegoQuery = "data.runeward.decision"

// uses reports whether the engine's own section decides.
func (c *Charter) uses(engine string) bool { return c.Bundle.Ref == "" && c.Engine == engine }

func (d *document) checkEngines(c *Charter) error {
	return cmp.Or(
		checkChoiceOr(d, "policy_engine", &c.Engine, EngineBuiltin, EngineCEL, EngineRego),
		checkEach("cel", c.CEL, d.checkCELRule),
		d.checkRego(c),
		d.checkBundle(&c.Bundle),
	)
}

func (d *document) checkCELRule(place string, rule *CELRule) error {
	if strings.TrimSpace(rule.Expr) == "" {
		return d.invalid(place+".expr", "is missing").WithFix(`give a condition, such as tool == "shell"`)
	}
	if !d.has(place + ".verdict") {
		rule.Verdict = Allow
	}
	return d.checkVerdict(place+".verdict", &rule.Verdict, Allow, Deny, Ask)
}

func (d *document) checkRego(c *Charter) error {
	rego := &c.Rego
	rego.Query = cmp.Or(rego.Query, DefaultRegoQuery)
	switch {
	case !c.uses(EngineRego):
	case rego.Module == "" && rego.File == "":
		return d.invalid("policy_engine", "is rego, but there is no Rego policy").WithFix("set rego.module or rego.file")
	case rego.Module != "" && rego.File != "":
		return d.invalid("rego", "has both module and file").WithFix("keep one")
	}
	return d.checkPath("rego.file", rego.File)
}

func (d *document) checkBundle(bundle *Bundle) error {
	const keyPlace = "policy_bundle.verify_key"
	if bundle.Ref == "" {
		return nil
	}
	if !isRegistryReference(strings.TrimPrefix(bundle.Ref, "oci://")) {
		return d.invalid("policy_bundle.ref", "is not a reference").
			WithFix("write it as REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@sha256:DIGEST, in lower case and with no login")
	}
	bundle.VerifyKey = strings.TrimSpace(bundle.VerifyKey)
	key, err := base64.StdEncoding.DecodeString(bundle.VerifyKey)
	switch {
	case bundle.VerifyKey == "" && bundle.SkipVerify:
	case bundle.VerifyKey == "":
		return d.invalid(keyPlace, "is missing").WithFix("give the signer's public key, as `runeward archive keygen` prints it")
	case len(key) == ed25519.PrivateKeySize:
		return d.invalid(keyPlace, "is a private key").WithFix("give the public key, and keep this one secret")
	case err != nil || len(key) != ed25519.PublicKeySize:
		return d.invalid(keyPlace, "is not an ed25519 public key").WithFix("give its %d bytes in base64", ed25519.PublicKeySize)
	}
	return nil
}
