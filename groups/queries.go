package groups

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/troupe/troupe/internal/wake"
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

	running atomic.Bool
}

// Running reports whether the processor is at work on the query.
func (q *Query) Running() bool { return q.running.Load() }

// Read answers queries from the local state, once that is new enough. It calls
// done once. If the verdict is Served, the results are those of the first
// queries, or of all unless they are very large. If it is Refused, a result with
// an error marks a query that hung, and must not be tried again.
func (r *Replica) Read(c Consistency, queries []Query, done func(Outcome)) {
	await := func(point readPoint, err error) {
		if err == nil {
			err = r.queries.add(pendingQueries{index: point.index, queries: queries, done: done})
		}
		if err != nil {
			done(Refusal(err))
		}
	}
	switch err := r.notRunning(); {
	case err == nil && c != Stale:
		r.findReadPoint(c == Lease, await)
	case err == nil && r.applied.Load() == 0:
		done(Refusal(errors.New("the replica is still empty"))) // Its answers would be not old, but misleading.
	default:
		await(readPoint{}, err)
	}
}

const (
	maxPendingQueries = 1 << 16
	// maxAnswerBytes ends a batch of queries early.
	maxAnswerBytes = 16 << 20
)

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
	wake.Signal(q.wake)
	return nil
}

// advance is called after the applied index has risen.
func (q *queryQueue) advance() {
	if q.count.Load() > 0 {
		wake.Signal(q.wake)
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
		outcome := Refusal(cause)
		for i := range p.queries {
			if p.queries[i].Running() && errors.Is(cause, ErrStalled) {
				outcome.Results = append(make([]Result, i), Result{Err: processors.Unavailable.Errorf("query %s hung: %v", p.queries[i].Op, cause)})
			}
		}
		p.done(outcome)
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
	results := make([]Result, 0, len(queries))
	for size := 0; len(results) < len(queries) && size < maxAnswerBytes; m.steps.Add(1) {
		result, err := r.runQuery(&queries[len(results)])
		if err != nil {
			return Refusal(err)
		}
		results, size = append(results, result), size+len(result.Data)
	}
	return Outcome{Verdict: Served, Results: results}
}

func (r *Replica) runQuery(q *Query) (Result, error) {
	r.machine.mu.RLock()
	defer r.machine.mu.RUnlock()
	if r.ctx.Err() != nil {
		return Result{}, r.notRunning()
	}
	q.running.Store(true)
	defer q.running.Store(false)
	return r.machine.query(q), nil
}
