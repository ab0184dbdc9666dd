package main

import (
	"errors"
	"math"
	"sync/atomic"
	"time"
)

// A latency's bucket is the top of its float32, which keeps it to within 0.4%.
const bucketShift = 16

// meter counts the calls that end within a window, in constant memory.
type meter struct {
	start       time.Time
	from, until time.Duration
	buckets     [1 << (31 - bucketShift)]atomic.Int64
}

// driver makes calls until the meter's window closes, and waits for them.
type driver func(*meter) error

// measure times a driver for the usual duration, after a warm-up.
func measure(drive driver) (got sample, err error) {
	err = profiled(func() error {
		got, err = measureFor(max(*duration/4, 150*time.Millisecond), *duration, drive)
		return err
	})
	return got, err
}

func measureFor(warmUp, length time.Duration, drive driver) (sample, error) {
	m := &meter{start: time.Now(), from: warmUp, until: warmUp + length}
	if err := drive(m); err != nil {
		return sample{}, err
	}
	var calls int64
	for i := range m.buckets {
		calls += m.buckets[i].Load()
	}
	if calls == 0 {
		return sample{}, errors.New("no call finished in time")
	}
	return sample{Values: map[metric]float64{
		rate: float64(calls) / length.Seconds(), p50: m.latencyAt(calls / 2), p99: m.latencyAt(calls * 99 / 100),
	}}, nil
}

func (m *meter) now() time.Duration { return time.Since(m.start) }

// record notes a call that has just ended, and returns the time.
func (m *meter) record(began time.Duration) time.Duration {
	ended := m.now()
	if m.from <= ended && ended < m.until {
		m.buckets[math.Float32bits(float32(ended-began))>>bucketShift].Add(1)
	}
	return ended
}

// latencyAt is the latency, in seconds, that rank calls were quicker than.
func (m *meter) latencyAt(rank int64) float64 {
	for bucket := uint32(0); ; bucket++ {
		if rank -= m.buckets[bucket].Load(); rank < 0 {
			middle := bucket<<bucketShift | 1<<(bucketShift-1)
			return time.Duration(math.Float32frombits(middle)).Seconds()
		}
	}
}
