package groups

import (
	"time"

	"github.com/troupe/troupe/internal/wake"
)

// A lease lets a leader skip the probes. Each voter that answers a lease probe
// promises that for leaseSpan no one will win with its vote, itself included.
//
// A probe makes the promise and then reads the term; a vote raises the term and
// then reads the promise. So either the leader sees the new term, or the vote
// is held back. The span is the same on all nodes, since one that has restarted
// must keep a promise that it does not remember.
const (
	leaseSpan        = 250 * time.Millisecond
	leaseDriftMargin = leaseSpan / 10
)

func (r *Replica) promiseNoVote() {
	until := int64(r.engine.config.Host.Clock.Monotonic() + leaseSpan)
	for {
		known := r.noVoteUntil.Load()
		if known >= until || r.noVoteUntil.CompareAndSwap(known, until) {
			return
		}
	}
}

// awaitPromise returns once a vote that has been cast may leave this node.
// Later promises do not count: their probes have seen the vote's term.
func (r *Replica) awaitPromise() error {
	until := time.Duration(r.noVoteUntil.Load())
	for {
		left := until - r.engine.config.Host.Clock.Monotonic()
		if until == 0 || left <= 0 {
			return nil
		}
		if err := wake.After(r.ctx, left); err != nil {
			return err
		}
	}
}

func (l *leadership) leasedPoint() (point readPoint, ok bool) {
	l.rounds.mu.Lock()
	until := l.rounds.leaseUntil
	l.rounds.mu.Unlock()
	point = l.sample()
	return point, until != 0 && l.replica.engine.config.Host.Clock.Monotonic() < until && l.inOffice()
}

// suspendLease gives up the lease around a change of voters: after two changes,
// a majority could be had without any that promised.
func (l *leadership) suspendLease(suspended bool) {
	rs := &l.rounds
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.noLease, rs.leaseUntil = suspended, 0; rs.current != nil {
		rs.current.lease = false
	}
}
