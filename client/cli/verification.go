package cli

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/client/terminal"
)

// maxRecordSize bounds the file that verify reads, in bytes.
const maxRecordSize int64 = 4 << 30

func verifyRecordVerb(parent string) *cli.Command {
	return verb{
		parent: parent, name: "verify", summary: "check every hash, link, signature and seal of an exported file, offline",
		arguments: "FILE", least: 1, most: 1,
		flags: withJSON(signerOption()),
		run: func(v *invocation) error {
			verified, pinned, err := v.verifiedRecord(parent)
			if err != nil {
				return err
			}
			if verified.Cover == nil && parent == "evidence" {
				return v.failVerification(errors.New("it is a bare bundle, with no policy"), "`runeward chronicle verify` checks those")
			}
			return show(v, render.VerificationOf(verified, pinned), nil, v.stdout.Verification)
		},
	}.command()
}

func signerOption() cli.Flag {
	return fileFlag("key", "require the signer whose public `KEY` this is, in base64 or in a file")
}

// verifiedRecord reads the verb's FILE, which exporter wrote, and says whether --key pinned its signer.
func (v *invocation) verifiedRecord(exporter string) (_ *evidence.Verified, pinned bool, _ error) {
	key, err := v.expectedSigner()
	if err != nil {
		return nil, false, err
	}
	file := v.argument(0)
	data, err := readRecord(file)
	if err != nil {
		return nil, false, api.Errorf(api.KindRequest, "cannot read %s: %v", file, reason(err)).WithFix("name a file that `runeward %s export` wrote", exporter)
	}
	verified, err := evidence.Verify(data, key)
	if err != nil {
		return nil, false, v.failVerification(err, "do not rely on it; export the record again")
	}
	return verified, key != nil, nil
}

func (v *invocation) expectedSigner() (ed25519.PublicKey, error) {
	if !v.flags.IsSet("key") {
		return nil, nil
	}
	key, err := signer.Load(expandHome(v.flags.String("key")))
	if err != nil {
		return nil, api.AsError(err).WithFix("give what `runeward chronicle key` prints on the signer's host, or a file that holds it")
	}
	return key, nil
}

func (v *invocation) failVerification(why error, fix string) error {
	if !v.flags.Bool(jsonFlag) {
		return api.Errorf(api.KindRequest, "%s does not verify: %v", v.argument(0), why).WithFix("%s", fix)
	}
	failed := render.Verification{Error: why.Error()}
	if bad, ok := errors.AsType[*evidence.EventError](why); ok {
		failed.BadEvent = bad.Place
	}
	return errors.Join(v.stdout.JSON(failed), exitStatus(1))
}

// readRecord reads a file, or stdin for "-".
func readRecord(path string) ([]byte, error) {
	var source io.Reader = terminal.Stdin
	var data bytes.Buffer
	tooLarge := errors.New("it is larger than 4 GiB")
	if path != "-" {
		file, err := os.Open(expandHome(path))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > maxRecordSize {
			return nil, tooLarge
		} else if err == nil {
			data.Grow(int(info.Size()) + bytes.MinRead)
		}
		source = file
	}
	size, err := data.ReadFrom(io.LimitReader(source, maxRecordSize+1))
	if size > maxRecordSize {
		return nil, tooLarge
	}
	return data.Bytes(), err
}
