package network

import (
	"testing"
	"time"
)

func BenchmarkWake(b *testing.B) {
	w := newWorld(b)
	for name, mode := range map[string]Mode{"proxied": Proxied, "none": None, "open": Open} {
		b.Run(name, func(b *testing.B) {
			var create, fence, closing time.Duration
			timed := func(total *time.Duration, step func()) {
				start := time.Now()
				step()
				*total += time.Since(start)
			}
			for b.Loop() {
				var n *Network
				cgroup := newCgroup(b, ownCgroup())
				timed(&create, func() { n = must(w.manager.Create(mode)) })
				timed(&fence, func() { succeed(b, n.Fence(cgroup)) })
				timed(&closing, func() { succeed(b, n.Close()) })
				w.manager.background.Wait()
			}
			for unit, total := range map[string]time.Duration{"create-µs": create, "fence-µs": fence, "close-µs": closing} {
				b.ReportMetric(float64(total.Microseconds())/float64(b.N), unit)
			}
		})
	}
}

func BenchmarkDownload(b *testing.B) {
	w := newWorld(b)
	for name, mode := range map[string]Mode{"proxied": Proxied, "open": Open} {
		for _, scheme := range []string{"http", "https"} {
			b.Run(name+"/"+scheme, func(b *testing.B) {
				box := w.newBox(b, mode)
				b.SetBytes(1 << 30)
				for b.Loop() {
					box.expect("[done]", curl("-o", "/dev/null", scheme+"://ok.test/?mib=1024")...)
				}
			})
		}
	}
}
