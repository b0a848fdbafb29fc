package tree

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// InParallel calls do for each index below count, and starts no more calls after an error.
func InParallel(count int, do func(i int) error) error {
	if count == 1 {
		return do(0)
	}
	var group errgroup.Group
	var taken atomic.Int64
	for range min(count, max(runtime.GOMAXPROCS(0), 2), 16) {
		group.Go(func() error {
			for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
				if err := do(i - 1); err != nil {
					taken.Store(int64(count))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
