package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/wake"
)

// addressesOf lists where the other nodes of d may be.
func (e *Engine) addressesOf(d *directory) (addresses []string) {
	for _, id := range d.nodeIDs() {
		if id != e.self.Node {
			addresses = append(addresses, e.config.Peers[id], d.Nodes[id].Address)
		}
	}
	return slices.DeleteFunc(slices.Compact(append(addresses, e.config.Join)), func(a string) bool { return a == "" })
}

// peersCarryOn reports whether the cluster can do without this node's data. It
// allows for an election, since this node may have been a leader.
func (e *Engine) peersCarryOn(ctx context.Context, c *charter, d *directory) bool {
	e.transport = e.newTransport(nil)
	defer e.transport.Close()
	ctx, cancel := context.WithTimeout(ctx, 10*e.config.ElectionTimeout)
	defer cancel()
	for addresses := e.addressesOf(d); len(addresses) > 0 && wake.After(ctx, 50*time.Millisecond) == nil; {
		for _, address := range addresses {
			if g, err := e.greet(ctx, "", address, inquiry{Spare: e.self.Node}); err == nil && g.Charter != nil && g.Charter.ID == c.ID && g.Refusal == "" {
				return true
			}
		}
	}
	return false
}

// canSpare proves that each group in which a stopped node votes has a quorum
// without it. Only then may the node's data be given up.
func (e *Engine) canSpare(ctx context.Context, node string) error {
	d, err := e.refresh(ctx, Linearizable)
	if err != nil {
		return err
	}
	s, names := e.survey(ctx, ""), d.groupNames()
	errs := make([]error, len(names))
	var asking sync.WaitGroup
	turns := make(chan struct{}, maxProcedures/4)
	for i, name := range names {
		g := d.Groups[name]
		others := slices.DeleteFunc(g.nodes(voter, leaving), func(id string) bool { return id == node })
		inUse := func(id string) bool { return s[id] == nil || s[id][name].Group != "" }
		if mine, seated := g.seatOf(node); !seated || mine.Role == learner || len(others) > 1 && !slices.ContainsFunc(others, inUse) {
			continue
		}
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			if _, err := confirmLeader.call(ctx, e, s.leader(name), name); err != nil {
				errs[i] = fmt.Errorf("%s has no quorum without the data that %s had", name, node)
			}
		})
	}
	asking.Wait()
	return cmp.Or(errs...)
}

// startAfresh makes the node one that has lost its disk, with its data set aside.
// The new identity comes first, so that the old one never meets an empty log.
func (e *Engine) startAfresh(old identity) (identity, error) {
	id := old
	if old.Charter != nil {
		id = identity{Member: newMember(old.Member.Node), Cluster: old.Cluster, Readmit: true}
		if err := storeValue(e.bolt, identityKey, id); err != nil {
			return id, err
		}
	}
	if _, err := e.config.setAside(walDir, snapshotsDir, stateDir); err != nil {
		return id, err
	}
	return id, storeValue(e.bolt, ballotsKey, map[string]ballot{})
}

func (e *Engine) seekFormerCluster(ctx context.Context) (g greeting, obstacle error) {
	obstacle = errors.New("no peer is known")
	for _, address := range append(e.addressesOf(e.formerCluster), e.transport.Caller()) {
		if address == "" {
			continue
		}
		if g, obstacle = e.apply(ctx, address); obstacle == nil {
			return g, nil
		}
	}
	return g, fmt.Errorf("its data was set aside as damaged, and it waits to be taken back: %w", obstacle)
}
