package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
)

const (
	soakName    = "soak"
	soakKeys    = 1_000_000
	soakPeriods = 12
)

// soak keeps up a full load, and records it period by period.
func soak(dir string, l load) (got sample, err error) {
	t, err := foundTroupe(dir, tableSchema.definition, troupe.Config{})
	if err != nil {
		return got, err
	}
	w, leader := l.prepare(), t.nodes[leaderOf(0)]
	c, firstTerms := tableSchema.typed(leader), t.terms()
	if err := w.fill(c.write); err != nil {
		return got, err
	}
	saved := countSnapshots(leader)
	err = profiled(func() error {
		for range soakPeriods {
			period, err := withPeaks(dir, func() (sample, error) { return measureFor(0, *soakLength/soakPeriods, w.closedLoop(c.write)) })
			if err != nil {
				return err
			}
			period.Values[snapshotCount] = float64(saved.Swap(0))
			got.Periods = append(got.Periods, period)
		}
		return nil
	})
	if err != nil {
		return got, err
	}
	got.Values = summarize(got.Periods)
	got.Values[elections] = float64(t.terms() - firstTerms)
	return got, w.readBack(c.read)
}

func summarize(periods []sample) map[metric]float64 {
	sums := map[metric]float64{}
	for i, period := range periods {
		sums[rate] += period.Values[rate] / soakPeriods
		sums[snapshotCount] += period.Values[snapshotCount]
		peak := func(of, in metric) { sums[in] = max(sums[in], period.Values[of]) }
		switch third := 3 * i / soakPeriods; third {
		case 1:
			peak(memory, middleMemory)
			peak(disk, middleDisk)
		case 2:
			peak(memory, lateMemory)
			peak(disk, lateDisk)
		}
	}
	return sums
}

// terms rises by one with each election in any group, won or not.
func (t *troupeNodes) terms() (sum uint64) {
	highest := map[string]uint64{}
	for _, node := range t.nodes {
		for _, g := range node.Groups() {
			highest[g.Group] = max(highest[g.Group], g.Term)
		}
	}
	for _, term := range highest {
		sum += term
	}
	return sum
}

func countSnapshots(node *troupe.Node) *atomic.Int64 {
	var saved atomic.Int64
	news := node.Subscribe(context.Background())
	go func() {
		for event := range news {
			if event.Kind == events.SnapshotSaved {
				saved.Add(1)
			}
		}
	}()
	return &saved
}

// withPeaks adds to a run the most memory and disk that were in use during it.
func withPeaks(dir string, run func() (sample, error)) (got sample, err error) {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		got, err = run()
	}()
	var peakMemory, peakDisk float64
	var usageErr error
	for tick := time.Tick(250 * time.Millisecond); ; {
		stat, statErr := usage()
		peakMemory, peakDisk = max(peakMemory, float64(stat.ResidentMemory())), max(peakDisk, sizeOf(dir))
		usageErr = cmp.Or(usageErr, statErr)
		select {
		case <-tick:
		case <-finished:
			if err == nil {
				got.Values[memory], got.Values[disk] = peakMemory, peakDisk
			}
			return got, errors.Join(err, usageErr)
		}
	}
}

// sizeOf passes over files that vanish as it looks.
func sizeOf(dir string) (bytes float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}
