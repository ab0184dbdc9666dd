package main

import (
	"context"
	"errors"
)

// work is what is timed on a cluster that has just started.
type work func(*workload, cluster) (sample, error)

func leaderWrites(w *workload, c cluster) (sample, error)   { return w.writes(c.leaders()) }
func followerWrites(w *workload, c cluster) (sample, error) { return w.writes(c.followers()) }
func leaderReads(w *workload, c cluster) (sample, error)    { return w.reads(c.leaders(), c.leaders()) }

// leaderRewrites first writes every key once.
func leaderRewrites(w *workload, c cluster) (sample, error) {
	if err := w.fill(c.leaders().write); err != nil {
		return sample{}, err
	}
	return leaderWrites(w, c)
}

func followerReads(w *workload, c cluster) (sample, error) {
	return w.reads(c.leaders(), c.followers())
}

// followerReadsAfterWrites times only the reads, each of what was just written on the leader.
func followerReadsAfterWrites(w *workload, c cluster) (sample, error) {
	ctx, leader, follower := context.Background(), c.leaders(), c.followers()
	return measure(func(m *meter) (err error) {
		for i := 0; m.now() < m.until && err == nil; i++ {
			it := w.set(w.items[0], i%w.keys)
			writeErr := leader.write(ctx, it)
			began := m.now()
			err = errors.Join(writeErr, follower.read(ctx, it))
			m.record(began)
		}
		return err
	})
}

func (w *workload) writes(c client) (sample, error) { return w.verified(w.closedLoop(c.write), c) }

// verified measures a driver of writes, and reads them back.
func (w *workload) verified(writes driver, reader client) (sample, error) {
	got, err := measure(writes)
	if err != nil {
		return got, err
	}
	return got, w.readBack(reader.read)
}

func (w *workload) reads(writer, reader client) (sample, error) {
	if err := w.fill(writer.write); err != nil {
		return sample{}, err
	}
	return measure(w.closedLoop(reader.read))
}
