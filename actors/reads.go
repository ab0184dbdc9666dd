package actors

import (
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/groups"
)

// maxPatience is the longest that reads wait for the local replica before the
// leader is asked. They never wait more than half of the time that they have.
const maxPatience = 250 * time.Millisecond

// readLine serves one group's reads at one consistency: from the local replica,
// a batch at a time, and from the leader if that fails or is late.
type readLine struct {
	queue
	consistency groups.Consistency

	local     *localBatch
	forLeader []*call
	forwarded map[*call]struct{}
}

type localBatch struct {
	calls []*call // nil once they have been passed to the leader
	due   time.Time
}

func (r *readLine) idle() bool {
	return r.local == nil && len(r.forLeader) == 0 && len(r.forwarded) == 0
}

func (r *readLine) underWay() []*call {
	calls := slices.AppendSeq(slices.Clone(r.forLeader), maps.Keys(r.forwarded))
	if r.local != nil {
		calls = append(calls, r.local.calls...)
	}
	return calls
}

func (r *readLine) redirect() {
	r.collected = slices.AppendSeq(r.collected, maps.Keys(r.forwarded))
	clear(r.forwarded)
}

func (r *readLine) advance(now time.Time) {
	if r.local == nil && len(r.collected) > 0 && (r.consistency == groups.Stale || r.hasLeader(now)) {
		r.readLocally(now)
	}
	if r.local != nil && now.After(r.local.due) && r.lane.latest.node != r.lane.runtime.engine.Node() {
		// Until the replica answers this batch, later reads do not wait for it either.
		r.forLeader = slices.Concat(r.forLeader, r.local.calls, r.collected)
		r.local.calls, r.collected = nil, nil
	}
	if r.forLeader = r.keep(r.forLeader, unanswered); len(r.forLeader) == 0 {
		return
	}
	if leader, known := r.lane.leader(now); known {
		for _, c := range r.forLeader {
			r.forward(c, leader)
		}
	} else {
		r.collected = append(r.collected, r.forLeader...)
	}
	r.forLeader = nil
}

func (r *readLine) hasLeader(now time.Time) bool {
	_, known := r.lane.leader(now)
	return known
}

func (r *readLine) readLocally(now time.Time) {
	calls := r.take(groups.MaxBatchCommands, groups.MaxBatchBytes)
	queries, patience := make([]groups.Query, len(calls)), maxPatience
	for i, c := range calls {
		queries[i] = groups.Query{Op: c.command.Op, Data: c.command.Data}
		patience = min(patience, c.deadline.Sub(now)/2)
	}
	r.local = &localBatch{calls: calls, due: now.Add(patience)}
	r.lane.runtime.root.Send(r.lane.groupActor, &query{consistency: r.consistency, queries: queries, done: func(outcome groups.Outcome) {
		r.lane.tell(&attend{line: r, note: func() { r.endedLocally(calls, outcome) }})
	}})
}

func (r *readLine) endedLocally(calls []*call, outcome groups.Outcome) {
	if outcome.Verdict == groups.Served {
		r.release(r.local.calls...)
		for i, c := range calls {
			c.answer(outcome.Results[i])
		}
	} else {
		r.forLeader = append(r.forLeader, r.local.calls...)
	}
	r.local = nil
}

// forward sends reads one by one, since each answer may be large.
func (r *readLine) forward(c *call, leader route) {
	r.forwarded[c] = struct{}{}
	r.lane.query(leader.node, r.consistency, groups.Query{Op: c.command.Op, Data: c.command.Data}, func(outcome groups.Outcome) {
		r.lane.tell(&attend{line: r, note: func() { r.endedAtLeader(c, leader, outcome) }})
	})
}

func (r *readLine) endedAtLeader(c *call, leader route, outcome groups.Outcome) {
	_, awaited := r.forwarded[c]
	delete(r.forwarded, c)
	if outcome.Verdict == groups.Served && len(outcome.Results) == 1 {
		c.answer(outcome.Results[0])
	} else {
		r.lane.distrust(leader, outcome.Reason)
	}
	if awaited {
		r.collected = append(r.collected, r.keep([]*call{c}, unanswered)...)
	}
}
