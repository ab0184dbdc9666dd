// Package projections keeps read models up to date with the events of a type of entity.
//
// Start the same projection on every node. Each shard's feed is then given to the
// [Sink] by the node that leads the shard: in order, from a stored position, and
// with no event skipped. A failure is retried for ever.
package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/stats"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

// Sink is where a projection's events go. Its methods are called for several
// shards at once. A deposed leader may call them for a moment beside its successor.
type Sink interface {
	// Resume returns the position to go on from. It is called first, and again
	// after each failure, rebuild or quiet spell. A sink that knows only the offset leaves the epoch zero.
	Resume(context.Context, Cursor) (entity.Position, error)
	// Apply takes the records that follow the cursor's position. There is at least one.
	Apply(context.Context, Cursor, []entity.Record) error
}

// Cursor is a projection's place in one shard's feed. Its generation rises with each
// rebuild. In Resume, its position is the last that the cluster has stored.
type Cursor struct {
	entity.Consumer
	Shard int
	Group string

	runner *runner
}

// Func is a Sink that relies on the position that the cluster stores. After a
// failure or a change of leader, it may be given some records again.
type Func func(context.Context, Cursor, []entity.Record) error

// Resume implements Sink.
func (Func) Resume(_ context.Context, c Cursor) (entity.Position, error) { return c.Position, nil }

// Apply implements Sink.
func (f Func) Apply(ctx context.Context, c Cursor, records []entity.Record) error {
	return f(ctx, c, records)
}

// Projection is one node's part in a projection.
type Projection struct {
	node    *troupe.Node
	journal *entity.Journal
	name    string
	sink    Sink

	failures []atomic.Pointer[error] // by shard
	stop     context.CancelFunc
	running  sync.WaitGroup
	freeName func()
}

// Start runs a projection until it, or its node, is closed. Its position is stored
// under its name, so each projection of one journal needs a name of its own.
func Start(node *troupe.Node, journal *entity.Journal, name string, sink Sink) (*Projection, error) {
	if err := processors.CheckName("projection", name); err != nil {
		return nil, err
	}
	if lack := lackOf(sink); lack != "" {
		return nil, processors.Invalid.Errorf("projection %q has no %s", name, lack)
	}
	ctx, stop := context.WithCancel(tracing.Background(context.Background()))
	p := &Projection{node: node, journal: journal, name: name, sink: sink, failures: make([]atomic.Pointer[error], journal.Shards()), stop: stop}
	var runners []*runner
	for shard := range journal.Shards() {
		group, err := journal.Feed.Shard(shard)
		if err == nil && !slices.ContainsFunc(node.Groups(), func(g events.Group) bool { return g.Group == group }) {
			err = processors.NotFound.Errorf("%s is not registered on %s", journal.Name(), node.ID())
		}
		if err != nil {
			stop()
			return nil, err
		}
		runners = append(runners, &runner{Projection: p, shard: shard, group: group})
	}
	var added bool
	if p.freeName, added = node.Backstage().Projections.Add(journal.Name(), name, p.stats); !added {
		stop()
		return nil, processors.Invalid.Errorf("%s already has a projection %q on %s; two would share a position, and each miss events", journal.Name(), name, node.ID())
	}
	for _, r := range runners {
		p.running.Go(func() { r.run(ctx) })
	}
	news := node.Subscribe(ctx)
	p.running.Go(func() {
		defer stop()
		for range news { // The channel closes with the node.
		}
	})
	return p, nil
}

// lackOf names what a sink could take no event without.
func lackOf(sink Sink) string {
	switch s := sink.(type) {
	case nil:
		return "sink"
	case Func:
		if s == nil {
			return "function"
		}
	case SQL:
		if s.DB == nil {
			return "DB"
		} else if s.Handle == nil {
			return "Handle"
		}
	}
	return ""
}

// Close stops this node's part, and waits for the sink to return.
func (p *Projection) Close() {
	p.stop()
	p.running.Wait()
	p.freeName()
}

// Rebuild has every shard's feed given to the sink again, in a new generation.
// It may be called on any node, and does not wait for that.
func (p *Projection) Rebuild(ctx context.Context) error {
	if s, isSQL := p.sink.(SQL); isSQL && s.Reset == nil { // The new generation would stop it on every node.
		return processors.Invalid.Errorf("projection %q cannot be rebuilt: its sink has no Reset", p.name)
	}
	for shard := range p.journal.Shards() {
		// A consumer that is new to the shard is registered first: its sink may hold an old model.
		_, err := troupe.Write(ctx, p.node, p.journal.Consume, entity.Consumer{Name: p.name}, troupe.Shard(shard))
		if err == nil {
			_, err = troupe.Write(ctx, p.node, p.journal.Rewind, entity.ConsumerName{Name: p.name}, troupe.Shard(shard))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Progress is how a projection is doing on one shard.
type Progress struct {
	Cursor
	// Lag is the number of events past the position that the cluster has stored.
	Lag uint64
	// Err is why the projection is being retried, if this node runs that shard.
	Err error
}

// Progress reports on every shard.
func (p *Projection) Progress(ctx context.Context) ([]Progress, error) {
	all := make([]Progress, p.journal.Shards())
	for shard := range all {
		var err error
		if all[shard], err = p.progress(ctx, shard); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (p *Projection) progress(ctx context.Context, shard int, options ...troupe.ReadOption) (Progress, error) {
	consumer, end, err := p.stored(ctx, shard, options...)
	if err != nil && !errors.Is(err, errUnregistered) {
		return Progress{}, err
	}
	progress := Progress{Cursor: Cursor{Consumer: consumer, Shard: shard, Group: p.groupOf(shard)}, Lag: end - consumer.Position.Offset}
	if failure := p.failures[shard].Load(); failure != nil {
		progress.Err = *failure
	}
	return progress, nil
}

func (p *Projection) groupOf(shard int) string {
	group, _ := p.journal.Feed.Shard(shard) // Start has checked it.
	return group
}

// stats asks the replicas, not the runners: one whose sink hangs does not see the feed grow.
func (p *Projection) stats(ctx context.Context) (led []stats.Projection) {
	for shard := range p.journal.Shards() {
		if ctx.Err() != nil || !p.node.IsLeader(p.groupOf(shard)) {
			continue
		}
		if progress, err := p.progress(tracing.Background(ctx), shard, troupe.Stale); err == nil {
			led = append(led, stats.Projection{Name: p.name, Group: progress.Group, Lag: progress.Lag, Failing: progress.Err != nil})
		}
	}
	return led
}

var errUnregistered = fmt.Errorf("the projection is not registered; a shard takes at most %d", entity.MaxConsumers)

// stored returns what the cluster knows of the projection, and the end of the feed.
func (p *Projection) stored(ctx context.Context, shard int, options ...troupe.ReadOption) (_ entity.Consumer, end uint64, _ error) {
	status, err := troupe.Read(ctx, p.node, p.journal.Status, struct{}{}, append(options, troupe.Shard(shard))...)
	if i := slices.IndexFunc(status.Consumers, func(c entity.Consumer) bool { return c.Name == p.name }); i >= 0 {
		return status.Consumers[i], status.End, nil
	}
	return entity.Consumer{Name: p.name}, status.End, cmp.Or(err, errUnregistered)
}
