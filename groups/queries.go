package groups

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/troupe/troupe/processors"
)

// Consistency says how new the state that answers a read must be.
type Consistency string

// The consistencies. The empty one is Linearizable.
const (
	// Linearizable sees every write that was acknowledged before the read began.
	Linearizable Consistency = "linearizable"
	// Lease is Linearizable without a round trip to the voters, so long as no
	// node's monotonic clock stops or drifts by more than a tenth.
	Lease Consistency = "lease"
	// Stale sees whatever the local replica has applied, and needs no leader.
	Stale Consistency = "stale"
)

// Check refuses an unknown Consistency.
func (c Consistency) Check() error {
	switch c {
	case "", Linearizable, Lease, Stale:
		return nil
	}
	return processors.Invalid.Errorf("consistency %.80q is none of %s, %s and %s", string(c), Linearizable, Lease, Stale)
}

// Query is one read.
type Query struct {
	Op   string
	Data []byte
}

// Read answers queries from the local state, once that is new enough. It calls
// done once, with the verdict Served or Refused.
func (r *Replica) Read(c Consistency, queries []Query, done func(Outcome)) {
	await := func(point readPoint, err error) {
		if err == nil {
			err = r.queries.add(pendingQueries{index: point.index, queries: queries, done: done})
		}
		if err != nil {
			done(Refusal(err))
		}
	}
	if err := r.notRunning(); err != nil || c == Stale {
		await(readPoint{}, err)
	} else {
		r.readPoint(c == Lease, await)
	}
}

const maxPendingQueries = 1 << 16

// queryQueue holds reads until the state reaches their index.
type queryQueue struct {
	wake  chan struct{}
	count atomic.Int64 // of queries that wait or run

	mu      sync.Mutex
	pending []pendingQueries
	closed  error
}

type pendingQueries struct {
	index   uint64
	queries []Query
	done    func(Outcome)
}

func newQueryQueue() queryQueue { return queryQueue{wake: make(chan struct{}, 1)} }

func (q *queryQueue) add(p pendingQueries) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed != nil:
		return q.closed
	case q.count.Load() >= maxPendingQueries:
		return errors.New("too many reads are waiting for the replica")
	}
	q.pending = append(q.pending, p)
	q.count.Add(int64(len(p.queries)))
	signal(q.wake)
	return nil
}

// advance is called after the applied index has risen.
func (q *queryQueue) advance() {
	if q.count.Load() > 0 {
		signal(q.wake)
	}
}

// next returns the first read that the state at index can answer. It stays the
// queue's until it is finished, so that close answers it if its query hangs.
func (q *queryQueue) next(index uint64) (queries []Query, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.pending, func(p pendingQueries) bool { return p.index <= index })
	if i < 0 {
		return nil, false
	}
	q.pending[0], q.pending[i] = q.pending[i], q.pending[0]
	return q.pending[0].queries, true
}

func (q *queryQueue) finish(outcome Outcome) {
	q.mu.Lock()
	if q.closed != nil {
		q.mu.Unlock()
		return
	}
	finished := q.pending[0]
	q.pending[0], q.pending = pendingQueries{}, q.pending[1:]
	q.count.Add(-int64(len(finished.queries)))
	q.mu.Unlock()
	finished.done(outcome)
}

func (q *queryQueue) close(cause error) {
	q.mu.Lock()
	pending := q.pending
	q.pending, q.closed = nil, cause
	q.mu.Unlock()
	for _, p := range pending {
		p.done(Refusal(cause))
	}
}

// serveQueries runs queries on the replica's own goroutine, so that one which
// hangs holds no caller past its deadline, and is seen by the watchdog.
func (r *Replica) serveQueries() error {
	for {
		if queries, found := r.queries.next(r.applied.Load()); found {
			r.queries.finish(r.runQueries(queries))
			continue
		}
		select {
		case <-r.ctx.Done():
			return nil
		case <-r.queries.wake:
		}
	}
}

func (r *Replica) runQueries(queries []Query) Outcome {
	m := r.machine
	m.busy.Add(1)
	defer m.busy.Add(-1)
	results := make([]Result, len(queries))
	for i, q := range queries {
		m.mu.RLock()
		running := r.ctx.Err() == nil
		if running {
			results[i] = m.query(q)
		}
		m.mu.RUnlock()
		if !running {
			return Refusal(fmt.Errorf("cannot read: %w", r.notRunning()))
		}
		m.steps.Add(1)
	}
	return Outcome{Verdict: Served, Results: results}
}
