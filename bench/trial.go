package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

// trial is one case: entrants that take turns at the same work.
type trial struct {
	name     string
	metrics  []metric // the first ranks an entrant's settings
	entrants []entrant
	targets  []target
	rounds   int // if not that of the flag
}

// entrant is a system at one setting. Of those that share a name, the best counts.
type entrant struct {
	system, name, setting string
	// run has a process and a directory to itself, so it need not clean up.
	run func(dir string) (sample, error)
}

func (e entrant) wanted() bool { return slices.Contains(strings.Split(*systems, ","), e.system) }

// series is the runs of one entrant at one GOMAXPROCS.
type series struct {
	entrant
	index, procs int
	samples      []sample
}

// procsToTry has more than the cores too, since an fsync holds on to a thread of Go's.
func procsToTry() []int {
	if *procs > 0 {
		return []int{*procs}
	}
	return slices.Compact([]int{runtime.NumCPU(), 8})
}

// hold runs each series once a round.
func (t trial) hold(ctx context.Context) (result, error) {
	r := result{trial: t}
	for _, procs := range procsToTry() {
		for index, e := range t.entrants {
			if e.wanted() {
				r.series = append(r.series, &series{entrant: e, index: index, procs: procs})
			}
		}
	}
	for range cmp.Or(t.rounds, *rounds) {
		for _, s := range r.series {
			if err := t.extend(ctx, s); err != nil {
				return r, err
			}
		}
		if *quick {
			r.series = slices.DeleteFunc(slices.Clone(r.series), r.outclassed)
		}
	}
	return r, nil
}

// extend adds a run to s, and logs it.
func (t trial) extend(ctx context.Context, s *series) error {
	label := fmt.Sprintf("%s: %s (%s)", t.name, s.name, s.settings())
	got, err := runApart(ctx, t.name, s.index, s.procs)
	if err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	s.samples = append(s.samples, got)
	for _, m := range t.metrics {
		if value, ok := got.Values[m]; ok {
			label += fmt.Sprintf("  %s %s", m, m.format(value))
		}
	}
	fmt.Fprintln(os.Stderr, label)
	return nil
}

func (s *series) settings() string {
	return strings.TrimPrefix(fmt.Sprintf("%s, %d procs", s.setting, s.procs), ", ")
}

// values are sorted.
func (s *series) values(m metric) (values []float64) {
	for _, run := range s.samples {
		if value, ok := run.Values[m]; ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

func (s *series) median(m metric) float64 {
	values := s.values(m)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// result is a trial that has been held.
type result struct {
	trial
	series []*series
}

// best returns nil if no entrant of that name has run.
func (r result) best(name string, by metric) (best *series) {
	for _, s := range r.series {
		if s.name == name && len(s.samples) > 0 && (best == nil || by.advantage(s.median(by), best.median(by)) > 1) {
			best = s
		}
	}
	return best
}

// outclassed reports whether two other settings of the same entrant are ahead of s.
func (r result) outclassed(s *series) bool {
	ahead, by := 0, r.metrics[0]
	for _, other := range r.series {
		if other.name == s.name && by.advantage(other.median(by), s.median(by)) > 1 {
			ahead++
		}
	}
	return ahead >= 2
}

// finalists are the best series of each name.
func (r result) finalists() (finalists []*series) {
	for _, e := range r.entrants {
		if s := r.best(e.name, r.metrics[0]); s != nil && !slices.Contains(finalists, s) {
			finalists = append(finalists, s)
		}
	}
	return finalists
}
