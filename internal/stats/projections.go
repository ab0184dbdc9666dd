package stats

import (
	"context"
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
	readers sync.Map // a ProjectionReader for each projectionName
}

type projectionName struct{ journal, name string }

// Add includes a projection until remove is called, unless its journal has one of that name.
func (ps *Projections) Add(journal, name string, read ProjectionReader) (remove func(), added bool) {
	key := projectionName{journal, name}
	_, taken := ps.readers.LoadOrStore(key, read)
	return sync.OnceFunc(func() { ps.readers.Delete(key) }), !taken
}

// Read gives a reading for each name and shard.
func (ps *Projections) Read(ctx context.Context) (all []Projection) {
	for _, read := range ps.readers.Range {
		all = append(all, read.(ProjectionReader)(ctx)...)
	}
	return all
}
