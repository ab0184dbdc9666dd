package groups

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/events"
)

// notices is what the replica has told its owner.
type notices struct {
	// mu orders the events, and guards the fields below it.
	mu      sync.Mutex
	members []string
	leader  string
	term    uint64 // in which leader leads, or the last one led
	final   bool   // the replica has announced its stop

	trouble   atomic.Pointer[error]      // the last that was reported
	following atomic.Pointer[allegiance] // nil unless another node leads
}

// allegiance is the time for which a replica follows one leader.
type allegiance struct {
	leader raft.ServerID
	ctx    context.Context
	end    context.CancelFunc
}

// observe is the filter of a Raft observer. Raft's channels merge, drop or
// block, and give no term; a filter runs on the main loop, where the term is exact.
func (r *Replica) observe(o *raft.Observation) bool {
	switch change := o.Data.(type) {
	case raft.RaftState:
		r.inOrder(func() {
			r.standDown()
			if change == raft.Leader {
				r.lead(o.Raft.CurrentTerm())
			}
		})
	case raft.LeaderObservation:
		if change.LeaderID != r.self.serverID() {
			r.inOrder(func() { r.follow(change.LeaderID, o.Raft.CurrentTerm()) })
		}
	}
	return false
}

func (r *Replica) inOrder(change func()) {
	r.notices.mu.Lock()
	defer r.notices.mu.Unlock()
	if !r.notices.final {
		change()
	}
}

func (r *Replica) lead(term uint64) {
	r.leading.Store(newLeadership(r, term))
	r.notices.leader, r.notices.term = r.engine.self.Node, term
	r.lineage.tally.countLeader(term)
	r.notify(events.RaftEvent{Kind: events.LeaderStart})
}

func (r *Replica) standDown() {
	if l := r.leading.Swap(nil); l != nil {
		l.end(errDeposed)
		r.notices.leader = ""
		r.notify(events.RaftEvent{Kind: events.LeaderStop})
	}
}

func (r *Replica) follow(leader raft.ServerID, term uint64) {
	n := &r.notices
	var next *allegiance
	if leader != "" {
		next, n.term = &allegiance{leader: leader}, term
		next.ctx, next.end = context.WithCancel(r.ctx)
		r.lineage.tally.countLeader(term)
	}
	if previous := n.following.Swap(next); previous != nil {
		previous.end()
	} else if next == nil {
		return
	}
	n.leader = nodeOf(leader)
	r.notify(events.RaftEvent{Kind: events.FollowStart})
}

func (r *Replica) announceMembers(m membership) {
	r.committed.Store(&m)
	r.inOrder(func() {
		r.notices.members = nodesOf(m.Configuration)
		r.notify(events.RaftEvent{Kind: events.MembersChanged, Index: m.index})
	})
}

func (r *Replica) announce(e events.RaftEvent) { r.inOrder(func() { r.notify(e) }) }

func (r *Replica) report(err error) {
	r.notices.trouble.Store(&err)
	r.announce(failureEvent(err))
}

func failureEvent(err error) events.RaftEvent {
	e := events.RaftEvent{Kind: events.Error, Error: err.Error()}
	if halt, ok := errors.AsType[*haltError](err); ok {
		e.Index = halt.Index
	}
	return e
}

func (r *Replica) announceStop() {
	r.inOrder(func() {
		r.standDown()
		r.follow("", 0)
		if cause := r.failure(); cause != nil {
			r.lineage.tally.halts.Add(1)
			r.notify(failureEvent(cause))
		}
		r.notices.final = true
	})
}

// notify completes an event and sends it. It runs inOrder.
func (r *Replica) notify(e events.RaftEvent) {
	n := &r.notices
	e.Group, e.Node, e.Epoch = r.group, r.engine.self.Node, r.engine.epoch()
	e.Leader, e.Term, e.Members = n.leader, n.term, n.members
	e.Time = r.engine.config.Host.Clock.Wall()
	if e.Index == 0 {
		e.Index = r.applied.Load()
	}
	r.config.Notify(e)
}
