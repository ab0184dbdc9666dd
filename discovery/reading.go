package discovery

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// pageSize keeps a page so quick to make that a late one means a missing quorum.
const pageSize = 2048

// reading is the reads that make one answer. They are linearizable until one cannot
// be, and stale from then on, so that an answer waits for a quorum only once.
type reading struct {
	node *troupe.Node
	// patience is how long a read waits before it turns stale. With none, it never does.
	patience time.Duration
	groups   []events.Group
	stale    atomic.Bool
}

func (d *Discovery) newReading() *reading {
	return &reading{node: d.node, patience: d.patience, groups: d.node.Groups()}
}

func (r *reading) hasLeader(group string) bool {
	return slices.ContainsFunc(r.groups, func(g events.Group) bool { return g.Group == group && g.Leader != "" })
}

func read[Q, R any](ctx context.Context, r *reading, op *processors.QueryOp[Q, R], query Q) (R, error) {
	if r.patience == 0 {
		return troupe.Read(ctx, r.node, op, query)
	}
	if group, _ := op.Group(""); r.hasLeader(group) && !r.stale.Load() {
		patience := r.patience
		if deadline, ok := ctx.Deadline(); ok {
			patience = min(patience, time.Until(deadline)/2)
		}
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if result, err := troupe.Read(limited, r.node, op, query); !isPassing(err) {
			return result, err
		}
	}
	r.stale.Store(true)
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
