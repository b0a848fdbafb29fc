package charter

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/runeward/runeward/client/api"
)

// MaxLoopThreshold bounds how many failures must be remembered for one action.
const MaxLoopThreshold = 1000

// Rationing is what a Citadel may use up. Zero means no limit.
type Rationing struct {
	WallClock      time.Duration // counted from its creation
	MaxExecs       int
	EgressRequests int
	Loops          []Loop // at most one from each Charter
	MaxTokens      int64
	MaxCostUSD     float64
	Memory         int64 // bytes
	CPUs           float64
}

// Loop blocks a Citadel for good once one action has failed Threshold times within Window.
type Loop struct {
	Window    time.Duration
	Threshold int
}

// rationingKeys is the section as it is written.
type rationingKeys struct {
	WallClock      time.Duration `toml:"wall_clock"`
	MaxExecs       int           `toml:"max_execs"`
	EgressRequests int           `toml:"egress_requests"`
	LoopWindow     time.Duration `toml:"loop_window"`
	LoopThreshold  int           `toml:"loop_threshold"`
	MaxTokens      int64         `toml:"max_tokens"`
	MaxCostUSD     float64       `toml:"max_cost_usd"`
	Memory         string        `toml:"memory"`
	CPUs           float64       `toml:"cpus"`
}

func (d *document) checkRationing(keys rationingKeys, r *Rationing) error {
	*r = Rationing{
		WallClock: keys.WallClock, MaxExecs: keys.MaxExecs, EgressRequests: keys.EgressRequests,
		MaxTokens: keys.MaxTokens, MaxCostUSD: keys.MaxCostUSD, CPUs: keys.CPUs,
	}
	return cmp.Or(
		d.checkLoop(keys, r),
		d.checkMemory(keys.Memory, &r.Memory),
		d.checkAmount("rationing.max_cost_usd", r.MaxCostUSD, math.SmallestNonzeroFloat64, 1e9, "dollars, such as 2.50"),
		d.checkAmount("rationing.cpus", r.CPUs, api.LeastCPU, api.MostCPU, "cores from 0.01 up, such as 1.5"))
}

func (d *document) checkLoop(keys rationingKeys, r *Rationing) error {
	const window, threshold = "rationing.loop_window", "rationing.loop_threshold"
	const fix = "set both, such as 5 failures in \"2m\", or neither"
	loop := Loop{keys.LoopWindow, keys.LoopThreshold}
	switch {
	case loop.Threshold > MaxLoopThreshold:
		return d.invalid(threshold, "is out of range").WithFix("use at most %d", MaxLoopThreshold)
	case loop == Loop{}:
		return nil
	case loop.Window == 0:
		return d.invalid(threshold, "needs a loop_window").WithFix(fix)
	case loop.Threshold == 0:
		return d.invalid(window, "needs a loop_threshold").WithFix(fix)
	}
	r.Loops = []Loop{loop}
	return nil
}

func (d *document) checkMemory(written string, bytes *int64) (err error) {
	*bytes, err = units.RAMInBytes(cmp.Or(written, "0"))
	// "0.5" rounds to no bytes, and must not pass for no limit.
	if limited := strings.ContainsAny(written, "123456789"); err != nil || *bytes < 0 || limited && *bytes < api.LeastMemory {
		return d.invalid("rationing.memory", "%.80q is not a size of %dm or more", written, api.LeastMemory>>20).
			WithFix(`write it as "768m" or "3g"`)
	}
	return nil
}

func (d *document) checkAmount(place string, value, least, most float64, unit string) error {
	if value == 0 || value >= least && value <= most {
		return nil
	}
	return d.invalid(place, "is out of range").WithFix("use a number of %s, or 0 for no limit", unit)
}
