package main

import (
	"fmt"
	"math"
	"time"
)

// metric is something that a run measures. Times are in seconds.
type metric string

const (
	rate metric = "calls/s"
	p50  metric = "p50"
	p99  metric = "p99"
)

// sample is what one run measured.
type sample struct {
	Values map[metric]float64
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
	case rate:
		return fmt.Sprintf("%.0f", value)
	default:
		const digits = 3
		nanoseconds := value * float64(time.Second)
		return time.Duration(nanoseconds).Round(time.Duration(math.Pow10(int(math.Log10(nanoseconds+1)) + 1 - digits))).String()
	}
}
