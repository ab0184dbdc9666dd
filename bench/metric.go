package main

import (
	"fmt"
	"math"
	"time"
)

// metric is something that a run measures. Times are in seconds, and sizes in bytes.
type metric string

const (
	rate    metric = "calls/s"
	p50     metric = "p50"
	p99     metric = "p99"
	elapsed metric = "time"

	cores           metric = "CPU"
	memory          metric = "memory"
	collectedMemory metric = "memory after a collection"
	disk            metric = "disk"

	elections     metric = "elections"
	snapshotCount metric = "snapshots"
	middleMemory  metric = "memory, middle third"
	lateMemory    metric = "memory, last third"
	middleDisk    metric = "disk, middle third"
	lateDisk      metric = "disk, last third"

	saving       metric = "save"
	transferring metric = "join, transfer and load"
	loading      metric = "open and load"
)

// sample is what one run measured.
type sample struct {
	Values  map[metric]float64
	Periods []sample // of a long run
}

// time records how long work takes.
func (s sample) time(m metric, work func() error) error {
	began := time.Now()
	err := work()
	s.Values[m] = time.Since(began).Seconds()
	return err
}

// advantage is above 1 if a is the better figure.
func (m metric) advantage(a, b float64) float64 {
	if m == rate {
		return a / b
	}
	return b / a
}

func (m metric) format(value float64) string {
	switch m {
	case rate, elections, snapshotCount:
		return fmt.Sprintf("%.0f", value)
	case cores:
		return fmt.Sprintf("%.0f%% of a core", 100*value)
	case memory, collectedMemory, disk, middleMemory, lateMemory, middleDisk, lateDisk:
		return fmt.Sprintf("%.0f MB", value/1e6)
	default:
		const digits = 3
		nanoseconds := value * float64(time.Second)
		return time.Duration(nanoseconds).Round(time.Duration(math.Pow10(int(math.Log10(nanoseconds+1)) + 1 - digits))).String()
	}
}
