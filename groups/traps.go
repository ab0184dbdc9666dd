package groups

// Where hashicorp/raft, used in the obvious way, gives wrong results, and what
// we do about it. traps_test.go pins each remedy.
//
//  1. Its heartbeat fast path raises the term beside the main loop, so a deposed
//     leader can stamp an entry with its successor's term. SetHeartbeatHandler,
//     below, ignores it.
//  2. VerifyLeader counts answers to requests that were sent before the read, and
//     those of non-voters. Reads use probes of our own, in readindex.go.
//  3. InstallSnapshot accepts an old snapshot, and leaves a stale log in the way
//     of a new one. Raft never sees that request: install.go stores the snapshot,
//     and a new replica starts from it. See holds, alignLog and skipCompacted.
//  4. A follower commits up to the leader's index even past the entries that the
//     request matched. See clampCommit.
//  5. A vote is two writes, and a crash between them turns an old vote into one
//     for the new term, with no check of the log. stableStore makes them one.

import (
	"fmt"
	"runtime"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/snapshots"
)

// SetHeartbeatHandler implements raft.Transport. Heartbeats take the main loop.
func (raftTransport) SetHeartbeatHandler(func(raft.RPC)) {}

// holds reports whether a snapshot at this entry would tell the replica nothing new.
func (r *Replica) holds(index, term uint64) bool {
	logged, ok := r.log.Term(index)
	return ok && logged == term || index <= r.applied.Load()
}

// alignLog makes the log run on from the snapshot. A log that holds the
// snapshot's entry is kept whole, since this node may have acknowledged the rest.
// Any other holds nothing that can be committed and is not in the snapshot.
func alignLog(log *wal.Log, snapshot snapshots.Info) error {
	first, last := log.Bounds()
	if last == 0 || first > max(snapshot.Index, 1) {
		return fmt.Errorf("the data directory is damaged: the log holds entries %d to %d, and the snapshot ends at %d", first, last, snapshot.Index)
	}
	if term, _ := log.Term(snapshot.Index); term == snapshot.Term {
		return nil
	}
	// The marker lets appends match at the boundary. It is never sent on, since
	// that would need the entry before it.
	if err := log.Reset(wal.Entry{Index: snapshot.Index, Term: snapshot.Term, Kind: uint8(raft.LogNoop)}); err != nil {
		return err
	}
	return log.Sync()
}

// skipCompacted moves a request that starts before our log up to its start.
// Raft would reject it, though committed entries match those of any later leader.
func (r *Replica) skipCompacted(request *raft.AppendEntriesRequest) {
	first, _ := r.log.Bounds()
	term, ok := r.log.Term(first)
	if !ok || first == 1 || request.PrevLogEntry >= first || isHeartbeat(request) {
		return
	}
	skipped := min(first-request.PrevLogEntry, uint64(len(request.Entries)))
	request.PrevLogEntry, request.PrevLogTerm, request.Entries = first, term, request.Entries[skipped:]
}

func clampCommit(request *raft.AppendEntriesRequest) {
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
}

// pointPastConflict sends the leader straight back to an entry that must match.
// Left alone, it retreats by one entry for each round trip.
func (r *Replica) pointPastConflict(request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) {
	if !response.Success && request.PrevLogEntry <= response.LastLog {
		response.LastLog = max(r.raft.CommitIndex(), r.applied.Load())
	}
}

// must ends the replica, and the calling goroutine of Raft's, on a store's
// error. Given the error, Raft would carry on, or panic where no one can recover.
func (r *Replica) must(err error) {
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
