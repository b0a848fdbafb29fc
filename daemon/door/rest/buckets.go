package rest

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// maxBuckets bounds memory. The bucket that has been unused longest goes first, and is the likeliest to be full.
const maxBuckets = 1 << 14

// buckets has a token bucket for each key, with a burst of twice the rate.
type buckets struct {
	mu    sync.Mutex
	rate  float64
	byKey *simplelru.LRU[string, *rate.Limiter]
}

// newBuckets returns nil for no limit.
func newBuckets(perSecond float64) *buckets {
	if perSecond <= 0 {
		return nil
	}
	byKey, _ := simplelru.NewLRU[string, *rate.Limiter](maxBuckets, nil) // the size is positive
	return &buckets{rate: perSecond, byKey: byKey}
}

func (b *buckets) take(key string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	bucket, known := b.byKey.Get(key)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(b.rate), int(min(math.Ceil(2*b.rate), math.MaxInt32)))
		b.byKey.Add(key, bucket)
	}
	return bucket.Allow()
}
