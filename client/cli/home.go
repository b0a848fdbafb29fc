package cli

import "github.com/urfave/cli/v2"

func homeVerbs() []*cli.Command { return nil }
