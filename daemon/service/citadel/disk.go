package citadel

import (
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
)

const (
	freeSpaceFix = "roll back or remove a task, then run `runeward gc --discards`"

	// Space is checked again before the fastest disk could have used up the headroom.
	fastestDisk         = 4 << 30 // bytes a second
	minimumDiskInterval = 5 * time.Millisecond
	maximumDiskInterval = time.Second

	// remeasureAfter catches growth that deletions elsewhere on the disk have masked.
	remeasureAfter = 10 * time.Second
)

// diskMeter bounds an owner's disk use from above. Measuring it walks every
// file, so between walks it charges the owner for all that the disk has lost.
type diskMeter struct {
	mu       sync.Mutex
	used     int64
	free     int64 // on the disk, at the last look
	measured time.Time
}

// headroom returns how many more bytes an owner's commands may write, or why they may write none.
func (s *Service) headroom(a *account) (int64, error) {
	space, err := s.Layout.Space()
	if err != nil {
		return 0, err
	}
	if space.Low() {
		return 0, api.Errorf(api.KindEnvironment, "the disk of %s is nearly full: %d MiB are free, and %d MiB are kept for commits and records",
			s.StateDir, space.Free>>20, space.Reserve()>>20).WithFix(freeSpaceFix)
	}
	headroom, allowance := space.Free-space.Reserve(), s.config.Load().Allowance(a.patron()).Disk
	if allowance == 0 {
		return headroom, nil
	}
	meter := &a.shared.meter
	meter.mu.Lock()
	defer meter.mu.Unlock()
	meter.used, meter.free = meter.used+max(meter.free-space.Free, 0), space.Free
	if meter.used >= allowance || time.Since(meter.measured) > remeasureAfter {
		meter.used = 0
		for _, member := range s.household(a.patron()) {
			meter.used += s.Layout.Usage(member.uid)
		}
		meter.measured = time.Now()
	}
	if meter.used >= allowance {
		return 0, api.Errorf(api.KindBudget, "your tasks have used up your disk allowance of %d MiB", allowance>>20).WithFix(freeSpaceFix)
	}
	return min(headroom, allowance-meter.used), nil
}

func nextDiskCheck(headroom int64) time.Duration {
	return min(max(time.Duration(float64(headroom)/fastestDisk*float64(time.Second)), minimumDiskInterval), maximumDiskInterval)
}
