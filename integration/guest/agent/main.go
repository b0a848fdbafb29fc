// The agent serves a guest's shell on the serial port that its argument names.
package main

import (
	"log"
	"net/rpc"
	"os"

	"github.com/runeward/runeward/integration/guest"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: agent PORT")
	}
	if err := rpc.Register(guest.Shell{}); err != nil {
		log.Fatal(err)
	}
	port, err := os.OpenFile(os.Args[1], os.O_RDWR, 0)
	if err != nil {
		log.Fatal(err)
	}
	// The host waits for this byte: the kernel drops what arrives while the port is closed.
	if _, err := port.WriteString("\n"); err != nil {
		log.Fatal(err)
	}
	rpc.ServeConn(port)
}
