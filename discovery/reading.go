package discovery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

const (
	// pageSize keeps a page so quick to make that a late one means a missing quorum.
	pageSize = 2048
	// emptyPatience multiplies the patience of a node that may have nothing to fall
	// back on: its replica is empty, or it has none. That is time for an election.
	emptyPatience = 5
)

// reading is the reads that make one answer. Those of a group are linearizable until
// one cannot be, and stale from then on, so that a list waits for a quorum only once.
type reading struct {
	node *troupe.Node
	// patience is how long a read waits before it turns stale. With none, it never does.
	patience time.Duration
	stale    atomic.Bool

	mu     sync.Mutex
	groups map[string]events.Group
}

func (d *Discovery) newReading() *reading {
	r := &reading{node: d.node, patience: d.patience, groups: map[string]events.Group{}}
	for _, group := range d.node.Groups() {
		if slices.Contains(allGroups, group.Group) {
			r.groups[group.Group] = group
		}
	}
	return r
}

func (r *reading) group(name string) events.Group {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.groups[name]
}

// giveUp makes a group's reads stale, and reports whether this node's replica can answer them.
func (r *reading) giveUp(group events.Group) (local bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if group.Applied == 0 {
		group.Members = nil // An empty replica answers nothing.
	}
	group.Leader, group.Applied = "", max(group.Applied, 1) // There is nothing more to wait for.
	r.groups[group.Group] = group
	r.stale.Store(true)
	return slices.Contains(group.Members, r.node.ID())
}

func read[Q, R any](ctx context.Context, r *reading, op *processors.QueryOp[Q, R], query Q) (R, error) {
	if r.patience == 0 {
		return troupe.Read(ctx, r.node, op, query)
	}
	within := func(limit time.Duration, options ...troupe.ReadOption) (R, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return troupe.Read(ctx, r.node, op, query, options...)
	}
	name, _ := op.Group("") // Read reports a mistake.
	group := r.group(name)
	if group.Leader != "" || group.Applied == 0 {
		patience := r.patience
		if group.Applied == 0 {
			patience *= emptyPatience
		}
		if deadline, ok := ctx.Deadline(); ok {
			patience = min(patience, time.Until(deadline)/2)
		}
		if result, err := within(patience); !isPassing(err) {
			return result, err
		}
	}
	if local := r.giveUp(group); !local {
		return within(emptyPatience*r.patience, troupe.Stale)
	}
	return troupe.Read(ctx, r.node, op, query, troupe.Stale)
}

// isPassing is true of an error that a later call may not meet.
func isPassing(err error) bool {
	return errors.Is(err, processors.Unavailable) || errors.Is(err, processors.Overloaded)
}

func readPages[Q, V any](ctx context.Context, r *reading, op *processors.QueryOp[Q, naming.Page[V]], query func(naming.Paging) Q) (all []V, _ error) {
	for paging := (naming.Paging{Limit: pageSize}); ; {
		page, err := read(ctx, r, op, query(paging))
		if err != nil {
			return nil, err
		}
		if all, paging.From = append(all, page.Items...), page.Next; page.Next == "" {
			return all, nil
		}
	}
}

func readRows[V any](ctx context.Context, r *reading, op *processors.QueryOp[naming.ListRequest, naming.Page[V]], service naming.Service) ([]V, error) {
	return readPages(ctx, r, op, func(p naming.Paging) naming.ListRequest { return naming.ListRequest{Service: service, Paging: p} })
}

type servicesOp = *processors.QueryOp[naming.ServicesRequest, naming.Page[naming.Service]]

func readServices(ctx context.Context, r *reading, op servicesOp, scope naming.Scope) ([]naming.Service, error) {
	return readPages(ctx, r, op, func(p naming.Paging) naming.ServicesRequest { return naming.ServicesRequest{Scope: scope, Paging: p} })
}
