package stats

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Projection is a reading of one projection on one shard.
type Projection struct {
	Name, Group string
	Lag         uint64
	Failing     bool
}

// ProjectionReader reads a projection on the shards where this node runs it.
type ProjectionReader func(context.Context) []Projection

// Projections are those that run beside a node. Its zero value is ready.
type Projections struct {
	readers sync.Map // the keys are *ProjectionReader
}

// Add includes a projection until ctx ends.
func (ps *Projections) Add(ctx context.Context, read ProjectionReader) {
	ps.readers.Store(&read, nil)
	context.AfterFunc(ctx, func() { ps.readers.Delete(&read) })
}

// Read gives one reading for each name and shard, even if a name was started twice.
func (ps *Projections) Read(ctx context.Context) (all []Projection) {
	for read := range ps.readers.Range {
		all = append(all, (*read.(*ProjectionReader))(ctx)...)
	}
	order := func(a, b Projection) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group)) }
	slices.SortFunc(all, order)
	return slices.CompactFunc(all, func(a, b Projection) bool { return order(a, b) == 0 })
}
