package groups

import (
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// member is a node together with one data directory. A node that loses its
// directory has lost its votes and its log, and so is a different member. In a
// group, the incarnation is that of the node's seat.
type member struct {
	Node        string `json:"node"`
	Incarnation string `json:"incarnation"`
}

func (m member) serverID() raft.ServerID { return raft.ServerID(m.Node + "@" + m.Incarnation) }

// A server's id is also its Raft address: only the transport knows real ones.
func nodeOf(id raft.ServerID) string {
	node, _, _ := strings.Cut(string(id), "@")
	return node
}

func configurationOf(voters []member) raft.Configuration {
	var c raft.Configuration
	for _, m := range voters {
		c.Servers = append(c.Servers, raft.Server{Suffrage: raft.Voter, ID: m.serverID(), Address: raft.ServerAddress(m.serverID())})
	}
	return c
}

// membership is a committed configuration and the entry that holds it.
type membership struct {
	raft.Configuration
	index uint64
}

func nodesOf(c raft.Configuration) []string {
	nodes := make([]string, len(c.Servers))
	for i, server := range c.Servers {
		nodes[i] = nodeOf(server.ID)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes) // A node has two servers while a lost one is replaced.
}

// servers lists the latest configuration, which Raft obeys even before it is committed.
func (r *Replica) servers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func (r *Replica) hasServer(id raft.ServerID) bool {
	return slices.ContainsFunc(r.servers(), func(s raft.Server) bool { return s.ID == id })
}

func (r *Replica) voters() []raft.ServerID {
	var voters []raft.ServerID
	for _, server := range r.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, server.ID)
		}
	}
	return voters
}

func majority(voters int) int { return voters/2 + 1 }
