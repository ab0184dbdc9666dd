package groups

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wake"
)

// raftTransport is the replica's view of the peer transport, as Raft's Transport.
type raftTransport struct{ *Replica }

var _ raft.WithPreVote = raftTransport{}

// Consumer implements raft.Transport.
func (t raftTransport) Consumer() <-chan raft.RPC { return t.inbox.toRaft }

// LocalAddr implements raft.Transport.
func (t raftTransport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.self.serverID()) }

// EncodePeer implements raft.Transport.
func (raftTransport) EncodePeer(_ raft.ServerID, node raft.ServerAddress) []byte { return []byte(node) }

// DecodePeer implements raft.Transport.
func (raftTransport) DecodePeer(node []byte) raft.ServerAddress { return raft.ServerAddress(node) }

// TimeoutNow implements raft.Transport. Transfers are our own; see transfer.go.
func (raftTransport) TimeoutNow(raft.ServerID, raft.ServerAddress, *raft.TimeoutNowRequest, *raft.TimeoutNowResponse) error {
	return errors.ErrUnsupported
}

// leadershipIn returns the leadership that a request of Raft's belongs to.
func (r *Replica) leadershipIn(term uint64) (*leadership, error) {
	l := r.leading.Load()
	if l == nil || l.term != term {
		return nil, errDeposed
	}
	return l, context.Cause(l.ctx)
}

// AppendEntries implements raft.Transport. It serves heartbeats, and followers
// that are not in step; the others have a pipeline.
func (t raftTransport) AppendEntries(to raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	l, err := t.leadershipIn(request.Term)
	if err != nil {
		return err
	}
	if isHeartbeat(request) {
		return l.heartbeat(to, request, response)
	}
	for part := range inParts(request) {
		reply, err := t.insist(l.ctx, to, t.appendMessage(to, part))
		if err == nil {
			*response, err = decodeAppendResponse(reply)
		}
		if err != nil || !response.Success || len(part.Entries) == 0 {
			return err
		}
	}
	last := request.Entries[len(request.Entries)-1].Index
	l.restorers.reached(to, last)
	return t.log.WaitDurable(last) // see StoreLogs
}

// inParts splits a long request, so that it does not hold up other groups' heartbeats.
func inParts(request *raft.AppendEntriesRequest) iter.Seq[*raft.AppendEntriesRequest] {
	return func(yield func(*raft.AppendEntriesRequest) bool) {
		for rest := *request; ; {
			count := 0
			for size := 0; count < len(rest.Entries) && size < maxEntryBytes; count++ {
				size += len(rest.Entries[count].Data)
			}
			part := rest
			part.Entries, rest.Entries = rest.Entries[:count], rest.Entries[count:]
			if !yield(&part) || len(rest.Entries) == 0 {
				return
			}
			rest.PrevLogEntry, rest.PrevLogTerm = part.Entries[count-1].Index, part.Entries[count-1].Term
		}
	}
}

// beatsPerTimeout is how many heartbeats a follower gets in an election timeout.
const beatsPerTimeout = 4

// heartbeat waits for the moment at which all of the node's groups send theirs,
// so that they share a few writes to the socket. It carries the commit index.
//
// It is also where an unfit leader resigns: with its calls failing, Raft
// finds that it has no quorum, and steps down.
func (l *leadership) heartbeat(to raft.ServerID, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	r := l.replica
	interval := r.engine.config.ElectionTimeout / beatsPerTimeout
	if err := wake.After(l.ctx, interval-time.Since(r.engine.opened)%interval); err != nil {
		return err
	}
	if err := r.unfitToLead(); err != nil {
		l.end(err)
		r.report(fmt.Errorf("resigning: %w", err))
		return err
	}
	beat := *request
	if opened, point := isClosed(l.opened), l.sample(); opened && l.inOffice() {
		beat.LeaderCommitIndex = point.index
	}
	reply, err := r.engine.transport.Ask(l.ctx, nodeOf(to), r.appendMessage(to, &beat))
	if err == nil {
		*response, err = decodeAppendResponse(reply)
	}
	if err == nil && response.Term > l.term {
		l.end(errDeposed) // Raft heeds a later term only in answer to an append, and an idle group sends none.
	}
	return err
}

// insist repeats a call until it is answered. Told of each failure, Raft would
// back off for up to ten seconds, and leave a returning peer waiting that long.
func (r *Replica) insist(ctx context.Context, to raft.ServerID, m transport.Message) ([]byte, error) {
	for delay := 2 * time.Millisecond; ; delay = min(2*delay, r.engine.config.ElectionTimeout/5) {
		reply, err := r.engine.transport.Ask(ctx, nodeOf(to), m)
		if err == nil || wake.After(ctx, delay) != nil || !r.hasServer(to) {
			return reply, err
		}
	}
}

// RequestPreVote implements raft.WithPreVote.
func (t raftTransport) RequestPreVote(to raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	d, err := t.canvass(transport.PreVote, to, candidacy{request.Term, request.LastLogIndex, request.LastLogTerm, false})
	if err != nil {
		// Raft takes certain words in this error for a grant, so it gets none of a peer's.
		return errors.New("no pre-vote was obtained")
	}
	response.Term, response.Granted = d.term, d.yes
	return nil
}

// RequestVote implements raft.Transport.
func (t raftTransport) RequestVote(to raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	if err := t.awaitPromise(); err != nil { // Our own vote is cast, and counts with theirs.
		return err
	}
	d, err := t.canvass(transport.Vote, to, candidacy{request.Term, request.LastLogIndex, request.LastLogTerm, request.LeadershipTransfer})
	response.Term, response.Granted = d.term, d.yes
	return err
}

func (r *Replica) canvass(kind transport.Kind, to raft.ServerID, c candidacy) (decision, error) {
	r.awaitStart()
	if err := r.notRunning(); err != nil {
		return decision{}, err
	}
	if err := r.mayNotStand(); err != nil {
		return decision{}, err
	}
	ctx, cancel := context.WithTimeout(r.ctx, 2*r.engine.config.ElectionTimeout)
	defer cancel()
	return decodeDecision(r.insist(ctx, to, r.message(kind, to, c.write)))
}
