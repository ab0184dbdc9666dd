package groups

// The changes that nodes make to the directory. Operators' are in maintenance.go.

import (
	"slices"

	"github.com/troupe/troupe/processors"
)

// declaration creates a definition's groups, the first time.
type declaration struct {
	Definition string `json:"definition"`
	Shards     int    `json:"shards"`
	Version    uint32 `json:"version"`
}

var declare = defineAmendment("declare", (*directory).declare)

func (d *directory) declare(c declaration) error {
	if d.Shards[c.Definition] != 0 {
		return nil
	}
	spec := processors.Spec{Name: c.Definition, Shards: c.Shards}
	for shard := range c.Shards {
		if g, taken := d.Groups[spec.Group(shard)]; taken {
			return processors.Rejected.Errorf("group %s already holds the data of definition %s", spec.Group(shard), g.Definition)
		}
		d.Groups[spec.Group(shard)] = groupRecord{Definition: c.Definition, Version: c.Version}
	}
	d.Shards[c.Definition] = c.Shards
	d.balance()
	for shard := range c.Shards {
		g := d.Groups[spec.Group(shard)]
		g.Founders = g.voterMembers()
		if len(g.Founders) == len(g.Seats) {
			g.Moved = 0
		}
		d.Groups[spec.Group(shard)] = g
	}
	return nil
}

// registration adds a node, or gives it a new address or a new data directory.
type registration struct {
	Member  member `json:"member"`
	Address string `json:"address"`
	Learner bool   `json:"learner"`
	// Replaces is the incarnation that the node's id had, if any.
	Replaces string `json:"replaces"`
}

var register = defineAmendment("register", func(d *directory, c registration) error {
	id := c.Member.Node
	n, known := d.Nodes[id]
	switch {
	case slices.Contains(d.Retired, c.Member):
		return errRetired(id)
	case n.Incarnation == c.Member.Incarnation:
		n.Address = c.Address
		d.Nodes[id] = n
		return nil
	case n.Incarnation != c.Replaces:
		return processors.Rejected.Errorf("another node has just taken the id %s", id)
	case known:
		d.retire(id)
	default:
		n.Learner = c.Learner
	}
	n.Incarnation, n.Address = c.Member.Incarnation, c.Address
	d.Nodes[id] = n
	for group := range d.Groups {
		d.reseat(group, id)
	}
	d.balance()
	return nil
})

func errRetired(node string) error {
	return processors.Forbidden.Errorf("this data directory of %s has been removed from the cluster; to come back, join with an empty one", node)
}

// settlement reports that a group's configuration is what the seats were at Moved.
type settlement struct {
	Group string `json:"group"`
	Moved uint64 `json:"moved"`
}

var settle = defineAmendment("settle", func(d *directory, c settlement) error {
	g, err := d.group(c.Group)
	if err != nil || g.Moved != c.Moved {
		return err
	}
	g.Seats, g.Moved = slices.DeleteFunc(slices.Clone(g.Seats), func(s seat) bool { return s.Role == leaving }), 0
	d.Groups[c.Group] = g
	d.dismiss()
	return nil
})

// dismiss ends the removal of each node that no group can still count on.
func (d *directory) dismiss() {
	for _, id := range d.nodeIDs() {
		seated := func(group string) bool { _, ok := d.Groups[group].seatOf(id); return ok }
		if d.Nodes[id].Removing && !slices.ContainsFunc(d.groupNames(), seated) {
			d.retire(id)
			delete(d.Nodes, id)
		}
	}
}

// loss reports that a seat's data cannot be trusted.
type loss struct {
	Group  string `json:"group"`
	Member member `json:"member"`
}

var reseat = defineAmendment("reseat", func(d *directory, c loss) error {
	if s, _ := d.Groups[c.Group].seatOf(c.Member.Node); s.Member == c.Member {
		d.reseat(c.Group, c.Member.Node)
	}
	return nil
})
