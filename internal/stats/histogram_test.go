package stats

import (
	"testing"
	"time"
)

func TestHistogramIsCumulativeAndIncludesItsBounds(t *testing.T) {
	var h Histogram
	for _, d := range []time.Duration{0, time.Millisecond, time.Millisecond + 1, 10 * time.Second, time.Minute} {
		h.Observe(d)
	}
	got := h.Read()
	if got.Count != 5 || got.Sum != 70.002 {
		t.Errorf("it counted %d durations, of %v s", got.Count, got.Sum)
	}
	for bound, want := range map[float64]uint64{0.0001: 1, 0.0005: 1, 0.001: 2, 0.0025: 3, 5: 3, 10: 4} {
		if got.AtMost[bound] != want {
			t.Errorf("%d are at most %v s; want %d", got.AtMost[bound], bound, want)
		}
	}
}

func TestObserveAllocatesNothing(t *testing.T) {
	var h Histogram
	if allocations := testing.AllocsPerRun(100, func() { h.Observe(time.Millisecond) }); allocations != 0 {
		t.Errorf("it made %v allocations", allocations)
	}
}
