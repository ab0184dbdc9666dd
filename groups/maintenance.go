package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/troupe/troupe/processors"
)

// change makes an operator's amendment, unless a group that it moves would have
// no majority among the nodes that are running, or wait for one that is not.
func change[C any](ctx context.Context, e *Engine, a amendment[C], c C, wait bool) (*directory, error) {
	before, err := e.refresh(ctx, Linearizable)
	if err != nil {
		return nil, err
	}
	after, err := a.preview(before, c)
	if err != nil {
		return nil, err
	}
	s := e.survey(ctx, "")
	for _, name := range after.groupNames() {
		if after.Groups[name].Moved != after.Revision {
			continue
		}
		voters := after.Groups[name].nodes(voter)
		running := slices.DeleteFunc(slices.Clone(voters), func(node string) bool { return s[node] == nil })
		if len(running) < majority(len(voters)) {
			return nil, processors.Rejected.Errorf("%s would lose its quorum: of its voters %v, only %v are running", name, voters, running)
		}
		for _, node := range voters {
			if s[node] == nil && !slices.Contains(before.Groups[name].nodes(voter), node) {
				return nil, processors.Rejected.Errorf("%s would have to move to %s, which is not running: start or remove that node too", name, node)
			}
		}
	}
	if err := a.submit(ctx, e, c); err != nil || !wait {
		return e.directory(), err
	}
	return e.directory(), awaitChange(ctx, func() error {
		d, err := e.refresh(ctx, Linearizable)
		if err != nil {
			return err
		}
		moving := slices.DeleteFunc(d.groupNames(), func(name string) bool { return d.Groups[name].Moved <= before.Revision })
		if len(moving) > 0 {
			return fmt.Errorf("%v are still moving", moving)
		}
		return nil
	})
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
	_, err := change(ctx, a.engine, pin, memberSet{group, voters, learners}, true)
	return err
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
	_, err := change(ctx, a.engine, depart, departure{Nodes: []string{node}, Draining: true}, true)
	return err
}

// Activate ends a node's draining, or calls off a removal that has not finished.
func (a Admin) Activate(ctx context.Context, node string) error {
	_, err := change(ctx, a.engine, depart, departure{Nodes: []string{node}}, true)
	return err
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
	_, err := change(ctx, a.engine, depart, c, true)
	return err
}

type skipOrder struct {
	Group string `json:"group"`
	Skip  skip   `json:"skip"`
}

var addSkip = defineAmendment("skip", func(d *directory, c skipOrder) error {
	g, err := d.group(c.Group)
	if err == nil && !slices.Contains(g.Skips, c.Skip) {
		g.Skips = append(slices.Clone(g.Skips), c.Skip)
		d.Groups[c.Group] = g
	}
	return err
})

// Skip has every replica pass over the one command at which a group halts, in
// the entry at index, now and on every replay. Its caller is told Rejected.
// Unless every member is failing at that command, Skip is refused: one of them
// may have applied it.
func (a Admin) Skip(ctx context.Context, group string, index uint64) error {
	reports, err := a.Inspect(ctx, group)
	if err != nil {
		return err
	}
	for _, report := range reports {
		switch halt := report.Halt; {
		case halt == nil && report.Error != "":
			return processors.Rejected.Errorf("%s does not report failing at entry %d: %s", report.Node, index, report.Error)
		case halt == nil || halt.Index != index:
			return processors.Rejected.Errorf("%s does not report failing at entry %d", report.Node, index)
		case halt.Position < 0 || halt.Position != reports[0].Halt.Position:
			return processors.Rejected.Errorf("%s does not fail at one and the same command of entry %d: %s", report.Node, index, halt.Cause)
		}
	}
	_, err = change(ctx, a.engine, addSkip, skipOrder{group, skip{index, reports[0].Halt.Position}}, false)
	return err
}
