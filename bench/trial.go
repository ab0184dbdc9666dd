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
	// rounds and procs are those of the flags, if zero.
	rounds, procs int
}

// entrant is a system at one setting. Of those that share a name, the best counts.
type entrant struct {
	system, name, setting string
	// once is for a long run. It is made midway, with the GOMAXPROCS that suits the first entrant.
	once bool
	// run has a process and a directory to itself, so it need not clean up.
	run func(dir string) (sample, error)
}

// judges reports whether a target is about the named entrant.
func (t trial) judges(name string) bool {
	return slices.ContainsFunc(t.targets, func(t target) bool { return name == t.ours.entrant || name == t.theirs.entrant })
}

func (e entrant) wanted() bool { return slices.Contains(strings.Split(*systems, ","), e.system) }

// series is the runs of one entrant at one GOMAXPROCS.
type series struct {
	entrant
	index, procs int
	samples      []sample
}

// procsToTry has more than the cores too, since an fsync holds on to a thread of Go's.
func (t trial) procsToTry() []int {
	if only := cmp.Or(*procs, t.procs); only > 0 {
		return []int{only}
	}
	return slices.Compact([]int{runtime.NumCPU(), 8})
}

// hold runs each series once a round.
func (t trial) hold(ctx context.Context) (result, error) {
	var regulars, longRuns []*series
	for _, procs := range t.procsToTry() {
		regulars = append(regulars, t.newSeries(procs, false)...)
	}
	total := cmp.Or(t.rounds, *rounds)
	for round := range total {
		if err := t.extend(ctx, regulars); err != nil {
			return result{}, err
		}
		soFar := result{t, regulars}
		regulars = slices.DeleteFunc(slices.Clone(regulars), soFar.outclassed)
		if round == (total-1)/2 {
			longRuns = t.newSeries(soFar.finalists()[0].procs, true)
			if err := t.extend(ctx, longRuns); err != nil {
				return result{}, err
			}
		}
	}
	return result{t, slices.Concat(regulars, longRuns)}, nil
}

func (t trial) newSeries(procs int, once bool) (all []*series) {
	for index, e := range t.entrants {
		if e.wanted() && e.once == once && (!*quick || t.judges(e.name)) {
			all = append(all, &series{entrant: e, index: index, procs: procs})
		}
	}
	return all
}

// extend adds a run to each series, and logs it.
func (t trial) extend(ctx context.Context, all []*series) error {
	for _, s := range all {
		line := fmt.Sprintf("%s: %s (%s)", t.name, s.name, s.settings())
		got, err := runApart(ctx, t.name, s.index, s.procs)
		if err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
		s.samples = append(s.samples, got)
		for _, m := range t.metrics {
			if value, ok := got.Values[m]; ok {
				line += fmt.Sprintf("  %s %s", m, m.format(value))
			}
		}
		fmt.Fprintln(os.Stderr, line)
	}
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
		if s.name == name && (best == nil || by.advantage(s.median(by), best.median(by)) > 1) {
			best = s
		}
	}
	return best
}

// outclassed saves time. An entrant that no target names goes on with its best
// setting alone, and in a quick run the others go on with their best two.
func (r result) outclassed(s *series) bool {
	ahead, by := 0, r.metrics[0]
	for _, other := range r.series {
		if other.name == s.name && by.advantage(other.median(by), s.median(by)) > 1 {
			ahead++
		}
	}
	return !r.judges(s.name) && ahead >= 1 || *quick && ahead >= 2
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
