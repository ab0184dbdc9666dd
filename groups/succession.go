package groups

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wake"
)

// A leader whose process has died is known to be gone long before its silence
// would show it: its connections end, and new ones are refused. Its followers
// then agree on one of them to stand at once. This only chooses a candidate and a
// moment, so it cannot cost safety; if it comes to nothing, Raft's timers run on.

// peerGone is told of a peer that has hung up, and can no longer be dialled.
func (e *Engine) peerGone(peer string) {
	for _, r := range e.allReplicas() {
		if a := r.notices.following.Load(); a != nil && nodeOf(a.leader) == peer {
			wake.Signal(r.inbox.leaderGone)
		}
	}
}

// orphaned reports whether the replica's leader is gone.
func (r *Replica) orphaned() bool {
	a := r.notices.following.Load()
	return a != nil && r.engine.transport.Gone(nodeOf(a.leader))
}

// succeed stands for election, if a majority have lost their leader and this
// replica is the one of them to do so. The others may take a moment to notice.
func (r *Replica) succeed() error {
	a, term := r.notices.following.Load(), r.raft.CurrentTerm()
	if a == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, r.engine.config.ElectionTimeout)
	defer cancel()
	for delay := time.Millisecond; r.orphaned(); delay *= 2 {
		if r.heir(ctx, a.leader, term) == r.self.serverID() {
			select {
			case r.inbox.invitations <- term:
			case <-ctx.Done():
			}
			break
		}
		if wake.After(ctx, delay) != nil {
			break
		}
	}
	return nil
}

// heir is the orphan with the longest log, or none if the orphans are too few.
// It is none, too, while a voter that answers still has its leader.
func (r *Replica) heir(ctx context.Context, leader raft.ServerID, term uint64) (heir raft.ServerID) {
	voters := r.voters()
	slices.Sort(voters)
	orphans, longest := 0, uint64(0)
	for i := range voters {
		voter := voters[(i+r.config.Shard)%len(voters)] // Ties go to different nodes for different shards.
		reply, err := r.standing(), error(nil)
		if voter == leader {
			continue
		} else if voter != r.self.serverID() {
			reply, err = r.ask(ctx, voter)
		}
		switch {
		case err != nil:
		case reply.term != term || !reply.orphaned:
			return ""
		case reply.mayStand && reply.last > longest:
			heir, longest = voter, reply.last
			fallthrough
		default:
			orphans++
		}
	}
	if orphans < majority(len(voters)) {
		return ""
	}
	return heir
}
