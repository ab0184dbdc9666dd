package actors

import "sync"

// crew is the dispatcher of a desk's entities. The default one starts a goroutine
// for each, and then grows its stack. A crew's goroutines go on to the next entity.
// While any waits, a spare is ready to run, so one that blocks holds up no other.
type crew struct {
	mu    sync.Mutex
	work  []func()
	spare bool // a goroutine has been started, and has yet to take work
}

// Throughput implements actor.Dispatcher.
func (*crew) Throughput() int { return 300 }

// Schedule implements actor.Dispatcher.
func (c *crew) Schedule(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.work = append(c.work, work)
	c.reinforce()
}

func (c *crew) reinforce() {
	if !c.spare && len(c.work) > 0 {
		c.spare = true
		go c.run()
	}
}

func (c *crew) run() {
	c.mu.Lock()
	for c.spare = false; len(c.work) > 0; c.mu.Lock() {
		work := c.work[0]
		c.work[0], c.work = nil, c.work[1:]
		c.reinforce()
		c.mu.Unlock()
		work()
	}
	c.mu.Unlock()
}
