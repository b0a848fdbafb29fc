package rest

import (
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// inFlight bounds the requests of one lane.
type inFlight struct {
	mu   sync.Mutex
	free int
	// shared lets a tenant take a place only while more are free than it holds, so that some are left for the next.
	shared bool
	held   map[string]int // by tenant
}

func (f *inFlight) enter(tenant string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.free == 0:
		return api.Errorf(control.KindShed, "the server has too many requests in flight").WithFix("try again shortly")
	case f.shared && f.held[tenant] >= f.free:
		return api.Errorf(control.KindShed, "your tenant has its share of the requests in flight").WithFix("try again when one has ended")
	}
	f.free--
	f.held[tenant]++
	return nil
}

func (f *inFlight) leave(tenant string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.free++
	if f.held[tenant]--; f.held[tenant] == 0 {
		delete(f.held, tenant)
	}
}
