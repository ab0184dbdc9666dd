// Package discovery finds, follows, keeps and checks the instances in the registry
// of package naming.
//
// Open every node with naming.Definitions, and [Start] discovery on each. Persistent
// instances, metadata and switches are written with troupe.Write; ephemeral
// instances through a [Session].
package discovery

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// Defaults for a Config.
const (
	DefaultTTL       = 15 * time.Second
	DefaultPatience  = 400 * time.Millisecond
	DefaultMaxChecks = 256
)

// ErrClosed says that discovery, or its node, has been closed. Its code is unavailable.
var ErrClosed error = processors.Unavailable.Errorf("discovery is closed")

// Config configures one node's discovery. Zero values stand for the defaults.
type Config struct {
	// TTL is how long a session's instances outlive its last renewal. Keep it
	// several times the election timeout.
	TTL time.Duration
	// Patience is how long a read waits for a quorum before it settles for the local replica.
	Patience time.Duration
	// MaxChecks is the most health checks that run at once.
	MaxChecks int
}

func (c Config) check() error {
	switch {
	case c.TTL < naming.MinTTL || c.TTL > naming.MaxTTL:
		return processors.Invalid.Errorf("the TTL is %v; it must be from %v to %v", c.TTL, naming.MinTTL, naming.MaxTTL)
	case c.Patience < 0 || c.MaxChecks < 0:
		return processors.Invalid.Errorf("Patience and MaxChecks must not be negative")
	}
	return nil
}

// Discovery is one node's part in service discovery. It is safe for concurrent use.
type Discovery struct {
	node     *troupe.Node
	patience time.Duration
	audience *audience
	keeper   *keeper
	checker  *checker

	life    context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

var allGroups = []string{naming.PersistentGroup, naming.EphemeralGroup, naming.ServicesGroup, naming.OverlaysGroup, naming.SwitchesGroup}

// Start runs discovery until it, or its node, is closed. It needs no quorum.
func Start(node *troupe.Node, config Config) (*Discovery, error) {
	config = Config{cmp.Or(config.TTL, DefaultTTL), cmp.Or(config.Patience, DefaultPatience), cmp.Or(config.MaxChecks, DefaultMaxChecks)}
	if err := config.check(); err != nil {
		return nil, err
	}
	for _, group := range allGroups {
		if !slices.ContainsFunc(node.Groups(), func(g events.Group) bool { return g.Group == group }) {
			return nil, processors.NotFound.Errorf("%s is not registered on %s: open it with naming.Definitions", group, node.ID())
		}
	}
	d := &Discovery{node: node, patience: config.Patience, audience: newAudience(), keeper: newKeeper(node, config.TTL), checker: newChecker(node, config.MaxChecks)}
	d.life, d.stop = context.WithCancelCause(tracing.Background(context.Background()))
	for _, group := range allGroups {
		d.running.Go(func() { d.watch(group) })
	}
	d.running.Go(func() { d.keeper.run(d.life) })
	d.running.Go(func() { d.checker.run(d.life) })
	d.running.Go(d.followNode)
	return d, nil
}

func (d *Discovery) followNode() {
	defer d.stop(ErrClosed)
	for e := range d.node.Subscribe(d.life) { // The channel closes with the node.
		if e.Group == naming.PersistentGroup && e.Kind == events.LeaderStart {
			wake.Signal(d.checker.urged)
		}
	}
}

// Close ends subscriptions and health checks, and abandons the open sessions.
func (d *Discovery) Close() {
	d.stop(ErrClosed)
	d.running.Wait()
}
