package actors

import (
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe/processors"
)

// Limits on the calls that a node holds for one group: for its writes, and for
// its reads at each consistency. One group's trouble thus costs no other its room.
const (
	MaxPendingCalls = 16384
	MaxPendingBytes = 64 << 20
)

// A batch of this many calls, or bytes, is worth sending while another is under way.
const (
	sizeableCalls = 64
	sizeableBytes = 256 << 10
)

func sizeable(calls, bytes int) bool { return calls >= sizeableCalls || bytes >= sizeableBytes }

// line is the router's work on one kind of call to one group.
type line interface {
	// advance does all that can be done now.
	advance(now time.Time)
	// underWay lists the calls that have left the queue and are not released.
	underWay() []*call
	// idle reports that nothing is under way, or awaited.
	idle() bool
	// redirect is told that there is a new leader.
	redirect()
	intake() *queue
}

// queue holds a line's calls from their admission until they are sent.
type queue struct {
	lane *lane
	line line

	mu           sync.Mutex
	arrived      []*call
	arrivedBytes int
	calls, bytes int  // admitted and not released
	attended     bool // the router will come back without being told
	closed       bool

	collected []*call // the router's own
}

func (q *queue) intake() *queue { return q }

func (q *queue) admit(c *call) error {
	size := c.command.Size()
	q.mu.Lock()
	switch {
	case q.closed:
		q.mu.Unlock()
		return errClosed()
	case q.calls >= MaxPendingCalls || q.bytes+size > MaxPendingBytes:
		calls, bytes := q.calls, q.bytes
		q.mu.Unlock()
		return processors.Overloaded.Errorf("%d calls (%d bytes) are already waiting for %s", calls, bytes, q.lane.group)
	}
	grown := !sizeable(len(q.arrived), q.arrivedBytes) && sizeable(len(q.arrived)+1, q.arrivedBytes+size)
	q.arrived, q.arrivedBytes = append(q.arrived, c), q.arrivedBytes+size
	q.calls, q.bytes = q.calls+1, q.bytes+size
	alert := !q.attended || grown
	q.attended = true
	q.mu.Unlock()
	if alert {
		q.lane.tell(&attend{line: q.line})
	}
	return nil
}

func (q *queue) pending() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.calls
}

func (q *queue) collect() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.collected = append(q.collected, q.arrived...)
	clear(q.arrived)
	q.arrived, q.arrivedBytes = q.arrived[:0], 0
}

// take removes calls from the front, up to the given number and about the given size.
func (q *queue) take(maxCalls, maxBytes int) []*call {
	count, _ := q.front(maxCalls, maxBytes)
	taken := q.collected[:count:count]
	if q.collected = q.collected[count:]; len(q.collected) == 0 {
		q.collected = nil
	}
	return taken
}

func (q *queue) front(maxCalls, maxBytes int) (count, size int) {
	for ; count < min(len(q.collected), maxCalls) && size < maxBytes; count++ {
		size += q.collected[count].command.Size()
	}
	return count, size
}

func (q *queue) holdsSizeableBatch() bool { return sizeable(q.front(sizeableCalls, sizeableBytes)) }

// release frees the room of calls that the router is done with.
func (q *queue) release(calls ...*call) {
	size := 0
	for _, c := range calls {
		size += c.command.Size()
	}
	q.mu.Lock()
	q.calls, q.bytes = q.calls-len(calls), q.bytes-size
	q.mu.Unlock()
}

// releaseUnless releases the calls that are not wanted, and returns the others
// in the same array.
func (q *queue) releaseUnless(calls []*call, wanted func(*call) bool) []*call {
	return slices.DeleteFunc(calls, func(c *call) bool {
		if wanted(c) {
			return false
		}
		q.release(c)
		return true
	})
}

func unanswered(c *call) bool { return !c.isAnswered() }

// sweep ends the calls whose time is up.
func (q *queue) sweep(now time.Time) {
	q.collect()
	for _, c := range slices.Concat(q.collected, q.line.underWay()) {
		c.expire(now)
	}
	q.collected = q.releaseUnless(q.collected, unanswered)
}

// leave reports whether the router may turn away: no call has slipped in.
func (q *queue) leave() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.attended = len(q.arrived) > 0
	return !q.attended
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.collect()
	for _, c := range slices.Concat(q.collected, q.line.underWay()) {
		c.giveUp("the node is closing")
	}
	q.collected = nil
}
