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
	if holds, err := logHolds(log, snapshot); holds || err != nil {
		return err
	}
	// The marker lets appends match at the boundary. It is never sent on, since
	// that would need the entry before it.
	if err := log.Reset(wal.Entry{Index: snapshot.Index, Term: snapshot.Term, Kind: uint8(raft.LogNoop)}); err != nil {
		return err
	}
	return log.Sync()
}

// logHolds reports whether the log has the snapshot's entry. A log that is empty,
// or starts after that entry, is damaged.
func logHolds(log *wal.Log, snapshot snapshots.Info) (bool, error) {
	first, last := log.Bounds()
	if last == 0 || first > max(snapshot.Index, 1) {
		return false, fmt.Errorf("%w: the log holds entries %d to %d, and the snapshot ends at %d", errDamaged, first, last, snapshot.Index)
	}
	term, _ := log.Term(snapshot.Index)
	return term == snapshot.Term, nil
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
