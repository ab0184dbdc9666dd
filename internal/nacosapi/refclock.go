package nacosapi

import (
	"maps"
	"sync"
	"time"

	"github.com/troupe/troupe/processors/naming"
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
	now func() time.Time
	mu  sync.Mutex
	// floor is a time. Each service counts on from it, so that a busy one takes no other ahead.
	floor int64
	ahead map[naming.Service]int64
}

const settled = 2 * maxSkew

func newRefClock(now func() time.Time) *refClock {
	return &refClock{now: now, floor: now().Add(maxSkew).UnixMilli(), ahead: map[naming.Service]int64{}}
}

// next must be called before the lookup that it stamps. Then if an older view gets
// the higher stamp, the change that it lacks is still to be pushed.
func (c *refClock) next(service naming.Service) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.now().UnixMilli(); now > c.floor {
		c.floor = now
		maps.DeleteFunc(c.ahead, func(_ naming.Service, last int64) bool { return last < now })
	}
	service = service.WithDefaults()
	c.ahead[service] = max(c.ahead[service]+1, c.floor)
	return c.ahead[service]
}
