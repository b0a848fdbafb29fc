package cli

import (
	"context"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func doctorVerb() *cli.Command {
	return verb{
		name: "doctor", summary: "check that this host, and a Charter, are ready",
		arguments: "[CHARTER]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			charter, charterErr := v.findCharter(v.argument(0))
			if charterErr != nil {
				charter = nil
			}
			readiness, err := v.daemon.Doctor(v.ctx, api.DoctorRequest{Charter: charter, Env: os.Environ()})
			addFailure(&readiness, "daemon", err)
			addFailure(&readiness, "policy", charterErr)
			if err := show(v, readiness, nil, v.stdout.Readiness); err != nil || readiness.Ready {
				return err
			}
			return exitStatus(1)
		},
	}.command()
}

func addFailure(readiness *api.Readiness, name string, err error) {
	if err != nil {
		failure := api.AsError(err)
		readiness.Ready = false
		readiness.Checks = append(readiness.Checks, api.Check{Name: name, Status: api.CheckFail, Message: failure.Cause, Fix: failure.Fix})
	}
}

func isolationVerb() *cli.Command {
	return verb{
		name: "isolation", summary: "list the protections that this host has and lacks",
		flags: withJSON(&cli.StringFlag{Name: "accept-weaker", Usage: "`on` lets commands run although a protection is missing, off does not (administrators only)"}),
		run: func(v *invocation) error {
			var request api.IsolationRequest
			switch setting := v.flags.String("accept-weaker"); setting {
			case "":
			case "on", "off":
				request.AcceptWeaker = new(setting == "on")
			default:
				return v.usageError("--accept-weaker takes on or off, not %q", setting)
			}
			isolation, err := v.daemon.Isolation(v.ctx, request)
			return show(v, isolation, err, v.stdout.Isolation)
		},
	}.command()
}

// versionWait keeps a stuck daemon from holding up the client's own version.
const versionWait = 2 * time.Second

type versions struct {
	Client      string           `json:"client"`
	Daemon      *api.VersionInfo `json:"daemon"`
	DaemonError string           `json:"daemon_error,omitempty"`
}

func versionVerb() *cli.Command {
	return verb{
		name: "version", summary: "print the versions of the client and the daemon",
		flags: withJSON(),
		run: func(v *invocation) error {
			ctx, cancel := context.WithTimeoutCause(v.ctx, versionWait, api.Errorf(api.KindEnvironment, "no answer"))
			defer cancel()
			found := versions{Client: api.Version}
			if info, err := v.daemon.Version(ctx); err != nil {
				found.DaemonError = err.Error()
			} else {
				found.Daemon = &info
			}
			return show(v, found, nil, func(found versions) {
				v.stdout.Line("runeward %s", found.Client)
				if found.Daemon == nil {
					v.stdout.Line("runewardd unknown: %s", found.DaemonError)
				} else {
					v.stdout.Line("runewardd %s · state format %d", found.Daemon.Version, found.Daemon.StateFormat)
				}
			})
		},
	}.command()
}
