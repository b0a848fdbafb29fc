package cli

import (
	"math"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

const (
	loopback  = "127.0.0.1"
	tokenFlag = "token"
)

func doorVerbs() []*cli.Command {
	return []*cli.Command{
		verb{
			name: api.ToolsServe, summary: "open the REST API, MCP and the dashboard on a TCP port",
			flags: listenerFlags(8080, boolFlag("no-ui", "leave the dashboard out")),
			run:   becomeDoor,
		}.command(),
		verb{
			name: api.ToolsMCP, summary: "offer the governed tools to an MCP client, on stdin and stdout",
			flags: listenerFlags(8081, boolFlag("http", "speak streamable HTTP instead, as the other options say")),
			run:   becomeDoor,
		}.command(),
		verb{
			name: api.ToolsDashboard, summary: "review your tasks in a browser",
			flags: []cli.Flag{portFlag(0), boolFlag("no-open", "print the link, and start no browser")},
			run:   becomeDoor,
		}.command(),
		authVerb(),
	}
}

func portFlag(port int) cli.Flag {
	return &cli.IntFlag{Name: "port", Value: port, Usage: "listen on port `N`; 0 takes a free one"}
}

func listenerFlags(port int, own cli.Flag) []cli.Flag {
	return []cli.Flag{
		own,
		&cli.StringFlag{Name: "bind", Value: loopback, Usage: "listen on `ADDRESS`; beyond loopback that needs a credential and TLS"},
		portFlag(port),
		secretFlag("admit whoever has `TOKEN`, as an administrator"),
		fileFlag("tls-cert", "serve TLS with the certificate chain in `FILE`"),
		fileFlag("tls-key", "the certificate's key, in `FILE`"),
		boolFlag("allow-insecure-http", "do without TLS beyond loopback, behind a proxy that provides it"),
		&cli.BoolFlag{Name: "hardened", EnvVars: []string{"RUNEWARD_HARDENED"}, DisableDefaultText: true, Usage: "refuse to start unless every rule of hardened mode is met"},
	}
}

func secretFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: tokenFlag, EnvVars: []string{api.TokenEnv}, Usage: usage}
}

func becomeDoor(v *invocation) (err error) {
	flags, door := v.flags, v.flags.Command.Name
	options := api.DoorOptions{
		Socket: v.daemon.Socket, Bind: flags.String("bind"), Port: flags.Int("port"), Token: flags.String(tokenFlag),
		TLSCert: expandHome(flags.String("tls-cert")), TLSKey: expandHome(flags.String("tls-key")),
		AllowInsecureHTTP: flags.Bool("allow-insecure-http"), Hardened: flags.Bool("hardened"),
		NoUI: flags.Bool("no-ui"), HTTP: flags.Bool("http"), NoOpen: flags.Bool("no-open"),
	}
	if door == api.ToolsDashboard {
		options.Bind = loopback
	}
	switch {
	case options.Port < 0 || options.Port > math.MaxUint16:
		return v.usageError("--port %d is not between 0 and 65535", options.Port)
	case options.Bind == "":
		return v.usageError("--bind is empty; 0.0.0.0 stands for every address")
	case (options.TLSCert == "") != (options.TLSKey == ""):
		return v.usageError("--tls-cert and --tls-key go together")
	case door == api.ToolsMCP && !options.HTTP && (flags.IsSet("bind") || flags.IsSet("port") || options.TLSCert != ""):
		return v.usageError("an address, a port or a certificate needs --http")
	}
	if pinned := flags.String(configDirFlag); pinned != "" {
		if options.ConfigDir, err = absolute(pinned); err != nil {
			return err
		}
	}
	return client.BecomeDoor(door, options)
}
