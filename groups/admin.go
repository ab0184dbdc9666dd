package groups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

// Admin maintains the cluster, from any of its nodes. Its calls fail with a
// *processors.Error. Where a call takes a group, "" stands for all of them.
//
// A change is first recorded in the catalogue, and then carried out whatever
// becomes of its caller. The call waits for that, and is Unknown if ctx ends first.
type Admin struct{ engine *Engine }

// Admin returns the way to maintain the cluster.
func (e *Engine) Admin() Admin { return Admin{e} }

// NodeStatus describes a node of the cluster.
type NodeStatus struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// State is "active", "learner", "draining" or "removing".
	State     string `json:"state"`
	Reachable bool   `json:"reachable"`
	// Voting, Learning and Leading count groups.
	Voting   int `json:"voting"`
	Learning int `json:"learning"`
	Leading  int `json:"leading"`
}

// GroupMembers describes where a group is, or is moving to.
type GroupMembers struct {
	Group    string   `json:"group"`
	Leader   string   `json:"leader"`
	Voters   []string `json:"voters"`
	Learners []string `json:"learners"`
	// Leaving still have a replica, until the move is over.
	Leaving []string `json:"leaving"`
	Moving  bool     `json:"moving"`
	// Pinned says that the members were set by hand.
	Pinned bool `json:"pinned"`
}

// look returns the newest directory that can be had: with no catalogue quorum,
// an operator needs to see the cluster all the more.
func (a Admin) look(ctx context.Context) (*directory, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*a.engine.config.ElectionTimeout)
	defer cancel()
	if _, err := a.engine.refresh(ctx, Linearizable); a.engine.directory() == nil {
		return nil, err
	}
	return a.engine.directory(), nil
}

func (a Admin) lookAt(ctx context.Context, group string) (d *directory, selected []string, err error) {
	if d, err = a.look(ctx); err == nil {
		selected, err = d.selected(group)
	}
	return d, selected, err
}

// selected is the named group, or all.
func (d *directory) selected(group string) ([]string, error) {
	if group == "" {
		return d.groupNames(), nil
	}
	_, err := d.group(group)
	return []string{group}, err
}

// Nodes lists the cluster's nodes, by id.
func (a Admin) Nodes(ctx context.Context) ([]NodeStatus, error) {
	d, err := a.look(ctx)
	if err != nil {
		return nil, err
	}
	s := a.engine.survey(ctx, "")
	var all []NodeStatus
	for _, id := range d.nodeIDs() {
		n := d.Nodes[id]
		status := NodeStatus{ID: id, Address: n.Address, State: n.state(), Reachable: s[id] != nil}
		for name, g := range d.Groups {
			switch seat, _ := g.seatOf(id); seat.Role {
			case voter:
				status.Voting++
			case learner:
				status.Learning++
			}
			if s.leader(name) == id {
				status.Leading++
			}
		}
		all = append(all, status)
	}
	return all, nil
}

func (n nodeRecord) state() string {
	switch {
	case n.Removing:
		return "removing"
	case n.Draining:
		return "draining"
	case n.Learner:
		return "learner"
	}
	return "active"
}

// Members lists the members of a group.
func (a Admin) Members(ctx context.Context, group string) ([]GroupMembers, error) {
	d, names, err := a.lookAt(ctx, group)
	if err != nil {
		return nil, err
	}
	s := a.engine.survey(ctx, "")
	all := make([]GroupMembers, len(names))
	for i, name := range names {
		g := d.Groups[name]
		all[i] = GroupMembers{name, s.leader(name), g.nodes(voter), g.nodes(learner), g.nodes(leaving), g.Moved != 0, g.Pinned}
	}
	return all, nil
}

// Inspect returns what each member says of a group, such as the command at which
// it halts. For all groups, a halt comes without its payload.
func (a Admin) Inspect(ctx context.Context, group string) ([]ReplicaReport, error) {
	d, names, err := a.lookAt(ctx, group)
	if err != nil {
		return nil, err
	}
	s := a.engine.survey(ctx, group)
	var reports []ReplicaReport
	for _, name := range names {
		for _, node := range d.Groups[name].nodes(voter, learner, leaving) {
			report, reported := s[node][name]
			switch {
			case s[node] == nil:
				report = silentReport(name, node)
			case !reported:
				report = ReplicaReport{Group: name, Node: node, Error: node + " has no replica of " + name}
			}
			reports = append(reports, report)
		}
	}
	return reports, nil
}

// SnapshotReport is the outcome of a snapshot on one node.
type SnapshotReport struct {
	Group string `json:"group"`
	Node  string `json:"node"`
	Index uint64 `json:"index"`
	Error string `json:"error,omitzero"`
}

var snapshotReplica = defineProcedure("snapshot", func(ctx context.Context, e *Engine, group string) (uint64, error) {
	r := e.replica(group)
	if r == nil {
		return 0, processors.NotFound.Errorf("the group is not registered on %s", e.self.Node)
	}
	info, err := r.Snapshot(ctx)
	return info.Index, err
})

// Snapshot has every member of a group save a snapshot, one after another. A
// member's failure is in its report.
func (a Admin) Snapshot(ctx context.Context, group string) ([]SnapshotReport, error) {
	d, names, err := a.lookAt(ctx, group)
	if err != nil {
		return nil, err
	}
	var reports []SnapshotReport
	for _, name := range names {
		for _, node := range d.Groups[name].nodes(voter, learner) {
			report := SnapshotReport{Group: name, Node: node}
			if report.Index, err = snapshotReplica.call(ctx, a.engine, node, name); err != nil {
				report.Error = clean(err)
			}
			reports = append(reports, report)
		}
	}
	return reports, nil
}

type handover struct {
	Group string `json:"group"`
	To    string `json:"to"`
}

var transferLeader = defineProcedure("transfer", func(ctx context.Context, e *Engine, h handover) (bool, error) {
	l, err := e.office(h.Group)
	if err == nil {
		err = l.transfer(ctx, h.To)
	}
	return err == nil, err
})

// Transfer makes a voter the leader of a group, now and after it restarts, until
// the cluster next rebalances. For all groups, it takes those that the node votes in.
func (a Admin) Transfer(ctx context.Context, group, to string) error {
	e := a.engine
	d, err := e.refresh(ctx, Linearizable)
	if err == nil {
		d, err = prefer.preview(d, handover{group, to})
	}
	if err == nil {
		err = prefer.submit(ctx, e, handover{group, to})
	}
	if err != nil {
		return err
	}
	names, _ := d.selected(group)
	names = slices.DeleteFunc(names, func(name string) bool { return d.Groups[name].Leader != to })
	return awaitChange(ctx, func() (obstacle error) {
		s := e.survey(ctx, "")
		for _, name := range names {
			if leader := s.leader(name); leader == "" {
				obstacle = fmt.Errorf("%s has no leader", name)
			} else if leader != to {
				obstacle = fmt.Errorf("%s is led by %s", name, leader)
				if _, err := transferLeader.call(ctx, e, leader, handover{name, to}); err != nil {
					obstacle = err
				}
			}
		}
		return obstacle
	})
}

// awaitChange waits until a recorded change has no obstacle left.
func awaitChange(ctx context.Context, check func() (obstacle error)) error {
	var last error
	for {
		obstacle := check()
		if obstacle == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = obstacle
		}
		if wake.After(ctx, 50*time.Millisecond) != nil {
			return processors.Unknown.Errorf("the change is recorded and goes on, but is not finished: %v", last)
		}
	}
}

// clean is an error's text as JSON can carry it.
func clean(err error) string { return processors.AsError(err, processors.Unavailable).Message }
