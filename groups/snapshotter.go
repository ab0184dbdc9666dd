package groups

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sort"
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
	for requests := r.snapshotter.requests; ; requests = nil {
		select {
		case requests <- answers:
		case answer := <-answers:
			return answer.info, answer.err
		case <-r.ctx.Done():
			return snapshots.Info{}, r.notRunning()
		case <-ctx.Done():
			return snapshots.Info{}, context.Cause(ctx)
		}
	}
}

var errNoSnapshots = processors.Invalid.Errorf("the processor has no snapshot operations")

func (r *Replica) takeSnapshots() error {
	s, config := &r.snapshotter, r.engine.config
	for {
		// A large state is saved less often, so that saving it costs a fixed
		// share of what logging does. The jitter keeps replicas out of step.
		limit := max(config.SnapshotLogBytes, 2*s.latest.Load().Size)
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
			r.report(fmt.Errorf("cannot save a snapshot: %w", failure))
		}
		if answers != nil {
			answers <- snapshotAnswer{*s.latest.Load(), failure}
		}
	}
}

func (r *Replica) takeSnapshot() error {
	m := r.machine
	var (
		captured    snapshots.Captured
		index, term uint64
		failure     error
	)
	isNew := func() bool { return index > r.snapshotter.latest.Load().Index }
	r.exclusively(func(err error) { failure = err }, func() (err error) {
		if len(m.processor.Snapshots()) == 0 {
			return errNoSnapshots
		}
		if index, term = m.index, m.term; isNew() {
			captured, err = snapshots.Capture(m.operations())
		}
		return err
	})
	if failure != nil || !isNew() {
		return failure
	}
	if durable, ok := m.processor.(processors.Durable); ok {
		if err := durable.Flush(); err != nil {
			return err
		}
	}
	info, err := r.store.Save(index, term, captured)
	if err != nil {
		return err
	}
	r.snapshotter.latest.Store(&info)
	if err := r.compact(info); err != nil {
		return err
	}
	r.announce(events.RaftEvent{Kind: events.SnapshotSaved, Index: index})
	return nil
}

// compact drops what the snapshot covers, but for its own entry, a tail for
// followers that are a little behind, and what a restoring follower needs next.
func (r *Replica) compact(snapshot snapshots.Info) error {
	keep := r.startOfTail(snapshot.Index, r.engine.config.SnapshotLogBytes/4)
	if l := r.leading.Load(); l != nil {
		// There is a limit, in case that follower never returns.
		affordable := r.startOfTail(snapshot.Index, max(1<<30, 4*snapshot.Size))
		keep = l.followers.needed(affordable, keep)
	}
	return r.log.DropBefore(keep)
}

// startOfTail is the last entry up to index that has at least size bytes after
// it, or else the log's first.
func (r *Replica) startOfTail(index uint64, size int64) uint64 {
	first, _ := r.log.Bounds()
	if first >= index {
		return first
	}
	later := sort.Search(int(index-first), func(i int) bool { return r.log.BytesAfter(first+uint64(i)+1) < size })
	return first + uint64(later)
}
