// Runeward runs commands in a private copy of a folder, through the daemon runewardd.
package main

import (
	"os"

	"github.com/runeward/runeward/client/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
