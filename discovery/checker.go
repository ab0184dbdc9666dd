package discovery

import (
	"context"
	"errors"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors/naming"
)

// recheckPause is the time after a round that could not read the registry.
const recheckPause = time.Second

// checker checks persistent instances in rounds, while its node leads their group.
type checker struct {
	node      *troupe.Node
	maxChecks int
	// urged starts a round at once. changed starts one when it is due, if the checker rests.
	urged, changed chan struct{}
	// streaks is what the last round left.
	streaks streaks
}

func newChecker(node *troupe.Node, maxChecks int) *checker {
	return &checker{node: node, maxChecks: maxChecks, urged: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
}

// notice is told of each change in a group.
func (c *checker) notice(group string) {
	switch group {
	case naming.SwitchesGroup:
		wake.Signal(c.urged)
	case naming.PersistentGroup, naming.ServicesGroup:
		wake.Signal(c.changed)
	}
}

func (c *checker) run(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		interval, busy, err := c.checkAll(ctx)
		if err != nil {
			if interval, busy = recheckPause, true; !isPassing(err) && !errors.Is(err, errDeposed) && ctx.Err() == nil {
				c.node.Logger().Warn("a round of health checks has failed", "error", err)
			}
		}
		c.rest(ctx, interval-time.Since(began), busy)
	}
}

// rest waits for the next round. After one that had nothing to check, it takes a change too.
func (c *checker) rest(ctx context.Context, pause time.Duration, busy bool) {
	due := time.After(pause)
	var changed <-chan struct{}
	for {
		select {
		case <-due:
			if busy {
				return
			}
			changed = c.changed
		case <-changed:
			return
		case <-c.urged:
			return
		case <-ctx.Done():
			return
		}
	}
}

// checkAll runs a round if this node should, and says whether it had anything to check.
func (c *checker) checkAll(ctx context.Context) (interval time.Duration, busy bool, _ error) {
	earlier := c.streaks
	if c.streaks = nil; !c.node.IsLeader(naming.PersistentGroup) {
		return 0, false, nil
	}
	switches, err := troupe.Read(ctx, c.node, naming.GetSwitches, struct{}{})
	if err != nil || switches.ChecksOff {
		return switches.CheckInterval, false, err
	}
	r := &round{node: c.node, switches: switches, earlier: earlier, streaks: streaks{}}
	err = r.run(ctx, c.maxChecks)
	c.streaks = r.streaks
	return switches.CheckInterval, r.busy.Load(), err
}
