package actors

import (
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/groups"
)

const (
	// maxPatience is the longest that reads wait for the local replica before the
	// leader is asked. They never wait more than half of the time that they have.
	maxPatience = 250 * time.Millisecond
	// maxForwarded bounds the answers, of up to 8 MiB each, that the leader holds for us.
	maxForwarded = 128
	// maxLocalBatches lets a sizeable batch be confirmed while another one runs.
	maxLocalBatches = 3
)

// readLine serves one group's reads at one consistency: from the local replica,
// in batches, and from the leader if that fails or is late. A call is in just
// one of collected, a batch's held, forLeader and forwarded, and is released
// by whoever takes it out of one without putting it in another.
type readLine struct {
	queue
	consistency groups.Consistency

	avoidUntil time.Time // the replica has just refused, and is not asked before then
	local      []*localBatch
	forLeader  []*call
	forwarded  map[*call]struct{}
	// standIns counts the peers that were tried in a leader's place, and restUntil spaces them.
	standIns  int
	restUntil time.Time
}

type localBatch struct {
	calls    []*call
	queries  []groups.Query // of calls, in their order
	held     []*call        // those of calls that have not gone on to the leader
	due      time.Time
	bypassed bool
}

// The ends of attempts, as messages to the router.
type (
	readLocally struct {
		toRouter
		line    *readLine
		batch   *localBatch
		outcome groups.Outcome
	}
	readAtLeader struct {
		toRouter
		line    *readLine
		call    *call
		leader  route
		outcome groups.Outcome
	}
)

func (r *readLine) idle() bool {
	return len(r.local) == 0 && len(r.forLeader) == 0 && len(r.forwarded) == 0
}

func (r *readLine) underWay() []*call {
	calls := slices.AppendSeq(slices.Clone(r.forLeader), maps.Keys(r.forwarded))
	for _, b := range r.local {
		calls = append(calls, b.held...)
	}
	return calls
}

func (r *readLine) redirect() {
	r.collected = slices.AppendSeq(r.collected, maps.Keys(r.forwarded))
	clear(r.forwarded)
}

func (r *readLine) advance(now time.Time) {
	if now.Before(r.avoidUntil) {
		r.forLeader, r.collected = append(r.forLeader, r.collected...), nil
	}
	late := slices.ContainsFunc(r.local, func(b *localBatch) bool { return now.After(b.due) })
	if late && !r.lane.isLocal(r.lane.latest.node) {
		r.bypassReplica()
	}
	if r.wantsBatch() && (r.consistency == groups.Stale || r.hasLeader(now)) {
		r.askReplica(now)
	}
	if len(r.forLeader) > 0 {
		r.askLeader(now)
	}
}

func (r *readLine) wantsBatch() bool {
	return len(r.collected) > 0 && (len(r.local) == 0 || len(r.local) < maxLocalBatches && r.holdsSizeableBatch())
}

func (r *readLine) hasLeader(now time.Time) bool {
	_, known := r.lane.leader(now)
	return known
}

func (r *readLine) askReplica(now time.Time) {
	calls := r.take(groups.MaxBatchCommands, groups.MaxBatchBytes)
	queries, patience := make([]groups.Query, len(calls)), maxPatience
	for i, c := range calls {
		queries[i].Op, queries[i].Data = c.command.Op, c.command.Data
		patience = min(patience, c.deadline.Sub(now)/2)
	}
	b := &localBatch{calls: calls, queries: queries, held: slices.Clone(calls), due: now.Add(patience)}
	r.local = append(r.local, b)
	r.lane.runtime.root.Send(r.lane.groupActor, &query{consistency: r.consistency, queries: queries, done: func(outcome groups.Outcome) {
		r.lane.tell(&readLocally{line: r, batch: b, outcome: outcome})
	}})
}

// bypassReplica hands reads to the leader until the replica has answered its
// late batch. A query that is running stays: it would be as slow there, or hang there too.
func (r *readLine) bypassReplica() {
	for _, b := range r.local {
		if b.bypassed {
			continue
		}
		b.bypassed, b.held = true, nil
		for i, c := range b.calls {
			if b.queries[i].Running() {
				b.held = append(b.held, c)
			} else {
				r.forLeader = append(r.forLeader, c)
			}
		}
	}
	r.forLeader, r.collected = append(r.forLeader, r.collected...), nil
}

func (r *readLine) endedLocally(b *localBatch, outcome groups.Outcome) {
	r.local = slices.DeleteFunc(r.local, func(other *localBatch) bool { return other == b })
	answerReads(b.calls, outcome)
	if left := r.releaseUnless(b.held, unanswered); outcome.Verdict == groups.Served {
		r.collected = append(left, r.collected...)
	} else {
		r.forLeader, r.avoidUntil = append(r.forLeader, left...), time.Now().Add(tickInterval)
	}
}

// answerReads gives out the results that the outcome has; see [groups.Replica.Read].
func answerReads(calls []*call, outcome groups.Outcome) {
	now := time.Now()
	for i, result := range outcome.Results[:min(len(calls), len(outcome.Results))] {
		if outcome.Verdict == groups.Served || result.Err != nil {
			calls[i].answer(result, now)
		}
	}
}

// askLeader sends reads one by one, since each answer may be large.
func (r *readLine) askLeader(now time.Time) {
	leader, known := r.lane.leader(now)
	if !known && r.consistency == groups.Stale {
		leader, known = r.standIn(now)
	}
	if !known || r.lane.isLocal(leader.node) && len(r.local) > 0 {
		r.collected, r.forLeader = append(r.collected, r.forLeader...), nil
	}
	for ; len(r.forLeader) > 0 && len(r.forwarded) < maxForwarded; r.forLeader = r.forLeader[1:] {
		c := r.forLeader[0]
		if c.isAnswered() {
			r.release(c)
			continue
		}
		r.forwarded[c] = struct{}{}
		r.lane.query(leader.node, r.consistency, c.command.Op, c.command.Data, func(outcome groups.Outcome) {
			r.lane.tell(&readAtLeader{line: r, call: c, leader: leader, outcome: outcome})
		}, c)
	}
}

// standIn is the next peer to try for a stale read, which any replica can answer.
func (r *readLine) standIn(now time.Time) (_ route, found bool) {
	peers := r.lane.runtime.engine.Transport()
	connected := slices.DeleteFunc(peers.Peers(), func(peer string) bool { return !peers.Connected(peer) })
	if len(connected) == 0 || now.Before(r.restUntil) {
		return route{}, false
	}
	return route{node: connected[r.standIns%len(connected)]}, true
}

func (r *readLine) endedAtLeader(m *readAtLeader) {
	calls := []*call{m.call}
	if answerReads(calls, m.outcome); m.outcome.Verdict != groups.Served {
		r.lane.distrust(m.leader, m.outcome.Reason)
		if now := time.Now(); !now.Before(r.restUntil) {
			r.standIns, r.restUntil = r.standIns+1, now.Add(tickInterval)
		}
	}
	if _, awaited := r.forwarded[m.call]; awaited {
		delete(r.forwarded, m.call)
		r.collected = append(r.collected, r.releaseUnless(calls, unanswered)...)
	}
}
