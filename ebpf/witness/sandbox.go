package witness

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	cilium "github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/ebpf"
)

// maxRemembered bounds [Sandbox.remembered].
const maxRemembered = 4096

// Sandbox is the witness's hold on one cgroup and its descendants. It is safe for concurrent use.
type Sandbox struct {
	witness *Witness
	id      uint32
	cgroup  uint64

	mu     sync.Mutex
	places []witnessPlaceKey
	// remembered keeps a long connection's opener, which any sandbox's newer
	// connections can push out of the kernel's table.
	remembered map[witnessConnection]Opener
}

// Attach notes the connections that are opened in the cgroup v2 directory dir from now on.
func (w *Witness) Attach(dir string) (*Sandbox, error) {
	cgroup, err := ebpf.AttachCgroup(dir, map[cilium.AttachType]*cilium.Program{
		cilium.AttachCGroupSockOps:    w.objects.WitnessSocket,
		cilium.AttachCGroupInetEgress: w.objects.WitnessPacket,
	})
	if err != nil {
		return nil, err
	}
	s := &Sandbox{witness: w, id: w.lastID.Add(1), cgroup: cgroup, remembered: map[witnessConnection]Opener{}}
	if err := s.reset(); err != nil {
		return nil, fmt.Errorf("configure the witness of %s: %w", dir, err)
	}
	return s, nil
}

func (s *Sandbox) reset() error {
	return s.witness.objects.Sandboxes.Update(s.cgroup, &witnessSandbox{Id: uint64(s.id)}, cilium.UpdateExist)
}

// Close forgets the sandbox's places. The rest goes with its cgroup.
func (s *Sandbox) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.places {
		err = errors.Join(err, s.witness.objects.Places.Delete(&key))
	}
	s.places = nil
	return err
}

// Opener is the process that opened a connection, as it was then.
type Opener struct {
	Program    string // by the name that it gave itself
	PID        uint32 // as the sandbox sees it
	Executable FileID
	Socket     uint64 // the inode number
}

// Opener finds a TCP connection by the peer that its accepting side sees, and
// by the destination that it was opened to.
func (s *Sandbox) Opener(from, to netip.AddrPort) (Opener, bool) {
	key := witnessConnection{Sandbox: uint64(s.id), From: words(from.Addr()), To: words(to.Addr()), FromPort: from.Port(), ToPort: to.Port()}
	s.mu.Lock()
	defer s.mu.Unlock()
	var found witnessOpener
	if s.witness.objects.Connections.Lookup(&key, &found) == nil {
		if len(s.remembered) >= maxRemembered {
			clear(s.remembered)
		}
		s.remembered[key] = Opener{
			Program: unix.ByteSliceToString(found.Program[:]), PID: found.Pid, Executable: FileID(found.Executable), Socket: found.Socket,
		}
	}
	opener, ok := s.remembered[key]
	return opener, ok
}

func words(address netip.Addr) (words [4]uint32) {
	bytes := address.As16()
	for i := range words {
		words[i] = binary.NativeEndian.Uint32(bytes[4*i:])
	}
	return words
}

// Knock sums up one program's refused connections to a port of loopback.
type Knock struct {
	Port    uint16
	Program string
	Count   int
}

// Knocks drains the refused connections to ports that have not been listened on
// or answered since. With none it costs one system call.
func (s *Sandbox) Knocks() (knocks []Knock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var held witnessSandbox
	if s.witness.objects.Sandboxes.Lookup(s.cgroup, &held) != nil {
		return nil
	}
	for _, knock := range held.Knocks {
		if knock.Port != 0 {
			knocks = append(knocks, Knock{Port: uint16(knock.Port), Program: unix.ByteSliceToString(knock.Program[:]), Count: int(knock.Count)})
		}
	}
	if len(knocks) > 0 {
		_ = s.reset() // the cgroup may have gone meanwhile
	}
	slices.SortFunc(knocks, func(a, b Knock) int { return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Program, b.Program)) })
	return knocks
}
