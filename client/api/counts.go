package api

// VerbCounts takes nothing, and returns [Counts].
const VerbCounts = "counts"

// DurationBounds are the upper bounds, in seconds, of [Durations.AtMost].
var DurationBounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 300}

// Counts say what has happened within the caller's reach since the daemon started.
type Counts struct {
	Actions   map[string]map[Verdict]uint64 // by tool
	Durations map[string]Durations          // of the actions that ran, by tool
	Created   uint64                        // Citadels
	Usage     map[string]Usage              // by Charter
}

// Durations is a cumulative histogram.
type Durations struct {
	Count   uint64
	Seconds float64
	AtMost  [len(DurationBounds)]uint64
}
