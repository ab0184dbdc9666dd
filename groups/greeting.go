package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
)

// greeting is what a node tells any other that asks, whether or not they share
// a cluster id.
type greeting struct {
	Member member `json:"member"`
	// Peers are the nodes that it would found a cluster with.
	Peers []string `json:"peers"`
	// Charter and Directory are nil until it is in a cluster.
	Charter   *charter   `json:"charter"`
	Directory *directory `json:"directory"`
	// Addresses are those at which it reaches its peers, and they reach it.
	Addresses map[string]string `json:"addresses"`
	// Refusal says why it has not done what it was asked to.
	Refusal string `json:"refusal"`
}

// inquiry is what a node may ask for beside a greeting.
type inquiry struct {
	Application *registration `json:"application"`
	// Spare asks for proof that the cluster can do without this node's data.
	Spare string `json:"spare"`
}

func (e *Engine) greet(ctx context.Context, peer, address string, asked inquiry) (g greeting, err error) {
	data, err := json.Marshal(asked)
	if err == nil {
		data, err = e.transport.Greet(ctx, peer, address, data)
	}
	if err != nil {
		return g, err
	}
	if g, err = decodeGreeting(data); err != nil {
		err = fmt.Errorf("the greeting of %s: %w", address, err)
	}
	return g, err
}

func decodeGreeting(data []byte) (g greeting, err error) {
	err = json.Unmarshal(data, &g)
	if err == nil && g.Charter != nil && !wellFormed(g.Directory) {
		err = errors.New("its directory is missing or malformed")
	}
	return g, err
}

// wellFormed is false for a directory on which an amendment would panic.
func wellFormed(d *directory) bool {
	if d == nil || d.Nodes == nil || d.Shards == nil || d.Groups == nil || d.Replication < 1 {
		return false
	}
	for _, g := range d.Groups {
		if len(slices.Compact(g.nodes(voter, learner, leaving))) != len(g.Seats) {
			return false
		}
	}
	return true
}

func (e *Engine) answerGreeting(ctx context.Context, from string, request []byte) []byte {
	g := greeting{Member: e.self, Peers: e.founders(), Charter: e.charter.Load()}
	if g.Charter != nil {
		if err := e.oblige(ctx, from, request); err != nil {
			g.Refusal = clean(err)
		}
		g.Directory = e.directory()
		g.Addresses = map[string]string{e.self.Node: e.config.Address}
		for _, peer := range e.transport.Peers() {
			if e.transport.Connected(peer) {
				g.Addresses[peer] = e.transport.Address(peer)
			}
		}
	}
	data, _ := json.Marshal(g) // Plain data cannot fail.
	return data
}

func (e *Engine) oblige(ctx context.Context, from string, request []byte) error {
	var asked inquiry
	err := json.Unmarshal(request, &asked)
	switch {
	case err != nil:
	case asked.Application != nil && asked.Application.Member.Node != from:
		err = fmt.Errorf("node %s may apply only for itself", from)
	case asked.Application != nil:
		err = e.sponsor(ctx, *asked.Application)
	case asked.Spare != "":
		err = e.canSpare(ctx, asked.Spare)
	}
	return err
}

// sponsor registers a node that is new, or has a new data directory.
func (e *Engine) sponsor(ctx context.Context, application registration) error {
	id := application.Member.Node
	if e.directory().has(application.Member) {
		return nil // A founder is needed for the quorum that would confirm this.
	}
	d, err := e.refresh(ctx, Linearizable)
	switch {
	case err != nil || d.has(application.Member):
		return err
	case id == e.self.Node || e.transport.Connected(id):
		return fmt.Errorf("a node named %s is running already", id)
	}
	if err := e.canSpare(ctx, id); err != nil {
		return err
	}
	application.Replaces = d.Nodes[id].Incarnation
	return register.submit(ctx, e, application)
}

func (e *Engine) learnAddresses(g greeting) {
	for peer, address := range g.Addresses {
		e.transport.Suggest(peer, address)
	}
}
