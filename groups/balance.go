package groups

import (
	"cmp"
	"slices"
)

// minCatalogueVoters keeps the catalogue safe whatever the replication factor.
const minCatalogueVoters = 3

// balancer spreads seats and leaders evenly, with few moves. It runs inside the
// catalogue's commands, so it takes everything in sorted order.
type balancer struct {
	*directory
	candidates []string            // the nodes that may vote
	voters     map[string][]string // by group
	load       map[string]int      // voter seats, by node
}

func (d *directory) balance() {
	b := balancer{directory: d, voters: map[string][]string{}, load: map[string]int{}}
	b.candidates = slices.DeleteFunc(d.nodeIDs(), func(id string) bool { return !d.Nodes[id].active() || d.Nodes[id].Learner })
	groups := d.groupNames()
	for _, group := range groups {
		b.voters[group] = slices.DeleteFunc(d.Groups[group].nodes(voter), func(id string) bool { return !slices.Contains(b.candidates, id) })
		for _, id := range b.voters[group] {
			b.load[id]++
		}
	}
	for _, group := range groups {
		b.fill(group)
	}
	for moved := true; moved; {
		moved = false
		for _, group := range groups {
			moved = b.level(group) || moved
		}
	}
	for _, group := range groups {
		d.assign(group, b.voters[group], b.learners(group))
	}
	b.spreadLeaders(groups)
}

// idlest is the candidate with the fewest seats that is not a voter of group.
func (b *balancer) idlest(group string) (string, bool) {
	others := slices.DeleteFunc(slices.Clone(b.candidates), func(id string) bool { return slices.Contains(b.voters[group], id) })
	if len(others) == 0 {
		return "", false
	}
	return slices.MinFunc(others, b.byLoad), true
}

func (b *balancer) byLoad(x, y string) int { return cmp.Compare(b.load[x], b.load[y]) }

func (b *balancer) fill(group string) {
	want := b.Replication
	if g := b.Groups[group]; g.Pinned {
		want = len(g.nodes(voter))
	} else if group == CatalogueGroup {
		want = max(want, minCatalogueVoters)
	}
	for len(b.voters[group]) < want {
		id, ok := b.idlest(group)
		if !ok {
			return
		}
		b.voters[group] = append(b.voters[group], id)
		b.load[id]++
	}
	for len(b.voters[group]) > want {
		b.unseatBusiest(group)
	}
}

func (b *balancer) unseatBusiest(group string) {
	busiest := slices.MaxFunc(b.voters[group], b.byLoad)
	b.voters[group] = slices.DeleteFunc(b.voters[group], func(id string) bool { return id == busiest })
	b.load[busiest]--
}

// level moves one of the group's seats, if that makes the load more even.
func (b *balancer) level(group string) bool {
	idlest, ok := b.idlest(group)
	if !ok || b.Groups[group].Pinned || b.load[slices.MaxFunc(b.voters[group], b.byLoad)] <= b.load[idlest]+1 {
		return false
	}
	b.unseatBusiest(group)
	b.voters[group] = append(b.voters[group], idlest)
	b.load[idlest]++
	return true
}

// learners are the read replicas. Every node follows the catalogue.
func (b *balancer) learners(group string) []string {
	g := b.Groups[group]
	return slices.DeleteFunc(b.nodeIDs(), func(id string) bool {
		switch n := b.Nodes[id]; {
		case slices.Contains(b.voters[group], id) || n.Removing:
			return true
		case group == CatalogueGroup:
			return false
		case g.Pinned:
			return n.Draining || !slices.Contains(g.nodes(learner), id)
		default:
			return n.Draining || !n.Learner
		}
	})
}

func (b *balancer) spreadLeaders(groups []string) {
	leads := map[string]int{}
	for _, group := range groups {
		leads[b.Groups[group].Leader]++
	}
	for moved := true; moved; {
		moved = false
		for _, group := range groups {
			g, voters := b.Groups[group], b.voters[group]
			if len(voters) == 0 {
				continue
			}
			idlest := slices.MinFunc(voters, func(x, y string) int { return cmp.Compare(leads[x], leads[y]) })
			if !slices.Contains(voters, g.Leader) || leads[g.Leader] > leads[idlest]+1 {
				leads[g.Leader]--
				leads[idlest]++
				g.Leader, moved = idlest, true
				b.Groups[group] = g
			}
		}
	}
}
