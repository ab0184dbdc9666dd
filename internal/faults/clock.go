package faults

import (
	"sync"
	"time"

	"github.com/troupe/troupe/internal/host"
)

// Clock is a host.Clock whose time of day can be set. The zero Clock is right.
type Clock struct {
	real host.SystemClock

	mu      sync.Mutex
	offset  time.Duration
	resumed chan struct{} // nil unless paused
}

// Set puts the time of day this far ahead of the true one.
func (c *Clock) Set(offset time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset = offset
}

// Pause holds up whoever reads the clock, or lets them go on. They get the time
// at which they asked, as does a process that is stopped just after it has looked.
func (c *Clock) Pause(paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case paused && c.resumed == nil:
		c.resumed = make(chan struct{})
	case !paused && c.resumed != nil:
		close(c.resumed)
		c.resumed = nil
	}
}

func (c *Clock) awaitResume() (offset time.Duration) {
	c.mu.Lock()
	offset, resumed := c.offset, c.resumed
	c.mu.Unlock()
	if resumed != nil {
		<-resumed
	}
	return offset
}

// Wall implements host.Clock.
func (c *Clock) Wall() time.Time {
	now := c.real.Wall()
	return now.Add(c.awaitResume())
}

// Monotonic implements host.Clock.
func (c *Clock) Monotonic() time.Duration {
	defer c.awaitResume()
	return c.real.Monotonic()
}
