package main

// target bounds the ratio of one of Troupe's figures to another figure of the same trial.
// With no other figure, the bound is on Troupe's own.
type target struct {
	about        string
	ours, theirs figure
	// bound is the least ratio for a rate, and the greatest for anything else.
	bound float64
}

// unbounded is the bound of a rate that is only reported.
const unbounded = -1

// figure is an entrant's median, at the setting that is best by rankedBy.
type figure struct {
	entrant          string
	metric, rankedBy metric
}

func versus(about string, m metric, ours, theirs string, bound float64) target {
	return target{about, figure{ours, m, m}, figure{theirs, m, m}, bound}
}

// at compares each side where it is best by another metric.
func (t target) at(best metric) target {
	t.ours.rankedBy, t.theirs.rankedBy = best, best
	return t
}

func (r result) lookUp(f figure) (value float64, measured bool) {
	s := r.best(f.entrant, f.rankedBy)
	if s == nil {
		return 0, false
	}
	return s.median(f.metric), true
}

// judge compares a ratio with the bound.
func (t target) judge(ratio float64) (relation string, met bool) {
	if t.ours.metric == rate {
		return "≥", ratio >= t.bound
	}
	return "≤", ratio <= t.bound
}
