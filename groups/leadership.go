package groups

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/wake"
)

const (
	// What arrives while this many entries are in flight shares the next one.
	maxEntriesInFlight = 16
	maxEntryBytes      = 1 << 20
	maxQueuedBytes     = 64 << 20
)

var (
	errDeposed   = errors.New("the leader lost its office")
	errQueueFull = errors.New("the leader's queue is full")
)

// leadership is one term of office. It turns batches into entries, and answers
// their senders from the state machine: Raft's futures may never resolve.
type leadership struct {
	replica *Replica
	term    uint64
	ctx     context.Context
	end     context.CancelCauseFunc

	// opened is closed once the term's first entry is applied. Only then are the
	// commit index, the elapsed time and the version known to be the group's latest.
	opened chan struct{}
	rewake chan struct{} // wake may have changed
	holder chan struct{} // has a token while the log is held; see hold
	// errands are run as goroutines of the replica.
	errands chan func() error

	mu          sync.Mutex
	queue       []proposal
	queuedBytes int
	serial      uint64
	inFlight    map[uint64][]proposal // by serial
	clockOffset time.Duration         // elapsed time, less our monotonic clock
	// busySince is when an entry was last applied, or work came after that. It is nil while there is none.
	busySince *time.Duration
	version   uint32
	wake      wakeTime

	commitWaiters []commitWaiter

	growth    broadcast // of the log
	rounds    rounds
	restorers restorers
}

type proposal struct {
	batch Batch
	size  int
	done  func(Outcome)
}

// appliedEntry is what the state machine tells the leader that proposed an entry.
type appliedEntry struct {
	term, serial uint64
	outcomes     []Outcome
	elapsed      time.Duration
	version      uint32
	wake         wakeTime
}

func newLeadership(r *Replica, term uint64) *leadership {
	l := &leadership{
		replica: r, term: term,
		opened: make(chan struct{}), rewake: make(chan struct{}, 1), holder: make(chan struct{}, 1),
		inFlight: map[uint64][]proposal{}, errands: make(chan func() error),
	}
	l.ctx, l.end = context.WithCancelCause(r.ctx)
	r.spawn(l.serve)
	return l
}

func (l *leadership) serve() error {
	defer l.release()
	l.mu.Lock()
	l.send(entry{}, nil)
	l.mu.Unlock()
	select {
	case <-l.ctx.Done():
		return nil
	case <-l.opened:
	}
	l.nextRound()
	l.performDuties()
	return nil
}

// release answers everyone who still waits for this term.
func (l *leadership) release() {
	cause := context.Cause(l.ctx)
	l.mu.Lock()
	queue, inFlight := l.queue, l.inFlight
	l.queue, l.inFlight = nil, nil
	for _, w := range l.commitWaiters {
		w.call.Fail(cause)
	}
	l.commitWaiters = nil
	l.mu.Unlock()
	for _, proposals := range inFlight {
		for _, p := range proposals {
			p.done(Doubt(cause))
		}
	}
	for _, p := range queue {
		p.done(Refusal(cause))
	}
	l.abandonRounds(cause)
}

// office returns the replica's leadership, or why it has none.
func (r *Replica) office() (*leadership, error) {
	if err := r.notRunning(); err != nil {
		return nil, err
	}
	l := r.leading.Load()
	if l == nil || l.ctx.Err() != nil {
		return nil, fmt.Errorf("%s is not the leader", r.engine.self.Node)
	}
	return l, nil
}

func (e *Engine) office(group string) (*leadership, error) {
	if r := e.replica(group); r != nil {
		return r.office()
	}
	return nil, fmt.Errorf("%s is not registered on %s", group, e.self.Node)
}

// Leading returns the term in which this replica believes that it leads, or 0.
func (r *Replica) Leading() uint64 {
	if l, err := r.office(); err == nil {
		return l.term
	}
	return 0
}

// Propose logs and applies a batch, if this replica leads. It calls done once.
func (r *Replica) Propose(b Batch, done func(Outcome)) {
	if l, err := r.office(); err != nil {
		done(Refusal(err))
	} else {
		l.propose(b, done)
	}
}

func (l *leadership) propose(b Batch, done func(Outcome)) {
	if err := l.enqueue(proposal{batch: b, size: b.size(), done: done}); err != nil {
		done(Refusal(err))
	}
}

func (l *leadership) enqueue(p proposal) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ctx.Err() != nil:
		return context.Cause(l.ctx)
	case l.queuedBytes > maxQueuedBytes:
		return errQueueFull
	}
	l.noteWork()
	l.queue = append(l.queue, p)
	l.queuedBytes += p.size
	l.flush()
	return nil
}

// flush needs mu.
func (l *leadership) flush() {
	for len(l.queue) > 0 && len(l.inFlight) < maxEntriesInFlight && l.mayLog() {
		count, size := 1, l.queue[0].size
		for ; count < len(l.queue) && size+l.queue[count].size <= maxEntryBytes; count++ {
			size += l.queue[count].size
		}
		taken := append([]proposal(nil), l.queue[:count]...)
		clear(l.queue[:count])
		l.queue, l.queuedBytes = l.queue[count:], l.queuedBytes-size
		l.send(l.stamp(), taken)
	}
}

// stamp needs mu, and an opened term.
func (l *leadership) stamp() entry { return entry{elapsed: l.elapsed(), version: l.version} }

// send needs mu, which keeps the entries in order. Raft's queue is longer than
// all that we have in flight, so it does not wait.
func (l *leadership) send(e entry, proposals []proposal) {
	r := l.replica
	l.serial++
	e.term, e.serial, e.wall = l.term, l.serial, r.engine.config.Host.Clock.Wall()
	e.epoch = r.engine.epoch()
	e.keyWindow, e.maxKeys = r.config.Spec.KeyWindow, r.config.Spec.MaxKeys
	for _, p := range proposals {
		e.batches = append(e.batches, p.batch)
	}
	l.noteWork()
	l.inFlight[e.serial] = proposals
	r.raft.Apply(e.encode(), 0)
}

func (l *leadership) settle(a appliedEntry) {
	l.mu.Lock()
	proposals := l.inFlight[a.serial]
	delete(l.inFlight, a.serial)
	now := l.monotonic()
	l.clockOffset, l.busySince = l.clockOffset-l.stalled(now), nil
	if len(l.inFlight)+len(l.queue) > 0 {
		l.busySince = &now
	}
	if !isClosed(l.opened) {
		l.clockOffset = a.elapsed - now
		l.version = a.version
		close(l.opened)
	}
	if l.wake = a.wake; a.wake.wanted {
		wake.Signal(l.rewake)
	}
	l.announceCommit()
	l.flush()
	l.mu.Unlock()
	for i, p := range proposals {
		p.done(a.outcomes[i])
	}
}
