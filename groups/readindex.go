package groups

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

// readPoint is an entry that is at least as new as every write that was
// acknowledged, or seen by a read, before the read point was asked for.
//
// It is the leader's commit index, sampled once the term is opened. From then
// on that is an entry of the leader's own term, and never a no-op, so the state
// machine will see it.
type readPoint struct {
	index, term uint64
	leader      raft.ServerID
}

const maxWaitingForRound = 1 << 16

var errUnconfirmed = errors.New("a majority did not confirm the leader")

// rounds confirms a leader for reads, one round of probes at a time. A read
// that arrives during a round waits for the next: the answers to this one may
// have been given before it was made.
type rounds struct {
	mu         sync.Mutex
	current    *round
	next       round
	leaseUntil time.Duration // a monotonic time
	noLease    bool          // the voters are changing
}

type round struct {
	waiting []func(readPoint, error)
	lease   bool // a reader would like a lease

	point        readPoint
	sent         time.Duration
	needed, open int // confirmations still needed, and probes not yet answered
}

// findReadPoint calls done once, with a point that the local state must reach.
func (r *Replica) findReadPoint(lease bool, done func(readPoint, error)) {
	if l, err := r.office(); err == nil {
		l.confirm(lease, done)
		return
	}
	a := r.notices.following.Load()
	if a == nil {
		done(readPoint{}, errors.New("no leader is known"))
		return
	}
	// A leader that falls silent is replaced long before its connection is given up.
	awaited := context.AfterFunc(a.ctx, func() { done(readPoint{}, errDeposed) })
	answered := func(reply []byte, err error) {
		if awaited() {
			done(r.learnPoint(a.leader, reply, err))
		}
	}
	request := r.message(transport.ReadIndex, a.leader, func(w *wire.Writer) { w.Bool(lease) })
	if err := r.engine.transport.Call(nodeOf(a.leader), request, answered); err != nil {
		answered(nil, err)
	}
}

func (r *Replica) serveReadIndex(call peerCall) {
	lease := call.body.Bool()
	l, err := r.office()
	if err = errors.Join(err, call.body.End()); err != nil {
		call.Fail(err)
		return
	}
	l.confirm(lease, call.replyPoint)
}

func (l *leadership) sample() readPoint {
	return readPoint{index: l.replica.raft.CommitIndex(), term: l.term, leader: l.replica.self.serverID()}
}

// inOffice is checked after a sample: a later term's commit index is not ours to
// give, and a leader that has voted for another no longer counts itself.
func (l *leadership) inOffice() bool { return l.replica.raft.CurrentTerm() == l.term }

func (l *leadership) confirm(lease bool, done func(readPoint, error)) {
	if lease {
		if point, ok := l.leasedPoint(); ok {
			done(point, nil)
			return
		}
	}
	if err := l.joinNextRound(lease, done); err != nil {
		done(readPoint{}, err)
		return
	}
	l.nextRound()
}

func (l *leadership) joinNextRound(lease bool, done func(readPoint, error)) error {
	rs := &l.rounds
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch {
	case l.ctx.Err() != nil:
		return context.Cause(l.ctx)
	case len(rs.next.waiting) >= maxWaitingForRound:
		return errQueueFull
	}
	rs.next.waiting = append(rs.next.waiting, done)
	rs.next.lease = rs.next.lease || lease
	return nil
}

// nextRound starts a round, if one is wanted and can start.
func (l *leadership) nextRound() {
	r, rs := l.replica, &l.rounds
	rs.mu.Lock()
	if rs.current != nil || len(rs.next.waiting) == 0 || !isClosed(l.opened) {
		rs.mu.Unlock()
		return
	}
	voters := r.voters()
	rd := new(rs.next)
	rd.lease = rd.lease && !rs.noLease
	rd.point, rd.sent = l.sample(), r.engine.config.Host.Clock.Monotonic()
	rd.needed, rd.open = majority(len(voters)), len(voters)
	rs.current, rs.next = rd, round{}
	lease := rd.lease
	rs.mu.Unlock()

	for _, server := range voters {
		if server == r.self.serverID() {
			l.tally(rd, true)
			continue
		}
		err := r.engine.transport.Call(nodeOf(server), r.probe(server, lease), func(body []byte, err error) {
			reply, err := decodeProbeReply(body, err)
			l.tally(rd, err == nil && reply.term <= l.term)
		})
		if err != nil {
			l.tally(rd, false)
		}
	}
}

// tally counts one voter's answer. A voter still at or below our term had
// elected no one else when it answered.
func (l *leadership) tally(rd *round, confirmed bool) {
	rs := &l.rounds
	rs.mu.Lock()
	if rd.open--; confirmed {
		rd.needed--
	}
	if undecided := rd.needed > 0 && rd.needed <= rd.open; undecided || rs.current != rd {
		rs.mu.Unlock()
		return
	}
	rs.current = nil
	var err error
	if rd.needed > 0 || !l.inOffice() {
		err = errUnconfirmed
	} else if rd.lease {
		rs.leaseUntil = rd.sent + leaseSpan - leaseDriftMargin
	}
	rs.mu.Unlock()

	l.nextRound()
	for _, done := range rd.waiting {
		done(rd.point, err)
	}
}

func (l *leadership) abandonRounds(cause error) {
	rs := &l.rounds
	rs.mu.Lock()
	waiting := rs.next.waiting
	if rs.current != nil {
		waiting = slices.Concat(rs.current.waiting, waiting)
	}
	rs.current, rs.next = nil, round{}
	rs.mu.Unlock()
	for _, done := range waiting {
		done(readPoint{}, cause)
	}
}

// awaitConfirmation returns nil once a majority have confirmed that l still leads.
func (l *leadership) awaitConfirmation() error {
	confirmed := make(chan error, 1)
	l.confirm(false, func(_ readPoint, err error) { confirmed <- err })
	return <-confirmed
}

// confirmLeader proves that a leader has a quorum: one that has just lost it
// does not know yet.
var confirmLeader = defineProcedure("confirm", func(_ context.Context, e *Engine, group string) (bool, error) {
	l, err := e.office(group)
	if err != nil {
		return false, err
	}
	return true, l.awaitConfirmation()
})
