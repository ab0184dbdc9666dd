package groups

// Where hashicorp/raft would panic or dawdle. Its wrong results are in traps.go.

import (
	"fmt"
	"runtime"

	"github.com/hashicorp/raft"
)

// exitOn meets a store's error by stopping the replica and ending the calling
// goroutine of Raft's. Given the error, Raft would carry on, or panic where no
// one can recover.
func (r *Replica) exitOn(err error) {
	if err != nil {
		r.stop(fmt.Errorf("storage failed: %w", err))
		runtime.Goexit()
	}
}

// decodeConfiguration turns the panic with which Raft meets bad bytes into an error.
func decodeConfiguration(data []byte) (c raft.Configuration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return raft.DecodeConfiguration(data), nil
}

// campaignNow starts an election without the wait for a timeout. Raft has no
// call for that, but looks at its timer again when the timeout is lowered.
func (r *Replica) campaignNow() error {
	config := r.raft.ReloadableConfig()
	config.HeartbeatTimeout = r.engine.config.ElectionTimeout
	return r.raft.ReloadConfig(config)
}

// hastenRetreat sends the leader twice as far back with each conflict in a row,
// but not past an entry that must match. Left alone, it retreats by one entry
// for each round trip.
func (r *Replica) hastenRetreat(request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) {
	switch previous := request.PrevLogEntry; {
	case isHeartbeat(request):
	case response.Success:
		r.inbox.retreat = 0
	case previous <= response.LastLog:
		r.inbox.retreat = min(max(2*r.inbox.retreat, maxAppendEntries), previous)
		response.LastLog = max(previous-r.inbox.retreat, r.raft.CommitIndex(), r.applied.Load())
	}
}

// With one more append, these still fit Raft's queue of 128 for the state machine.
const (
	maxUnappliedEntries = 2 * maxAppendEntries
	maxUnappliedBytes   = 16 << 20
)

// swamped reports that a follower should take no entries until it has applied
// more. Raft would queue gigabytes for a slow processor, and then block its main
// loop, so that heartbeats go unanswered. An idle machine trails only by no-ops.
func (r *Replica) swamped() bool {
	applied, commit := r.applied.Load(), r.raft.CommitIndex()
	return commit > applied && r.machine.busy.Load() > 0 &&
		(commit-applied > maxUnappliedEntries || r.log.BytesAfter(applied)-r.log.BytesAfter(commit) > maxUnappliedBytes)
}

// candidateHeader gets a candidate past Raft's check that it is a voter in our
// configuration, which is all that it uses the ID for. A node that has missed a
// change of members may hold the one vote that the group needs. A removed server
// is still kept out, by its log and by a leader that we hear from.
func (r *Replica) candidateHeader(candidate raft.ServerID) raft.RPCHeader {
	header := headerOf(candidate)
	header.ID = []byte(r.voters()[0])
	return header
}
