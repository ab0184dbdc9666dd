package actors

import (
	"slices"
	"time"

	"github.com/troupe/troupe/groups"
)

// What arrives during one round trip shares the next batch. But a batch that is
// sizeable leaves at once, unless sizeableFlights are under way. And on a slow
// link, one leaves in each share of the round trip, so that no call waits for a whole one.
const (
	sizeableFlights = 3
	maxFlights      = 12
	slowLink        = 2 * time.Millisecond
)

// writeLine sends one group's writes to its leader, in order, until each has an
// answer or its deadline passes.
type writeLine struct {
	queue
	session  uint64 // 0 until the group has given us one
	expired  bool   // the group has forgotten session
	sequence uint64
	flights  []*flight // oldest first
	// departure is when a batch of any size may join those under way. It is zero on a fast link.
	departure time.Time
}

// flight is a batch from its first attempt to its answer. A flight without
// calls opens a session.
type flight struct {
	batch    groups.Batch
	calls    []*call
	attempts int
	awaited  bool // the latest attempt has not ended
	doubtful bool // an attempt that has ended may still take effect
}

// batchAnswered tells the router how an attempt has ended.
type batchAnswered struct {
	toRouter
	line    *writeLine
	flight  *flight
	attempt int
	leader  route
	outcome groups.Outcome
}

func (w *writeLine) idle() bool { return len(w.flights) == 0 }

func (w *writeLine) underWay() (calls []*call) {
	for _, f := range w.flights {
		calls = append(calls, f.calls...)
	}
	return calls
}

func (w *writeLine) redirect() {
	for _, f := range w.flights {
		f.doubtful, f.awaited = f.doubtful || f.awaited, false
	}
}

func (w *writeLine) advance(now time.Time) {
	awaited := 0
	for _, f := range w.flights {
		if f.awaited {
			awaited++
		}
	}
	if awaited == 0 {
		w.regroup()
	} else if awaited < len(w.flights) {
		return // After a failure, nothing is sent until all attempts have ended.
	}
	if len(w.flights) == 0 && len(w.collected) == 0 {
		return
	}
	leader, known := w.lane.leader(now)
	if !known {
		return
	}
	if w.session == 0 && len(w.flights) == 0 {
		w.flights = append(w.flights, &flight{})
	}
	for w.session != 0 && w.wantsFlight(now) {
		w.board(now)
	}
	if w.session != 0 && w.mayDepart(now) && !w.leave() { // The next call is to be told of at once.
		w.lane.tell(&attend{line: w})
	}
	for _, f := range w.flights {
		if !f.awaited {
			w.send(f, leader)
		}
	}
}

func (w *writeLine) wantsFlight(now time.Time) bool {
	return len(w.collected) > 0 &&
		(len(w.flights) == 0 || len(w.flights) < sizeableFlights && w.holdsSizeableBatch() || w.mayDepart(now))
}

func (w *writeLine) mayDepart(now time.Time) bool {
	return !w.departure.IsZero() && !now.Before(w.departure) && len(w.flights) < maxFlights
}

func (w *writeLine) scheduleDeparture(now time.Time) {
	w.departure = time.Time{}
	if roundTrip := w.lane.runtime.engine.Transport().RoundTrip(); roundTrip >= slowLink {
		share := roundTrip / (maxFlights - 2)
		w.departure = now.Add(share)
		time.AfterFunc(share, func() { w.lane.tell(&attend{line: w}) })
	}
}

func (w *writeLine) board(now time.Time) {
	calls := w.releaseUnless(w.take(groups.MaxBatchCommands, groups.MaxBatchBytes), func(c *call) bool {
		return c.state.CompareAndSwap(waiting, proposed)
	})
	if len(calls) == 0 {
		return
	}
	w.scheduleDeparture(now)
	w.sequence++
	batch := groups.Batch{Session: w.session, Sequence: w.sequence, Commands: make([]groups.Command, len(calls))}
	for i, c := range calls {
		batch.Commands[i] = c.command
	}
	if len(w.flights) > 0 {
		batch.After = w.flights[len(w.flights)-1].batch.Sequence
	}
	w.flights = append(w.flights, &flight{batch: batch, calls: calls})
}

func (w *writeLine) send(f *flight, leader route) {
	f.attempts++
	f.awaited, f.batch.Floor = true, w.flights[0].batch.Sequence
	attempt := f.attempts
	w.lane.propose(leader.node, f.batch, func(outcome groups.Outcome) {
		w.lane.tell(&batchAnswered{line: w, flight: f, attempt: attempt, leader: leader, outcome: outcome})
	}, f.calls...)
}

func (w *writeLine) ended(m *batchAnswered) {
	f, outcome := m.flight, m.outcome
	if outcome.Verdict == groups.Served && len(outcome.Results) == len(f.calls) {
		w.land(f, outcome) // Results are final, whichever attempt brings them.
		return
	}
	if m.attempt != f.attempts || !f.awaited {
		return // That attempt was given up, and counted as doubtful.
	}
	f.awaited = false
	if outcome.Verdict == groups.Expired {
		w.expired = true
		return
	}
	f.doubtful = f.doubtful || outcome.Verdict != groups.Refused
	w.lane.distrust(m.leader, outcome.Reason)
}

func (w *writeLine) land(f *flight, outcome groups.Outcome) {
	position := slices.Index(w.flights, f)
	if position < 0 {
		return
	}
	w.flights = slices.Delete(w.flights, position, position+1)
	if f.awaited = false; f.batch.Session == 0 {
		w.session = outcome.Session
	}
	w.lane.setback.Store(nil)
	w.release(f.calls...)
	now := time.Now()
	for i, c := range f.calls {
		c.answer(outcome.Results[i], now)
	}
}

// regroup runs when no attempt is awaited, and leaves the flights to be retried.
func (w *writeLine) regroup() {
	// Calls that certainly had no effect wait again, so that if their time runs
	// out they are unavailable, not unknown.
	for len(w.flights) > 0 && !w.flights[len(w.flights)-1].doubtful {
		last := len(w.flights) - 1
		back := w.releaseUnless(w.flights[last].calls, func(c *call) bool { return c.state.CompareAndSwap(proposed, waiting) })
		w.collected = slices.Concat(back, w.collected)
		w.flights = slices.Delete(w.flights, last, last+1)
	}
	if w.expired {
		for _, c := range w.underWay() {
			c.giveUp("the group forgot this node's session before the outcome was learned")
		}
		w.session, w.expired = 0, false
	}
	// The next batch's floor passes these, so they cannot take effect after it.
	for len(w.flights) > 0 && !slices.ContainsFunc(w.flights[0].calls, unanswered) {
		w.release(w.flights[0].calls...)
		w.flights = slices.Delete(w.flights, 0, 1)
	}
}
