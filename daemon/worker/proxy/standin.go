package proxy

import (
	"hash/fnv"
	"net/netip"
	"sync"
)

// Stand-ins fill 198.18.1.0 to 198.18.255.255, part of a range that no real host has.
const (
	standInFirst, standInSecond = 198, 18
	firstSlot                   = 1 << 8
	slotCount                   = 1<<16 - firstSlot

	maxNames = 1 << 15
)

// standIns gives each name that a sandbox looks up an address of its own.
//
// An address is never taken back, since a program may cache it for ever; a full
// table refuses new names. It follows from the name's hash, so one that was
// cached before the table was made almost surely means the same name, or none.
type standIns struct {
	mu    sync.Mutex
	slots map[string]uint16
	names map[uint16]string
}

// address returns name's stand-in, unless the table is full.
func (t *standIns) address(name string) (netip.Addr, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slot, known := t.slots[name]
	if !known {
		if len(t.slots) == maxNames {
			return netip.Addr{}, false
		}
		if t.slots == nil {
			t.slots, t.names = map[string]uint16{}, map[uint16]string{}
		}
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(name))
		for slot = uint16(firstSlot + hash.Sum32()%slotCount); t.names[slot] != ""; {
			slot = max(slot+1, firstSlot)
		}
		t.slots[name], t.names[slot] = slot, name
	}
	return netip.AddrFrom4([4]byte{standInFirst, standInSecond, byte(slot >> 8), byte(slot)}), true
}

// host returns the name that address stands for, or else the address as text.
// A stand-in that was never given out is stale.
func (t *standIns) host(address netip.Addr) (host string, stale bool) {
	bytes := address.As4()
	if bytes[0] != standInFirst || bytes[1] != standInSecond {
		return address.String(), false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if name := t.names[uint16(bigEndian(bytes[2:]))]; name != "" {
		return name, false
	}
	return address.String(), true
}
