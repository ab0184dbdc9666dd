package groups

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/stats"
)

// tally counts what all the replicas of one group on this node have done.
type tally struct {
	commands, halts        atomic.Uint64
	ledTerm, leaderChanges atomic.Uint64 // the last term known to have a leader, and how many have had one

	snapshots, snapshotFailures atomic.Uint64
	snapshotTime                atomic.Int64
}

// countCommands leaves out the batches that were retried or refused.
func (t *tally) countCommands(outcomes []Outcome) {
	for i := range outcomes {
		if outcomes[i].Fresh {
			t.commands.Add(uint64(len(outcomes[i].Results)))
		}
	}
}

func (t *tally) countLeader(term uint64) {
	if t.ledTerm.Swap(term) != term {
		t.leaderChanges.Add(1)
	}
}

func (t *tally) countSnapshot(took time.Duration) {
	t.snapshotTime.Add(int64(took))
	t.snapshots.Add(1)
}

// Fsyncs is how long the log's writes have taken to be durable.
func (e *Engine) Fsyncs() stats.Distribution { return e.fsyncs.Read() }

// Stats reads this node's replica of a group. It waits for neither processor nor disk.
func (e *Engine) Stats(group string) stats.Replica {
	r := e.replica(group)
	if r == nil {
		return stats.Replica{Role: stats.NoRole}
	}
	t := &r.lineage.tally
	s := stats.Replica{
		Role: stats.NoRole, Halted: r.halted(),
		Commands: t.commands.Load(), LeaderChanges: t.leaderChanges.Load(), Halts: t.halts.Load(),
		Snapshots: t.snapshots.Load(), SnapshotFailures: t.snapshotFailures.Load(), SnapshotTime: time.Duration(t.snapshotTime.Load()),
	}
	if latest := r.snapshotter.latest.Load(); latest != nil {
		s.SnapshotBytes = latest.Size
	}
	if r.notRunning() == nil {
		s.Role = r.role()
		s.CommitLag, s.ApplyLag = r.lag()
	}
	return s
}

// halted holds through the restarts that lead back to the same entry.
func (r *Replica) halted() bool {
	switch halt := r.lineage.read().halt; {
	case r.ctx.Err() != nil:
		return r.failure() != nil
	case r.dormant.Load():
		return false
	case !isClosed(r.started):
		return r.config.AfterFailure || r.resting.Load()
	default:
		return halt != nil && r.applied.Load() < halt.Index
	}
}

func (r *Replica) role() stats.Role {
	switch state := r.raft.State(); {
	case state == raft.Leader:
		return stats.Leader
	case state == raft.Candidate:
		return stats.Candidate
	case slices.Contains(r.voters(), r.self.serverID()):
		return stats.Follower
	default:
		return stats.Learner
	}
}

func (r *Replica) lag() (uncommitted, unapplied uint64) {
	applied, commit := r.applied.Load(), r.raft.CommitIndex()
	for applied < commit && r.opensTerm(applied+1) {
		applied++ // A leader's first entry is a no-op, which Raft does not show us.
	}
	if known := r.knownCommit.Load(); known != nil {
		commit = max(commit, known.index)
	}
	_, last := r.log.Bounds()
	return last - min(last, commit), commit - min(commit, applied)
}

func (r *Replica) opensTerm(index uint64) bool {
	before, _ := r.log.Term(index - 1)
	term, _ := r.log.Term(index)
	return term > before
}
