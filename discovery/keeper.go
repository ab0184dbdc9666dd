package discovery

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors/naming"
)

const (
	// A lease is renewed so many times in its time to live, and tried so many while that fails.
	renewalsPerTTL = 3
	retriesPerTTL  = 20
	// maxRenewing is the most batches in flight.
	maxRenewing = 8
)

// keeper renews the leases of a node's sessions.
type keeper struct {
	node *troupe.Node
	ttl  time.Duration
	// needed is signalled when there is a session to keep.
	needed chan struct{}

	mu       sync.Mutex
	sessions map[string]*Session // by lease, so naming.MaxRows bounds it
}

func newKeeper(node *troupe.Node, ttl time.Duration) *keeper {
	return &keeper{node: node, ttl: ttl, needed: make(chan struct{}, 1), sessions: map[string]*Session{}}
}

// keep renews a session's lease until the session ends.
func (k *keeper) keep(s *Session) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sessions[s.lease] = s
	wake.Signal(k.needed)
	context.AfterFunc(s.life, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.sessions, s.lease)
	})
}

func (k *keeper) run(ctx context.Context) {
	for {
		select {
		case <-k.needed:
			k.renewWhileNeeded(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (k *keeper) renewWhileNeeded(ctx context.Context) {
	for pause := k.ttl / renewalsPerTTL; wake.After(ctx, pause) == nil; {
		k.mu.Lock()
		sessions := maps.Clone(k.sessions)
		k.mu.Unlock()
		if len(sessions) == 0 {
			return
		}
		began := time.Now()
		if pause = k.ttl / retriesPerTTL; k.renew(ctx, sessions) == nil {
			pause = k.ttl/renewalsPerTTL - time.Since(began)
		}
	}
}

func (k *keeper) renew(ctx context.Context, sessions map[string]*Session) error {
	var batches errgroup.Group
	batches.SetLimit(maxRenewing)
	for leases := range slices.Chunk(slices.Collect(maps.Keys(sessions)), naming.MaxRenewals) {
		batches.Go(func() error {
			result, err := troupe.Write(ctx, k.node, naming.Renew, naming.RenewRequest{Leases: leases})
			for _, lease := range result.Gone {
				sessions[lease].end(ErrSessionLost)
			}
			return err
		})
	}
	return batches.Wait()
}
