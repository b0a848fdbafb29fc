package worker

// The roles of runeward-tools that parse HTTP in the daemon's place.
const (
	SocketDoor Role = "door-worker" // answers one Unix user on the daemon's own socket
	TCPDoor    Role = "tcp-worker"  // answers the listeners that systemd passes
)

// CallServe hands a door worker a connection or a listener, with its [DoorSettings]. It returns when that has ended.
const CallServe = "serve"

// DoorSettings are the same in every call to one worker.
type DoorSettings struct {
	Socket string
	Env    []string
}
