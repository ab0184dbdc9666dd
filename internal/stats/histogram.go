package stats

import (
	"slices"
	"sync/atomic"
	"time"
)

// bounds are the upper bounds of a Histogram's buckets. One more bucket has none.
var bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// Histogram counts durations with no lock and no allocation. Its zero value is ready.
type Histogram struct {
	buckets [len(bounds) + 1]atomic.Uint64
	// The sum is in microseconds: many slow calls at once would overflow nanoseconds in days.
	micros atomic.Int64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(bounds[:], d)
	h.buckets[bucket].Add(1)
	h.micros.Add(max(0, d+time.Microsecond/2).Microseconds())
}

// Distribution is what a Histogram has counted, in seconds.
type Distribution struct {
	Count uint64
	Sum   float64
	// AtMost maps each bound to the number of durations that did not exceed it.
	AtMost map[float64]uint64
}

// Read may run beside Observe. The buckets always add up to the count.
func (h *Histogram) Read() Distribution {
	d := Distribution{Sum: float64(h.micros.Load()) / 1e6, AtMost: make(map[float64]uint64, len(bounds))}
	for i, bound := range bounds {
		d.Count += h.buckets[i].Load()
		d.AtMost[bound.Seconds()] = d.Count
	}
	d.Count += h.buckets[len(bounds)].Load()
	return d
}
