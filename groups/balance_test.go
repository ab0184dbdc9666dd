package groups

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func settleAll(t *testing.T, d *directory) *directory {
	for _, name := range d.groupNames() {
		d = check(settle.preview(d, settlement{name, d.Groups[name].Moved}))(t)
	}
	return d
}

func TestSeatsAndLeadersStayEvenAsNodesComeAndGo(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := check(newDirectory(map[string]nodeRecord{"n0": {Incarnation: "x"}}, 3))(t)
		d = check(declare.preview(d, declaration{"app", 1 + random.IntN(60), 1}))(t)
		for i := 1; i < 20; i++ {
			before, untouched := d, d.clone()
			change := func() (*directory, error) {
				return register.preview(before, registration{Member: member{fmt.Sprint("n", i), "x"}})
			}
			if ids := d.nodeIDs(); len(ids) > 1 && random.IntN(3) == 0 {
				leaver := ids[random.IntN(len(ids))]
				change = func() (*directory, error) {
					return depart.preview(before, departure{Nodes: []string{leaver}, Removing: true})
				}
			}
			d = check(change())(t)
			if !reflect.DeepEqual(d, check(change())(t)) || !reflect.DeepEqual(before, untouched) {
				t.Fatalf("seed %d: a change is not deterministic, or alters the directory that it starts from", seed)
			}
			d = settleAll(t, d)

			votes, leads := map[string]int{}, map[string]int{}
			for id := range d.Nodes {
				votes[id], leads[id] = 0, 0
			}
			for name, g := range d.Groups {
				if voters := g.nodes(voter); len(voters) != min(3, len(d.Nodes)) || !slices.Contains(voters, g.Leader) {
					t.Fatalf("seed %d: %s is %+v", seed, name, g)
				}
				for _, id := range g.nodes(voter) {
					votes[id]++
				}
				leads[g.Leader]++
			}
			if len(votes) != len(d.Nodes) || spread(votes) > 1 || spread(leads) > 3 {
				t.Fatalf("seed %d: of %v, the votes are %v and the leaders %v", seed, d.nodeIDs(), votes, leads)
			}
		}
	}
}

func spread(counts map[string]int) int {
	values := slices.Collect(maps.Values(counts))
	return slices.Max(values) - slices.Min(values)
}

// The model takes steps until it is settled, with some servers down throughout.
func TestStepsReachTheSeatsAndNeverCostTheQuorum(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		var seats []seat
		var servers []raft.Server
		standings := map[raft.ServerID]standing{}
		for i := range 7 {
			m := member{fmt.Sprint("n", i), "x"}
			role, up := []role{voter, learner, leaving, ""}[random.IntN(4)], random.IntN(4) > 0
			if role != "" {
				seats = append(seats, seat{m, role})
			}
			if suffrage := random.IntN(3); suffrage < 2 {
				servers = append(servers, raft.Server{ID: m.serverID(), Suffrage: raft.ServerSuffrage(suffrage)})
			}
			standings[m.serverID()] = standing{up, up, up}
		}
		running := func() (ids []raft.ServerID, quorum bool) {
			voters := slices.DeleteFunc(slices.Clone(servers), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
			for _, s := range voters {
				if standings[s.ID].answered {
					ids = append(ids, s.ID)
				}
			}
			return ids, len(ids) >= majority(len(voters))
		}
		wanted := func(id raft.ServerID) bool {
			return slices.ContainsFunc(seats, func(s seat) bool { return s.Role == voter && s.Member.serverID() == id })
		}
		up, quorum := running()
		if !quorum || !slices.ContainsFunc(seats, func(s seat) bool { return s.Role == voter }) {
			continue
		}
		allWantedRun := !slices.ContainsFunc(seats, func(s seat) bool { return s.Role == voter && !standings[s.Member.serverID()].answered })

		next := step{action: addLearner}
		for leader, steps := up[0], 0; next.action != reportSettled && next.action != waitForOthers; steps++ {
			next = nextStep(seats, servers, standings, leader)
			i := slices.IndexFunc(servers, func(s raft.Server) bool { return s.ID == next.server })
			switch next.action {
			case addLearner:
				servers = append(servers, raft.Server{ID: next.server, Suffrage: raft.Nonvoter})
			case promote:
				servers[i].Suffrage = raft.Voter
			case demote:
				servers[i].Suffrage = raft.Nonvoter
			case remove:
				servers = slices.Delete(servers, i, i+1)
			case handOver:
				if heir := slices.IndexFunc(up, wanted); heir >= 0 {
					leader = up[heir]
				} else {
					next.action = waitForOthers
				}
			}
			if up, quorum = running(); !quorum || !slices.Contains(up, leader) || steps > 30 {
				t.Fatalf("seed %d, step %d: after %+v the servers are %v, and %v run", seed, steps, next, servers, up)
			}
		}
		if allWantedRun && next.action != reportSettled {
			t.Fatalf("seed %d: stuck at %v, short of %v", seed, servers, seats)
		}
		for _, s := range servers {
			if next.action == reportSettled && wanted(s.ID) != (s.Suffrage == raft.Voter) {
				t.Fatalf("seed %d: settled at %v, not %v", seed, servers, seats)
			}
		}
	}
}

func TestLostSeatIsRemovedBeforeItsSuccessorIsAdded(t *testing.T) {
	a, b, lost, successor := member{"a", "1"}, member{"b", "1"}, member{"c", "1"}, member{"c", "2"}
	well := standing{true, true, true}
	next := nextStep([]seat{{a, voter}, {b, voter}, {successor, voter}}, configurationOf([]member{a, b, lost}).Servers,
		map[raft.ServerID]standing{a.serverID(): well, b.serverID(): well}, a.serverID())
	if next != (step{remove, lost.serverID()}) {
		t.Fatalf("got %+v", next)
	}
}
