package cli

import (
	"cmp"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/signer"
)

const (
	signingKeyFlag = "key"
	verifyKeyFlag  = "verify-key"
)

func signingVerb() *cli.Command {
	return verb{
		name: "charter", summary: "sign a Charter, or check its signature",
		arguments: "sign FILE | verify FILE",
		subverbs:  []*cli.Command{signCharterVerb(), verifyCharterVerb()},
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func signingKeyOption() cli.Flag {
	return fileFlag(signingKeyFlag, "sign with the private key in `FILE`")
}

func verifyKeyOption() cli.Flag {
	return fileFlag(verifyKeyFlag, "the signer's public key: base64, or a `FILE` that holds it")
}

func (v *invocation) signingKey() ([]byte, error) {
	if err := v.needFlags(signingKeyFlag); err != nil {
		return nil, err
	}
	key, err := readNamed("the file of --key", v.flags.String(signingKeyFlag), api.MaxSignatureSize)
	return key.Content, err
}

func signCharterVerb() *cli.Command {
	return verb{
		parent: "charter", name: "sign", summary: "write a detached signature of a Charter's exact bytes",
		arguments: "FILE", least: 1, most: 1,
		flags: withJSON(signingKeyOption(), fileFlag("out", "write to `PATH`, or with - to stdout, in place of FILE.sig")),
		run: func(v *invocation) error {
			key, keyErr := v.signingKey()
			file, err := readPolicyFile(v.argument(0))
			if err = cmp.Or(keyErr, err); err != nil {
				return err
			}
			signed, err := offline[api.Signed](v, api.OfflineSign, api.SignRequest{Charter: file, Key: key})
			if err != nil {
				return err
			}
			out := cmp.Or(v.flags.String("out"), file.Path+api.SignatureSuffix)
			if out == "-" {
				v.stdout.Data([]byte(signed.Signature))
				return nil
			}
			err = saveAs(out, []byte(signed.Signature), file.Path, v.flags.String(signingKeyFlag))
			return show(v, signed, err, func(signed api.Signed) { v.stdout.Line("wrote %s · signed by key %s", out, signed.KeyID) })
		},
	}.command()
}

func verifyCharterVerb() *cli.Command {
	return verb{
		parent: "charter", name: "verify", summary: "check a Charter against its detached signature",
		arguments: "FILE", least: 1, most: 1,
		flags: withJSON(verifyKeyOption(), fileFlag("sig", "read the signature from `PATH`, in place of FILE.sig")),
		run: func(v *invocation) error {
			if err := v.needFlags(verifyKeyFlag); err != nil {
				return err
			}
			key, keyErr := signer.Load(expandHome(v.flags.String(verifyKeyFlag)))
			file, fileErr := readPolicyFile(v.argument(0))
			path := cmp.Or(v.flags.String("sig"), file.Path+api.SignatureSuffix)
			signature, err := readNamed(path, path, api.MaxSignatureSize)
			if err = cmp.Or(keyErr, fileErr, err); err != nil {
				return err
			}
			signed, err := offline[api.Signed](v, api.OfflineVerify, api.VerifyRequest{Charter: file, Signature: signature.Content, Key: key})
			if err != nil && v.flags.Bool(jsonFlag) {
				return errors.Join(v.stdout.JSON(api.Signed{Path: file.Path, Error: err.Error()}), exitStatus(1))
			}
			return show(v, signed, err, func(signed api.Signed) { v.stdout.Line("verified %s · signed by key %s", signed.Path, signed.KeyID) })
		},
	}.command()
}
