package citadel

import (
	"testing"
	"time"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
)

func TestOnlyATrustedCharterLengthensTheIdleTimeout(t *testing.T) {
	layer := func(minutes time.Duration, trusted, ceiling bool) policy.Layer {
		return policy.Layer{Charter: &charter.Charter{Workspace: charter.Workspace{IdleTimeout: minutes * time.Minute}}, Trusted: trusted, Ceiling: ceiling}
	}
	for minutes, layers := range map[time.Duration][]policy.Layer{
		10: {layer(0, true, false), layer(60, false, false), layer(60, false, true)},
		2:  {layer(60, true, false), layer(2, false, false)},
		60: {layer(60, true, false)},
		30: {layer(30, false, true), layer(60, true, false)},
	} {
		if got := idleTimeout(layers, 10*time.Minute); got != minutes*time.Minute {
			t.Errorf("got %v, want %d minutes", got, minutes)
		}
	}
}
