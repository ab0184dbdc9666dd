package groups

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// snapshotter decides when the replica takes a snapshot.
type snapshotter struct {
	latest   atomic.Pointer[snapshots.Info]
	due      chan struct{}
	requests chan chan<- snapshotAnswer

	// Applied bytes since the last attempt, and how many call for the next.
	grown, limit atomic.Int64
}

type snapshotAnswer struct {
	info snapshots.Info
	err  error
}

func newSnapshotter() snapshotter {
	return snapshotter{due: make(chan struct{}, 1), requests: make(chan chan<- snapshotAnswer)}
}

// count notes an applied entry, and reports whether a snapshot is due.
func (s *snapshotter) count(dataBytes int) bool {
	const entryOverhead = 64
	return s.grown.Add(int64(dataBytes)+entryOverhead) >= s.limit.Load()
}

// Snapshot saves the state as of now, compacts the log, and waits for both.
func (r *Replica) Snapshot(ctx context.Context) (snapshots.Info, error) {
	if err := r.notRunning(); err != nil {
		return snapshots.Info{}, err
	}
	answers := make(chan snapshotAnswer, 1)
	requests := r.snapshotter.requests
	for {
		select {
		case requests <- answers:
			requests = nil // Ask once, then wait.
		case answer := <-answers:
			return answer.info, answer.err
		case <-r.ctx.Done():
			return snapshots.Info{}, r.notRunning()
		case <-ctx.Done():
			return snapshots.Info{}, context.Cause(ctx)
		}
	}
}

func (r *Replica) takeSnapshots() error {
	s, config := &r.snapshotter, r.engine.config
	for {
		// A large state is saved less often, so that saving it costs a fixed
		// share of what logging does. The jitter keeps replicas out of step.
		latest := s.latest.Load()
		limit := max(config.SnapshotLogBytes, 2*(latest.Size-latest.Linked))
		s.limit.Store(limit + rand.Int64N(limit/4+1))
		var answers chan<- snapshotAnswer
		select {
		case <-r.ctx.Done():
			return nil
		case answers = <-s.requests:
		case <-time.After(config.SnapshotInterval + rand.N(config.SnapshotInterval/4+1)):
		case <-s.due:
			if s.grown.Load() < s.limit.Load() {
				continue
			}
		}
		s.grown.Store(0)
		// The log still holds everything, so a failed snapshot halts nothing.
		var failure error
		r.guard(func(err error) { failure = err }, r.takeSnapshot)
		if failure != nil && !errors.Is(failure, errNoSnapshots) && r.ctx.Err() == nil {
			r.lineage.tally.snapshotFailures.Add(1)
			r.report(fmt.Errorf("cannot save a snapshot: %w", failure))
		}
		if answers != nil {
			answers <- snapshotAnswer{*s.latest.Load(), failure}
		}
	}
}

func (r *Replica) takeSnapshot() (failure error) {
	m, began := r.machine, time.Now()
	var c *capture
	r.exclusively(func(err error) { failure = err }, func() (err error) {
		c, err = m.capture(r.snapshotter.latest.Load().Index)
		return err
	})
	if failure != nil || c == nil {
		return failure
	}
	defer r.reportIfSlow("saving a snapshot")()
	if durable, ok := m.processor.(processors.Durable); ok {
		if err := durable.Flush(); err != nil {
			return err
		}
	}
	info, err := r.store.Save(c.index, c.term, c.Captured)
	if err != nil {
		return err
	}
	r.snapshotter.latest.Store(&info)
	if err := r.compact(info); err != nil {
		return err
	}
	r.lineage.tally.countSnapshot(time.Since(began))
	r.announce(events.RaftEvent{Kind: events.SnapshotSaved, Index: c.index})
	return nil
}
