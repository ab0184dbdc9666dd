package groups

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/internal/wire"
)

// A follower hears of a commit with the next entry, heartbeat or read point. That is
// too late for its watchers, so while it has any, it asks the leader to say at once.

const (
	// watchedFor is how long after a poll a replica counts as watched. It outlasts the poll.
	watchedFor       = 10 * time.Second
	maxCommitWaiters = 1024
)

type commitWaiter struct {
	index uint64
	call  peerCall
}

func (r *Replica) noteWatcher() {
	r.watchedUntil.Store(int64(time.Since(r.engine.opened) + watchedFor))
}

func (r *Replica) askForCommit(leader raft.ServerID, last *raft.Log) {
	if last.Type != raft.LogCommand || int64(time.Since(r.engine.opened)) > r.watchedUntil.Load() {
		return
	}
	request := r.message(transport.Commit, leader, func(w *wire.Writer) { w.Uint(last.Index) })
	_ = r.engine.transport.Call(nodeOf(leader), request, func(reply []byte, err error) { // Failing that, a heartbeat says.
		_, _ = r.learnPoint(leader, reply, err)
	})
}

// learnPoint takes the commit index from a leader's reply.
func (r *Replica) learnPoint(leader raft.ServerID, reply []byte, err error) (readPoint, error) {
	body := wire.Read(reply)
	point := readPoint{index: body.Uint(), term: body.Uint(), leader: leader}
	if err = cmp.Or(err, body.End()); err == nil {
		r.learnCommit(point)
	}
	return point, err
}

func (call peerCall) replyPoint(point readPoint, err error) {
	if err != nil {
		call.Fail(err)
		return
	}
	var w wire.Writer
	w.Uint(point.index)
	w.Uint(point.term)
	call.Reply(w)
}

func (r *Replica) serveCommit(call peerCall) {
	index := call.body.Uint()
	l, err := r.office()
	if err = errors.Join(err, call.body.End()); err != nil {
		call.Fail(err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil || len(l.commitWaiters) >= maxCommitWaiters {
		call.Fail(errQueueFull)
		return
	}
	l.commitWaiters = append(l.commitWaiters, commitWaiter{index, call})
	l.announceCommit()
}

// announceCommit needs mu.
func (l *leadership) announceCommit() {
	if len(l.commitWaiters) == 0 || !isClosed(l.opened) {
		return
	}
	if point := l.sample(); l.inOffice() {
		l.commitWaiters = slices.DeleteFunc(l.commitWaiters, func(w commitWaiter) bool {
			if w.index <= point.index {
				w.call.replyPoint(point, nil)
			}
			return w.index <= point.index
		})
	}
}

// learnCommit takes the commit index from a heartbeat or a reply. Raft itself would
// take it only from the leader's next append.
func (r *Replica) learnCommit(point readPoint) {
	for point.index > r.raft.CommitIndex() {
		known := r.knownCommit.Load()
		if known != nil && known.index > point.index || r.knownCommit.CompareAndSwap(known, new(point)) {
			wake.Signal(r.inbox.commitLearned)
			return
		}
	}
}

// commitKnown gives Raft the append that the leader would send next. If the
// entry is not here yet, serveAppend commits it on arrival.
func (r *Replica) commitKnown() {
	point := r.knownCommit.Load()
	if term, _ := r.log.Term(point.index); term == point.term {
		_, _ = deliver[raft.AppendEntriesResponse](r, &raft.AppendEntriesRequest{
			RPCHeader: headerOf(point.leader), Term: point.term,
			PrevLogEntry: point.index, PrevLogTerm: point.term, LeaderCommitIndex: point.index,
		})
	}
}
