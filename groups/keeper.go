package groups

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe/processors"
)

// knowledge is a directory, and the way to learn that there is a newer one.
type knowledge struct {
	*directory
	outdated chan struct{}
}

// directory is the newest that this node has, or nil until it is in a cluster.
func (e *Engine) directory() *directory { return e.known.Load().directory }

func (e *Engine) join(c *charter, d *directory) {
	e.transport.Join(c.ID)
	e.publish(d)
	e.charter.Store(c)
}

// adopt makes d this node's directory, if it is newer. It is stored before any
// replica acts on it, so that a node never takes up a seat that it has given up.
// A caller that cannot wait for the disk leaves the work to go on without it.
func (e *Engine) adopt(ctx context.Context, d *directory) error {
	if d.Revision <= e.directory().Revision {
		return nil
	}
	stored := make(chan error, 1)
	select {
	case e.adopting <- struct{}{}:
		go func() {
			defer func() { <-e.adopting }()
			stored <- e.storeDirectory(d)
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-stored:
		return err
	case <-ctx.Done():
		return processors.Unavailable.Errorf("the disk of %s has not stored the new directory: %v", e.self.Node, context.Cause(ctx))
	}
}

func (e *Engine) storeDirectory(d *directory) error {
	if d.Revision <= e.directory().Revision {
		return nil
	}
	if err := storeValue(e.bolt, directoryKey, d); err != nil {
		return err
	}
	e.publish(d)
	return nil
}

func (e *Engine) publish(d *directory) {
	earlier := e.known.Swap(&knowledge{d, make(chan struct{})})
	for id, n := range d.Nodes {
		if earlier.directory == nil || earlier.Nodes[id].Address != n.Address {
			e.transport.Suggest(id, n.Address)
		}
	}
	if earlier.directory == nil {
		for id, address := range e.config.Peers {
			e.transport.Suggest(id, address)
		}
	}
	if d.has(e.self) {
		e.transport.SetPeers(d.nodeIDs())
	} else {
		e.transport.SetPeers(nil)
	}
	close(earlier.outdated)
}

func (e *Engine) admit(node, incarnation string) error {
	if d := e.directory(); d != nil && slices.Contains(d.Retired, member{node, incarnation}) {
		return errRetired(node)
	}
	return nil
}

// Run starts the engine's upkeep. Call it once, before any replica is started.
func (e *Engine) Run(catalogue CatalogueClient) {
	e.catalogue = catalogue
	e.transport.Listen()
	e.repeat(time.Second, e.catalogueChanged, e.followCatalogue)
	e.repeat(500*time.Millisecond, nil, e.findPeers)
	e.repeat(250*time.Millisecond, e.unseated, e.surveyElsewhere)
}

// repeat runs a chore at each interval and at each prompt, once the node is in a
// cluster. A chore that fails is just run again.
func (e *Engine) repeat(interval time.Duration, prompt <-chan struct{}, chore func(context.Context) error) {
	e.fences.Go(func() {
		for {
			select {
			case <-e.ctx.Done():
				return
			case <-prompt:
			case <-time.After(interval):
			}
			if e.charter.Load() == nil {
				continue
			}
			ctx, cancel := context.WithTimeout(e.ctx, 4*e.config.ElectionTimeout)
			if err := chore(ctx); err != nil {
				e.config.Logger.Debug("a chore failed", "error", err)
			}
			cancel()
		}
	})
}

// followCatalogue keeps the directory up to date, and this node's address in it.
func (e *Engine) followCatalogue(ctx context.Context) error {
	consistency := Stale
	if e.report(CatalogueGroup).Leader == "" {
		consistency = Linearizable // Our replica may have been dropped from the group.
	}
	d, err := e.refresh(ctx, consistency)
	if err != nil || !d.has(e.self) || d.Nodes[e.self.Node].Address == e.config.Address {
		return err
	}
	return register.submit(ctx, e, registration{Member: e.self, Address: e.config.Address})
}

// findPeers asks around while a peer cannot be reached: it may have moved, or
// either of us may have been removed.
func (e *Engine) findPeers(ctx context.Context) error {
	peers := e.transport.Peers()
	if !slices.ContainsFunc(peers, func(peer string) bool { return !e.transport.Connected(peer) }) {
		return nil
	}
	addresses := []string{e.config.Join}
	for _, peer := range peers {
		addresses = append(addresses, e.transport.Address(peer))
	}
	errs := make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			if address == "" {
				return
			}
			g, err := e.greet(ctx, "", address, inquiry{})
			if err == nil && g.Charter != nil && g.Charter.ID == e.charter.Load().ID {
				e.learnAddresses(g)
				err = e.adopt(e.ctx, g.Directory)
			}
			errs[i] = err
		})
	}
	asking.Wait()
	return errors.Join(errs...)
}
