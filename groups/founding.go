package groups

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// charter is the founding of a cluster. The node with the lowest id mints it,
// once it has seen every listed peer present and empty, and the others copy it.
// A data directory adopts one charter in its life, so at most one of the
// charters that name it can ever gather a majority with its help.
type charter struct {
	ID       string   `json:"id"`
	Epoch    uint64   `json:"epoch"`
	Founders []member `json:"founders"`
}

// greeting is what a node tells peers that may not share a cluster id with it yet.
type greeting struct {
	Member  member   `json:"member"`
	Peers   []string `json:"peers"`
	Charter *charter `json:"charter"`
}

func (e *Engine) greeting() []byte {
	data, _ := json.Marshal(greeting{Member: e.self, Peers: e.founders, Charter: e.charter.Load()}) // Plain data cannot fail.
	return data
}

// found returns once this node is in a cluster. It reports what keeps it waiting.
func (e *Engine) found(ctx context.Context, report func(error)) error {
	const patience = 2 * time.Second // Nodes never start at quite the same time.
	began, reported := time.Now(), ""
	for delay := 5 * time.Millisecond; e.charter.Load() == nil; delay = min(2*delay, 200*time.Millisecond) {
		c, obstacle := e.seekCharter(ctx)
		if obstacle == nil {
			if err := storeValue(e.bolt, identityKey, identity{Member: e.self, Cluster: e.config.Cluster, Charter: c}); err != nil {
				return err
			}
			e.join(c)
			return nil
		}
		if time.Since(began) > patience && obstacle.Error() != reported && ctx.Err() == nil {
			reported = obstacle.Error()
			report(fmt.Errorf("this node is not in a cluster yet: %w", obstacle))
		}
		if err := pause(ctx, delay); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) join(c *charter) {
	e.charter.Store(c)
	e.transport.Join(c.ID)
	close(e.founded)
}

func (e *Engine) seekCharter(ctx context.Context) (*charter, error) {
	var present []member
	var obstacles []error
	for _, peer := range e.founders {
		g, err := e.greet(ctx, peer)
		switch {
		case err != nil:
			obstacles = append(obstacles, fmt.Errorf("waiting for %s: %w", peer, err))
		case !slices.Equal(g.Peers, e.founders):
			obstacles = append(obstacles, fmt.Errorf("%s was given the peers %v, and %s the peers %v", peer, g.Peers, e.self.Node, e.founders))
		case g.Charter == nil:
			present = append(present, g.Member)
		case slices.Contains(g.Charter.Founders, e.self):
			return g.Charter, nil
		default:
			return nil, fmt.Errorf("%s is in a cluster that was founded with another data directory for %s; "+
				"this one has none of its votes or log, and cannot stand in for it", peer, e.self.Node)
		}
	}
	if len(obstacles) > 0 {
		return nil, errors.Join(obstacles...)
	}
	if e.founders[0] != e.self.Node {
		return nil, fmt.Errorf("waiting for %s to found it", e.founders[0])
	}
	return &charter{ID: rand.Text(), Epoch: 1, Founders: present}, nil
}

func (e *Engine) greet(ctx context.Context, peer string) (g greeting, err error) {
	if peer == e.self.Node {
		return greeting{Member: e.self, Peers: e.founders}, nil
	}
	data, err := e.transport.Greet(ctx, peer)
	if err != nil {
		return g, err
	}
	return g, json.Unmarshal(data, &g)
}
