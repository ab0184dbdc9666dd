package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupe/troupe/internal/stats"
)

// family is one metric, and the way to take its samples from a reading.
type family[Reading any] struct {
	name, help string
	ownLabels  []string // beyond those of its table
	samples    func(r Reading, desc *prometheus.Desc, labels []string) []prometheus.Metric
}

// table is the families that come from one kind of reading, and share its labels.
type table[Reading any] map[*prometheus.Desc]family[Reading]

func newTable[R any](labels []string, families ...family[R]) table[R] {
	t := table[R]{}
	for _, f := range families {
		t[prometheus.NewDesc(f.name, f.help, slices.Concat(labels, f.ownLabels), nil)] = f
	}
	return t
}

func (t table[R]) describe(out chan<- *prometheus.Desc) {
	for desc := range t {
		out <- desc
	}
}

func (t table[R]) collect(out chan<- prometheus.Metric, reading R, labels ...string) {
	for desc, f := range t {
		for _, sample := range f.samples(reading, desc, labels) {
			out <- sample
		}
	}
}

type number interface{ int | int64 | uint64 }

func single[R any](name, help string, sample func(R, *prometheus.Desc, []string) prometheus.Metric) family[R] {
	return family[R]{name: name, help: help, samples: func(r R, desc *prometheus.Desc, labels []string) []prometheus.Metric {
		return []prometheus.Metric{sample(r, desc, labels)}
	}}
}

func scalar[R any, N number](kind prometheus.ValueType, name, help string, value func(R) N) family[R] {
	return single(name, help, func(r R, desc *prometheus.Desc, labels []string) prometheus.Metric {
		return prometheus.MustNewConstMetric(desc, kind, float64(value(r)), labels...)
	})
}

func gauge[R any, N number](name, help string, value func(R) N) family[R] {
	return scalar(prometheus.GaugeValue, name, help, value)
}

func counter[R any](name, help string, value func(R) uint64) family[R] {
	return scalar(prometheus.CounterValue, name, help, value)
}

func flag[R any](name, help string, holds func(R) bool) family[R] {
	return gauge(name, help, func(r R) uint64 { return oneIf(holds(r)) })
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// split is a family with a sample for each value of one more label.
func split[R any](kind prometheus.ValueType, name, label, help string, values func(R) map[string]uint64) family[R] {
	return family[R]{name, help, []string{label}, func(r R, desc *prometheus.Desc, labels []string) (samples []prometheus.Metric) {
		for key, value := range values(r) {
			samples = append(samples, prometheus.MustNewConstMetric(desc, kind, float64(value), append(slices.Clip(labels), key)...))
		}
		return samples
	}}
}

func histogram[R any](name, help string, value func(R) stats.Distribution) family[R] {
	return single(name, help, func(r R, desc *prometheus.Desc, labels []string) prometheus.Metric {
		d := value(r)
		return prometheus.MustNewConstHistogram(desc, d.Count, d.Sum, d.AtMost, labels...)
	})
}

func summary[R any](name, help string, value func(R) (count uint64, sum float64)) family[R] {
	return single(name, help, func(r R, desc *prometheus.Desc, labels []string) prometheus.Metric {
		count, sum := value(r)
		return prometheus.MustNewConstSummary(desc, count, sum, nil, labels...)
	})
}
