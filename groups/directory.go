package groups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/troupe/troupe/processors"
)

// directory is the state of the catalogue: the cluster as it should be. Each
// node stores the newest that it has seen, and so can start without a quorum.
type directory struct {
	// Revision rises with each change, from 1.
	Revision    uint64                 `json:"revision"`
	Replication int                    `json:"replication"`
	Nodes       map[string]nodeRecord  `json:"nodes"`
	Shards      map[string]int         `json:"shards"` // by definition
	Groups      map[string]groupRecord `json:"groups"`
	// Retired are the latest data directories that were removed or replaced.
	Retired []member `json:"retired"`
}

const maxRetired = 256

type nodeRecord struct {
	Incarnation string `json:"incarnation"`
	Address     string `json:"address"`
	// Learner is a node that follows every group and votes in none.
	Learner bool `json:"learner,omitzero"`
	// Draining gives up its groups. Removing also leaves, once it has none.
	Draining bool `json:"draining,omitzero"`
	Removing bool `json:"removing,omitzero"`
}

func (n nodeRecord) active() bool { return !n.Draining && !n.Removing }

type groupRecord struct {
	Definition string `json:"definition"`
	// Version and Founders are how the group began. Every member writes the same
	// first log entry from them, however late it comes.
	Version  uint32   `json:"version"`
	Founders []member `json:"founders"`

	Seats []seat `json:"seats"`
	// Leader is the voter that should lead.
	Leader string `json:"leader"`
	// Pinned says that an operator chose the seats.
	Pinned bool `json:"pinned,omitzero"`
	// Moved is the revision that last changed the seats, or 0 once Raft's
	// configuration has caught up with them.
	Moved uint64 `json:"moved,omitzero"`
	Skips []skip `json:"skips,omitzero"`
	// Suspended, if set, keeps every replica from running; see skip.go.
	Suspended string `json:"suspended,omitzero"`
	// Lost says that a recovery found none of its data. No replica runs.
	Lost bool `json:"lost,omitzero"`
}

// seat is a node's place in one group. Each seat is a Raft server of its own,
// named by the node's incarnation and the revision that made it. So a replica
// whose data is gone can come back, but never as the server that once voted.
type seat struct {
	Member member `json:"member"`
	Role   role   `json:"role"`
}

type role string

const (
	voter   role = "voter"
	learner role = "learner"
	// A leaving seat keeps its replica running until Raft no longer counts on it.
	leaving role = "leaving"
)

// skip names a command that no replica runs.
type skip struct {
	Index    uint64 `json:"index"`
	Position int    `json:"position"`
}

func (g groupRecord) seatOf(node string) (seat, bool) {
	if i := slices.IndexFunc(g.Seats, func(s seat) bool { return s.Member.Node == node }); i >= 0 {
		return g.Seats[i], true
	}
	return seat{}, false
}

func (g groupRecord) nodes(roles ...role) (nodes []string) {
	for _, s := range g.Seats {
		if slices.Contains(roles, s.Role) {
			nodes = append(nodes, s.Member.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func (g groupRecord) voterMembers() (members []member) {
	for _, s := range g.Seats {
		if s.Role == voter {
			members = append(members, s.Member)
		}
	}
	return members
}

// seatOf returns the member that self is in a group, if it is one.
func (d *directory) seatOf(group string, self member) (member, bool) {
	s, ok := d.Groups[group].seatOf(self.Node)
	if !ok || !strings.HasPrefix(s.Member.Incarnation, self.Incarnation+".") {
		return member{}, false
	}
	return s.Member, true
}

func (d *directory) has(self member) bool { return d.Nodes[self.Node].Incarnation == self.Incarnation }

func (d *directory) nodeIDs() []string    { return slices.Sorted(maps.Keys(d.Nodes)) }
func (d *directory) groupNames() []string { return slices.Sorted(maps.Keys(d.Groups)) }

func (d *directory) node(id string) (nodeRecord, error) {
	n, ok := d.Nodes[id]
	if !ok {
		return n, processors.NotFound.Errorf("there is no node %.80q; the cluster has %v", id, d.nodeIDs())
	}
	return n, nil
}

func (d *directory) group(name string) (groupRecord, error) {
	g, ok := d.Groups[name]
	if _, sharded := d.Groups[name+"-0"]; !ok && sharded {
		return g, processors.NotFound.Errorf("there is no group %q: name one of its shards, such as %s-0", name, name)
	} else if !ok {
		return g, processors.NotFound.Errorf("there is no group %.80q", name)
	}
	return g, nil
}

// clone returns a copy that a change may be made to. A change replaces the
// slices in it, and never alters them.
func (d *directory) clone() *directory {
	c := *d
	c.Nodes, c.Shards, c.Groups = maps.Clone(d.Nodes), maps.Clone(d.Shards), maps.Clone(d.Groups)
	return &c
}

// assign gives a group these voters and learners. Other seats are left to leave.
func (d *directory) assign(group string, voters, learners []string) {
	g := d.Groups[group]
	seats := slices.Clone(g.Seats)
	for _, node := range slices.Concat(voters, learners) {
		if _, seated := g.seatOf(node); !seated {
			seats = append(seats, seat{Member: member{node, fmt.Sprint(d.Nodes[node].Incarnation, ".", d.Revision)}})
		}
	}
	for i, s := range seats {
		switch {
		case slices.Contains(voters, s.Member.Node):
			seats[i].Role = voter
		case slices.Contains(learners, s.Member.Node):
			seats[i].Role = learner
		default:
			seats[i].Role = leaving
		}
	}
	if !slices.Equal(seats, g.Seats) {
		g.Seats, g.Moved = seats, d.Revision
		d.Groups[group] = g
	}
}

// reseat gives a node a new seat in place of one whose data is lost.
func (d *directory) reseat(group, node string) {
	g := d.Groups[group]
	if _, seated := g.seatOf(node); !seated {
		return
	}
	voters, learners := g.nodes(voter), g.nodes(learner)
	g.Seats = slices.DeleteFunc(slices.Clone(g.Seats), func(s seat) bool { return s.Member.Node == node })
	g.Moved = d.Revision
	d.Groups[group] = g
	d.assign(group, voters, learners)
}

func (d *directory) retire(node string) {
	retired := d.Retired[max(0, len(d.Retired)+1-maxRetired):]
	d.Retired = append(slices.Clone(retired), member{node, d.Nodes[node].Incarnation})
}
