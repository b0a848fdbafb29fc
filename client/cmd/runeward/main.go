// The client lives for milliseconds, so it spares the runtime its look at cgroups.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Runeward runs commands in a private copy of a folder, through the daemon runewardd.
package main

import (
	"os"

	"github.com/runeward/runeward/client/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
