package nacosapi

import (
	"sync"
	"time"
)

// maxSkew is how far apart the nodes' clocks may be.
const maxSkew = 5 * time.Second

// refClock gives one connection its values of lastRefTime. A client drops a view
// of a service unless that is above the last it had, from whichever node.
//
// So the clock starts maxSkew ahead, above what a faster node has given, and waits
// for real time to catch up. Only a client that moves again before then can still
// be ahead of its next node, and by settled that node has passed it too.
type refClock struct {
	now  func() time.Time
	mu   sync.Mutex
	last int64
}

const settled = 2 * maxSkew

func newRefClock(now func() time.Time) *refClock {
	return &refClock{now: now, last: now().Add(maxSkew).UnixMilli()}
}

// next must be called before the lookup that it stamps. Then if an older view gets
// the higher stamp, the change that it lacks is still to be pushed.
func (c *refClock) next() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last+1, c.now().UnixMilli())
	return c.last
}
