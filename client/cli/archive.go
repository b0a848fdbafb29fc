package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/signer"
)

const (
	plainHTTPFlag  = "plain-http"
	privateKeyFile = "bundle.key"
	publicKeyFile  = "bundle.pub"
)

func archiveVerb() *cli.Command {
	return verb{
		name: "archive", summary: "keep signed policies in an OCI registry",
		arguments: "keygen | push REF | pull REF",
		subverbs:  []*cli.Command{keygenVerb(), pushVerb(), pullVerb()},
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func plainHTTPOption() cli.Flag { return boolFlag(plainHTTPFlag, "let the registry do without TLS") }

func keygenVerb() *cli.Command {
	return verb{
		parent: "archive", name: "keygen", summary: "make a key pair for signing archives and Charters",
		flags: withJSON(fileFlag("out", "write bundle.key and bundle.pub into `DIR`, in place of printing them")),
		run: func(v *invocation) error {
			keys, err := offline[api.KeyPair](v, api.OfflineKeygen, struct{}{})
			dir := expandHome(v.flags.String("out"))
			if err != nil || dir == "" {
				return show(v, keys, err, v.stdout.KeyPair)
			}
			err = saveKeys(dir, keys)
			keys.Private = ""
			return show(v, keys, err, func(keys api.KeyPair) {
				v.stdout.Line("wrote %s and %s · key %s", filepath.Join(dir, privateKeyFile), filepath.Join(dir, publicKeyFile), keys.KeyID)
			})
		},
	}.command()
}

// saveKeys writes both files or neither, and replaces nothing.
func saveKeys(dir string, keys api.KeyPair) error {
	private, public := filepath.Join(dir, privateKeyFile), filepath.Join(dir, publicKeyFile)
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		err = createKeyFile(private, keys.Private, 0o600)
	}
	if err == nil {
		if err = createKeyFile(public, keys.Public, 0o666); err != nil {
			err = errors.Join(err, os.Remove(private))
		}
	}
	if taken, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
		return api.Errorf(api.KindRequest, "%s already exists", taken.Path).WithFix("name another directory, or move the old keys away")
	}
	if err != nil {
		return api.Errorf(api.KindEnvironment, "cannot write keys into %s: %v", dir, reason(err)).WithFix("name a directory that you can write")
	}
	return nil
}

func createKeyFile(path, key string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(key + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func pushVerb() *cli.Command {
	return verb{
		parent: "archive", name: "push", summary: "check and sign a policy, and store it in a registry",
		arguments: "REF", least: 1, most: 1,
		flags: withJSON(
			fileFlag("policy", "the Rego module, or TOML with [[cel]] tables, in `FILE`"),
			&cli.StringFlag{Name: "engine", Usage: "its `ENGINE`: rego or cel"},
			&cli.StringFlag{Name: "query", Usage: "the `QUERY` of a Rego module, if not data.runeward.decision"},
			signingKeyOption(), plainHTTPOption()),
		run: func(v *invocation) error {
			if err := v.needFlags("policy", "engine"); err != nil {
				return err
			}
			key, keyErr := v.signingKey()
			policy, err := readPolicyFile(v.flags.String("policy"))
			if err = cmp.Or(keyErr, err); err != nil {
				return err
			}
			pushed, err := offline[api.Archive](v, api.OfflinePush, api.PushRequest{
				Ref: v.argument(0), Engine: v.flags.String("engine"), Query: v.flags.String("query"),
				Policy: policy, Key: key, PlainHTTP: v.flags.Bool(plainHTTPFlag),
			})
			return show(v, pushed, err, func(pushed api.Archive) { v.stdout.Archive("pushed", pushed) })
		},
	}.command()
}

func pullVerb() *cli.Command {
	return verb{
		parent: "archive", name: "pull", summary: "fetch an archive's policy, and check who signed it",
		arguments: "REF", least: 1, most: 1,
		flags: withJSON(verifyKeyOption(), fileFlag("out", "write the policy to `FILE`, in place of stdout"), plainHTTPOption()),
		run: func(v *invocation) (err error) {
			request := api.PullRequest{Ref: v.argument(0), PlainHTTP: v.flags.Bool(plainHTTPFlag)}
			key := expandHome(v.flags.String(verifyKeyFlag))
			if key != "" {
				if request.Key, err = signer.Load(key); err != nil {
					return err
				}
			}
			pulled, err := offline[api.Archive](v, api.OfflinePull, request)
			if err != nil {
				return err
			}
			if !pulled.Verified {
				v.stderr.Notice("the signer was not checked; pass --verify-key to check it")
			}
			if out := v.flags.String("out"); out != "" && out != "-" {
				err = saveAs(out, []byte(pulled.Policy), key)
				return show(v, pulled, err, func(pulled api.Archive) { v.stdout.Archive("pulled", pulled) })
			}
			return show(v, pulled, nil, func(pulled api.Archive) {
				v.stderr.Archive("pulled", pulled)
				v.stdout.Data([]byte(pulled.Policy))
			})
		},
	}.command()
}
