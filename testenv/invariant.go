package testenv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

// Invariant is a part of a [Schedule] that you check yourself. Entities need one:
// their commands run on the leader alone, where the witness cannot follow.
type Invariant struct {
	Definitions []processors.Definition
	// Act makes a few calls. It runs again and again through every node, on several
	// goroutines. Its error is a violation, so it must allow for calls that fail.
	Act func(context.Context, *troupe.Node, *rand.Rand) error
	// Check runs once the faults and the calls have ended, until it returns nil.
	Check func(context.Context, *troupe.Node) error
}

func (r *trial) startActing(ctx context.Context) {
	for i, invariant := range r.invariants {
		for client := range maxNodes {
			random := rand.New(rand.NewPCG(r.seed, uint64(i*maxNodes+client)+2<<32))
			r.clients.running.Go(func() {
				for ctx.Err() == nil {
					time.Sleep(time.Duration(random.Int64N(int64(2 * thinkTime))))
					if nodes := r.Nodes(); len(nodes) > 0 {
						r.act(ctx, invariant, nodes[client%len(nodes)], random)
					}
				}
			})
		}
	}
}

func (r *trial) act(ctx context.Context, invariant Invariant, node *troupe.Node, random *rand.Rand) {
	ctx, cancel := context.WithTimeout(ctx, longestTimeout)
	defer cancel()
	if err := invariant.Act(ctx, node, random); err != nil {
		r.violations.add("invariant: through %s: %v", node.ID(), err)
	}
}

func (r *trial) checkInvariants() {
	for i, invariant := range r.invariants {
		r.await(fmt.Sprintf("invariant %d does not hold", i), patience, func() error {
			return invariant.Check(r.t.Context(), pick(r.random, r.Nodes()...))
		})
	}
}
