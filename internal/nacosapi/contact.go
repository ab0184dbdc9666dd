package nacosapi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors/naming"
)

const (
	// cutOffAfter outlasts an election, and leaves a client time to register
	// elsewhere before its lease runs out.
	cutOffAfter  = 5 * time.Second
	contactCheck = 250 * time.Millisecond
)

var errCutOff = errors.New("this node has no leader; try another")

// contact sends clients away from a node that is cut off. They would not leave by
// themselves: it answers them, while their instances expire and their configs age.
type contact struct {
	node     *troupe.Node
	stopping context.Context

	mu   sync.Mutex
	life context.Context
	end  context.CancelCauseFunc
}

func newContact(stopping context.Context, node *troupe.Node) *contact {
	c := &contact{node: node, stopping: stopping}
	c.life, c.end = context.WithCancelCause(stopping)
	return c
}

// lasting ends when the connections that are open now must close.
func (c *contact) lasting() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.life
}

func (c *contact) watch() {
	for heard := time.Now(); wake.After(c.stopping, contactCheck) == nil; {
		if c.hasLeaders() {
			heard = time.Now()
		} else if time.Since(heard) >= cutOffAfter {
			c.dismiss()
			heard = time.Now()
		}
	}
}

func (c *contact) hasLeaders() bool {
	return !slices.ContainsFunc(c.node.Groups(), func(g events.Group) bool {
		return g.Leader == "" && (g.Group == configGroup || g.Group == naming.EphemeralGroup)
	})
}

func (c *contact) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(errCutOff)
	c.life, c.end = context.WithCancelCause(c.stopping)
}
