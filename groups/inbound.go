package groups

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
)

// inbox holds peers' calls until the replica gets to them, so that one slow
// group does not hold up the connection that all share.
type inbox struct {
	rpcs          chan peerCall
	snapshotSteps chan peerCall
	commitLearned chan struct{}
	leaderGone    chan struct{}
	invitations   chan uint64 // to stand for election, if it is still this term
	toRaft        chan raft.RPC
	retreat       uint64 // see hastenRetreat

	mu     sync.Mutex
	closed error
}

func newInbox() inbox {
	return inbox{
		rpcs:          make(chan peerCall, 2*maxAppendsInFlight),
		snapshotSteps: make(chan peerCall, 4),
		commitLearned: make(chan struct{}, 1),
		leaderGone:    make(chan struct{}, 1),
		invitations:   make(chan uint64),
		toRaft:        make(chan raft.RPC),
	}
}

func (r *Replica) enqueueRPC(call peerCall)          { r.inbox.put(r.inbox.rpcs, call) }
func (r *Replica) enqueueSnapshotStep(call peerCall) { r.inbox.put(r.inbox.snapshotSteps, call) }

func (in *inbox) put(queue chan peerCall, call peerCall) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed != nil {
		call.Fail(in.closed)
		return
	}
	select {
	case queue <- call:
	default:
		call.Fail(errors.New("the replica's inbox is full"))
	}
}

func (in *inbox) close(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = cause
	for {
		select {
		case call := <-in.rpcs:
			call.Fail(cause)
		case call := <-in.snapshotSteps:
			call.Fail(cause)
		default:
			return
		}
	}
}

func (r *Replica) serveInbox() error {
	for {
		select {
		case <-r.ctx.Done():
			return nil
		case <-r.inbox.commitLearned:
			r.commitKnown()
		case <-r.inbox.leaderGone:
			r.spawn(r.succeed)
		case term := <-r.inbox.invitations:
			_ = r.stand(term) // Someone else has, then.
		case call := <-r.inbox.rpcs:
			serve := r.serveAppend
			switch call.Kind {
			case transport.Vote:
				serve = r.serveVote
			case transport.PreVote:
				serve = r.servePreVote
			case transport.Campaign:
				serve = r.serveCampaign
			}
			if err := serve(call); err != nil {
				call.Fail(err)
			}
		}
	}
}

// deliver hands a request to Raft's main loop and waits for the response.
func deliver[Response any](r *Replica, request raft.WithRPCHeader) (*Response, error) {
	responses := make(chan raft.RPCResponse, 1)
	select {
	case r.inbox.toRaft <- raft.RPC{Command: request, RespChan: responses}:
	case <-r.ctx.Done():
		return nil, context.Cause(r.ctx)
	}
	select {
	case answer := <-responses:
		response, _ := answer.Response.(*Response)
		// Raft also responds while a store's failure ends its goroutine.
		return response, errors.Join(answer.Error, context.Cause(r.ctx))
	case <-r.ctx.Done():
		return nil, context.Cause(r.ctx)
	}
}

func (r *Replica) serveAppend(call peerCall) error {
	request, err := readAppend(call.body, call.from)
	if err != nil {
		return err
	}
	if len(request.Entries) > 0 && r.swamped() {
		return errors.New("the processor has too many entries to apply")
	}
	if isHeartbeat(request) {
		r.learnCommit(readPoint{index: request.LeaderCommitIndex, term: request.Term, leader: call.from})
	}
	r.skipCompacted(request)
	if known := r.knownCommit.Load(); known != nil && known.term <= request.Term {
		request.LeaderCommitIndex = max(request.LeaderCommitIndex, known.index)
	}
	clampCommit(request)
	response, err := deliver[raft.AppendEntriesResponse](r, request)
	if err != nil {
		return err
	}
	r.hastenRetreat(request, response)
	if count := len(request.Entries); count > 0 && response.Success {
		r.askForCommit(call.from, request.Entries[count-1])
	}
	answer := func(err error) {
		if err != nil {
			call.Fail(err)
		} else {
			call.Reply(encodeAppendResponse(response))
		}
	}
	if response.Success {
		// Entries that were here already may not be durable either. A heartbeat waits
		// too, so that a follower whose disk has stalled is not counted on.
		r.log.WhenSynced(answer)
	} else {
		answer(nil)
	}
	return nil
}

func (r *Replica) serveVote(call peerCall) error {
	c, err := readCandidacy(call.body)
	if err != nil {
		return err
	}
	response, err := deliver[raft.RequestVoteResponse](r, &raft.RequestVoteRequest{
		RPCHeader: r.candidateHeader(call.from), Term: c.term, LastLogIndex: c.lastIndex, LastLogTerm: c.lastTerm, LeadershipTransfer: c.invited,
	})
	if err == nil && response.Granted {
		err = r.awaitPromise()
	}
	if err == nil {
		call.Reply(decision{response.Term, response.Granted}.encode())
	}
	return err
}

func (r *Replica) servePreVote(call peerCall) error {
	c, err := readCandidacy(call.body)
	if err != nil {
		return err
	}
	response, err := deliver[raft.RequestPreVoteResponse](r, &raft.RequestPreVoteRequest{
		RPCHeader: r.candidateHeader(call.from), Term: c.term, LastLogIndex: c.lastIndex, LastLogTerm: c.lastTerm,
	})
	if err == nil {
		call.Reply(decision{response.Term, response.Granted}.encode())
	}
	return err
}
