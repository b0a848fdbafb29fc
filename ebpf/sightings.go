package ebpf

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The kinds of fence.c.
const (
	kindTally = iota
	kindRefused
)

// Sighting sums up equal attempts to send. An [Open] fence also reports those that passed.
type Sighting struct {
	Destination netip.AddrPort
	Protocol    uint8  // an IPPROTO number
	Program     string // the thread's name, which the sandbox chooses
	Refused     bool
	Count       uint64
}

// Drain returns what the fence has seen since the last call, and how many
// attempts it had no room for. With nothing new it costs one system call.
func (f *Fence) Drain() (sightings []Sighting, lost uint64) {
	f.programs.mu.Lock()
	defer f.programs.mu.Unlock()
	settings, current := f.settings()
	if current && settings.Seen <= f.told {
		return nil, 0
	}
	sightings = f.take()
	for _, sighting := range sightings {
		f.told += sighting.Count
	}
	if current && settings.Seen > f.told {
		lost, f.told = settings.Seen-f.told, settings.Seen
	}
	return sightings, lost
}

// take removes this fence's entries, and those of sealed cgroups, from the
// shared map. An entry that it fails to read shows as loss.
func (f *Fence) take() (sightings []Sighting) {
	table := f.programs.objects.Sightings
	var keys []fenceSighting
	var key fenceSighting
	for err := table.NextKey(nil, &key); err == nil; err = table.NextKey(key, &key) {
		if key.Sandbox == f.id || key.Sandbox == 0 {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		var count uint64
		if table.LookupAndDelete(key, &count) != nil || key.Kind == kindTally || key.Sandbox == 0 || count == 0 {
			continue
		}
		var address [16]byte
		for i, word := range key.Address {
			binary.NativeEndian.PutUint32(address[4*i:], word)
		}
		sightings = append(sightings, Sighting{
			Destination: netip.AddrPortFrom(netip.AddrFrom16(address).Unmap(), key.Port),
			Protocol:    key.Protocol,
			Program:     unix.ByteSliceToString(key.Program[:]),
			Refused:     key.Kind == kindRefused,
			Count:       count,
		})
	}
	return sightings
}
