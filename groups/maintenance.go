package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/troupe/troupe/processors"
)

// change makes an operator's amendment, and waits for the groups that it moves.
// A repeated call moves none, so concerns names those that an earlier one may have.
func change[C any](ctx context.Context, e *Engine, a amendment[C], c C, concerns func(group string, g groupRecord) bool) error {
	before, err := e.refresh(ctx, Linearizable)
	if err != nil {
		return err
	}
	after, err := a.preview(before, c)
	if err != nil {
		return err
	}
	moving := func(d *directory) []string {
		return slices.DeleteFunc(d.groupNames(), func(name string) bool {
			g := d.Groups[name]
			return g.Moved == 0 || g.Moved <= before.Revision && !concerns(name, g)
		})
	}
	s := e.survey(ctx, "")
	for _, name := range moving(after) {
		if err := s.checkMove(name, before.Groups[name], after.Groups[name]); err != nil {
			return processors.Rejected.Errorf("%s %v", name, err)
		}
	}
	if err := a.submit(ctx, e, c); err != nil {
		return err
	}
	return awaitChange(ctx, func() error {
		d, err := e.refresh(ctx, Linearizable)
		if err == nil && len(moving(d)) > 0 {
			err = fmt.Errorf("%v are still moving", moving(d))
		}
		return err
	})
}

// checkMove refuses a move that would cost a group its quorum, or never end.
func (s survey) checkMove(group string, from, to groupRecord) error {
	voters, had := to.nodes(voter), from.nodes(voter)
	running := slices.DeleteFunc(slices.Clone(voters), func(node string) bool { return s[node] == nil })
	if len(running) < majority(len(voters)) {
		return fmt.Errorf("would lose its quorum: of its voters %v, only %v are running", voters, running)
	}
	for _, node := range voters {
		if s[node] == nil && !slices.Contains(had, node) {
			return fmt.Errorf("would have to move to %s, which is not running: start or remove that node too", node)
		}
	}
	if !slices.ContainsFunc(from.nodes(voter, leaving), func(node string) bool { return s[node][group].Group != "" }) {
		return fmt.Errorf("cannot move: none of its voters %v is running with the definition %s", had, from.Definition)
	}
	return nil
}

// seating picks the groups in which one of these nodes has a seat.
func seating(nodes ...string) func(string, groupRecord) bool {
	return func(_ string, g groupRecord) bool {
		return slices.ContainsFunc(g.Seats, func(s seat) bool { return slices.Contains(nodes, s.Member.Node) })
	}
}

var prefer = defineAmendment("prefer", func(d *directory, h handover) error {
	names, err := d.selected(h.Group)
	if _, unknown := d.node(h.To); err != nil || unknown != nil {
		return errors.Join(err, unknown)
	}
	for _, name := range names {
		if g := d.Groups[name]; slices.Contains(g.nodes(voter), h.To) {
			g.Leader = h.To
			d.Groups[name] = g
		} else if h.Group != "" {
			return processors.Invalid.Errorf("%s does not vote in %s; %v do", h.To, name, g.nodes(voter))
		}
	}
	return nil
})

type memberSet struct {
	Group    string   `json:"group"`
	Voters   []string `json:"voters"`
	Learners []string `json:"learners"`
}

var pin = defineAmendment("pin", func(d *directory, c memberSet) error {
	names, err := d.selected(c.Group)
	if err != nil {
		return err
	}
	all := slices.Concat(c.Voters, c.Learners)
	for i, id := range all {
		switch n, err := d.node(id); {
		case err != nil:
			return err
		case len(c.Voters) == 0:
			return processors.Invalid.Errorf("learners can be set only together with voters")
		case slices.Index(all, id) != i:
			return processors.Invalid.Errorf("%s is named twice", id)
		case !n.active() || n.Learner && i < len(c.Voters):
			return processors.Invalid.Errorf("%s cannot take that seat: its state is %s", id, n.state())
		}
	}
	for _, name := range names {
		g := d.Groups[name]
		g.Pinned = len(c.Voters) > 0
		if d.Groups[name] = g; g.Pinned {
			d.assign(name, c.Voters, c.Learners)
		}
	}
	d.balance()
	return nil
})

// SetMembers moves a group to any set of members, and keeps it there. With no
// voters, the cluster places the group again by itself.
func (a Admin) SetMembers(ctx context.Context, group string, voters, learners []string) error {
	return change(ctx, a.engine, pin, memberSet{group, voters, learners}, func(name string, _ groupRecord) bool { return group == "" || name == group })
}

type departure struct {
	Nodes    []string `json:"nodes"`
	Draining bool     `json:"draining"`
	Removing bool     `json:"removing"`
	// Heir, if set, takes the seats of the one node.
	Heir string `json:"heir"`
}

var depart = defineAmendment("depart", func(d *directory, c departure) error {
	if len(c.Nodes) == 0 {
		return processors.Invalid.Errorf("no node is named")
	}
	for _, id := range c.Nodes {
		n, err := d.node(id)
		if err != nil {
			return err
		}
		n.Draining, n.Removing = c.Draining, c.Removing
		d.Nodes[id] = n
	}
	if c.Heir != "" {
		if heir, err := d.node(c.Heir); err != nil {
			return err
		} else if heir.state() != "active" {
			return processors.Invalid.Errorf("%s cannot take over: its state is %s", c.Heir, heir.state())
		}
		for name, g := range d.Groups {
			voters := g.nodes(voter)
			if i := slices.Index(voters, c.Nodes[0]); i >= 0 && !slices.Contains(voters, c.Heir) {
				voters[i] = c.Heir
				d.assign(name, voters, slices.DeleteFunc(g.nodes(learner), func(id string) bool { return id == c.Heir }))
			}
		}
	}
	d.balance()
	return nil
})

// Drain moves every group off a node, which stays in the cluster and routes calls.
func (a Admin) Drain(ctx context.Context, node string) error {
	return change(ctx, a.engine, depart, departure{Nodes: []string{node}, Draining: true}, seating(node))
}

// Activate ends a node's draining, or calls off a removal that has not finished.
func (a Admin) Activate(ctx context.Context, node string) error {
	return change(ctx, a.engine, depart, departure{Nodes: []string{node}}, seating(node))
}

// Remove moves every group off these nodes, running or not, and then shuts their
// data directories out of the cluster for good.
func (a Admin) Remove(ctx context.Context, nodes ...string) error {
	return a.remove(ctx, departure{Nodes: nodes, Removing: true})
}

// Replace is Remove, with the node's votes going to heir, which has joined already.
func (a Admin) Replace(ctx context.Context, node, heir string) error {
	if heir == "" {
		return processors.Invalid.Errorf("no node is named to take over")
	}
	return a.remove(ctx, departure{Nodes: []string{node}, Removing: true, Heir: heir})
}

func (a Admin) remove(ctx context.Context, c departure) error {
	if slices.Contains(c.Nodes, a.engine.self.Node) {
		return processors.Invalid.Errorf("%s could not see its own removal through; ask another node", a.engine.self.Node)
	}
	return change(ctx, a.engine, depart, c, seating(c.Nodes...))
}
