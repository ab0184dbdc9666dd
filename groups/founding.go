package groups

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
)

// charter is the identity of a cluster. Of the nodes that were given the same
// peers, the one with the lowest id mints it, once it has seen all the others
// present and empty. A data directory adopts one charter in its life, so at most
// one of the charters that name it can ever gather a majority with its help.
type charter struct {
	ID    string `json:"id"`
	Epoch uint64 `json:"epoch"`
}

// DefaultReplication is the number of voters that a group has, nodes permitting.
const DefaultReplication = 3

// callerPatience is how long a lone node with a port waits before it founds a
// cluster. If it has lost its disk, its old peers dial it within that time.
const callerPatience = 1200 * time.Millisecond

// startPatience is how long a wait for other nodes goes unreported: they never
// start at quite the same time.
const startPatience = 2 * time.Second

// enter returns once this node is in a cluster. It reports what keeps it waiting.
func (e *Engine) enter(ctx context.Context, report func(error)) error {
	began, reported := time.Now(), ""
	for delay := 5 * time.Millisecond; e.charter.Load() == nil; delay = min(2*delay, 200*time.Millisecond) {
		g, obstacle := e.seekCluster(ctx, time.Since(began))
		if obstacle == nil {
			// The charter is the commit point, and goes last.
			if err := storeValue(e.bolt, directoryKey, g.Directory); err != nil {
				return err
			}
			if err := storeValue(e.bolt, identityKey, identity{Member: e.self, Cluster: e.config.Cluster, Charter: g.Charter}); err != nil {
				return err
			}
			e.join(g.Charter, g.Directory)
			e.learnAddresses(g)
			return nil
		}
		if time.Since(began) > startPatience && obstacle.Error() != reported && ctx.Err() == nil {
			reported = obstacle.Error()
			report(fmt.Errorf("this node is not in a cluster yet: %w", obstacle))
		}
		if err := wake.After(ctx, delay); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) seekCluster(ctx context.Context, waited time.Duration) (greeting, error) {
	if e.formerCluster != nil {
		return e.seekFormerCluster(ctx)
	}
	// A cluster that dials this node by its id counts it as a member. The peers
	// that it was first given may all have been replaced since.
	if caller := e.transport.Caller(); caller != "" {
		return e.apply(ctx, caller)
	}
	if e.config.Join != "" {
		return e.apply(ctx, e.config.Join)
	}
	if len(e.founders()) > 1 {
		return e.seekAmongPeers(ctx)
	}
	if e.config.Listener != nil && waited < callerPatience {
		return greeting{}, errors.New("listening for a cluster that knows this node")
	}
	return e.found(map[string]nodeRecord{e.self.Node: {Incarnation: e.self.Incarnation, Address: e.config.Address}})
}

// claimed halts a lone founder that turns out to be a member of an older cluster:
// it lost its disk while its peers were away, and could not know of them.
func (e *Engine) claimed(peer string) {
	if c := e.charter.Load(); c == nil || c.Epoch > 1 || len(e.directory().Nodes) > 1 {
		return
	}
	err := fmt.Errorf("%s counts this node as a member of another cluster of this name, so it has founded a second one; "+
		"stop it, move its data directory away, and start it with --join", peer)
	if e.usurping.CompareAndSwap(nil, &err) {
		for _, r := range e.allReplicas() {
			r.stop(err)
		}
	}
}

func (e *Engine) founders() []string { return slices.Sorted(maps.Keys(e.config.Peers)) }

func (e *Engine) seekAmongPeers(ctx context.Context) (greeting, error) {
	present := map[string]nodeRecord{e.self.Node: {Incarnation: e.self.Incarnation, Address: e.config.Address}}
	var obstacles []error
	for _, peer := range e.founders() {
		if peer == e.self.Node {
			continue
		}
		address := e.config.Peers[peer]
		g, err := e.greet(ctx, peer, address, inquiry{})
		switch {
		case err != nil:
			err = fmt.Errorf("waiting for %s: %w", peer, err)
		case g.Charter == nil && slices.Equal(g.Peers, e.founders()):
			present[peer] = nodeRecord{Incarnation: g.Member.Incarnation, Address: address}
			continue
		case g.Charter == nil:
			err = fmt.Errorf("%s was given the peers %v, and %s the peers %v", peer, g.Peers, e.self.Node, e.founders())
		case g.Directory.has(e.self):
			return g, nil
		case g.Directory.Nodes[e.self.Node].Incarnation == "":
			err = fmt.Errorf("%s is in a cluster of %v; to add %s to it, use --join", peer, g.Directory.nodeIDs(), e.self.Node)
		default: // This node has lost its disk.
			if g, err = e.apply(ctx, address); err == nil {
				return g, nil
			}
		}
		obstacles = append(obstacles, err)
	}
	if len(obstacles) > 0 {
		return greeting{}, errors.Join(obstacles...)
	}
	if first := e.founders()[0]; first != e.self.Node {
		return greeting{}, fmt.Errorf("waiting for %s to found it", first)
	}
	return e.found(present)
}

func (e *Engine) found(nodes map[string]nodeRecord) (greeting, error) {
	d, err := newDirectory(nodes, cmp.Or(e.config.Replication, DefaultReplication))
	return greeting{Charter: &charter{ID: rand.Text(), Epoch: 1}, Directory: d}, err
}

// newDirectory is the first directory of a cluster: its nodes and its catalogue.
func newDirectory(nodes map[string]nodeRecord, replication int) (*directory, error) {
	d := &directory{Revision: 1, Replication: replication, Nodes: nodes, Shards: map[string]int{}, Groups: map[string]groupRecord{}}
	return d, d.declare(declaration{Definition: CatalogueGroup, Shards: 1, Version: 1})
}

// apply asks the member at address to register this node.
func (e *Engine) apply(ctx context.Context, address string) (greeting, error) {
	g, err := e.greet(ctx, "", address, inquiry{Application: &registration{Member: e.self, Address: e.config.Address, Learner: e.config.Learner}})
	switch {
	case err != nil:
		return g, fmt.Errorf("cannot join: %w", err)
	case g.Charter == nil || !g.Directory.has(e.self):
		return g, fmt.Errorf("cannot join through %s: %s", g.Member.Node, cmp.Or(g.Refusal, "it is not in a cluster itself"))
	}
	return g, nil
}
