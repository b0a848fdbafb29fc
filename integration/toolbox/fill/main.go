// Command fill installs the real agents and a minimal Debian for the tests, which have no network.
package main

import (
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/integration/toolbox"
)

func main() {
	log.SetFlags(0)
	box, err := toolbox.Open()
	if err == nil {
		var filling errgroup.Group // side by side, since both mostly wait for downloads
		for _, fill := range []func() (string, error){box.Agents, box.Inspector, box.Debian} {
			filling.Go(func() error {
				_, err := fill()
				return err
			})
		}
		err = filling.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}
