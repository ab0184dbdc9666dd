// Package stats holds the counters that a node keeps as it works, and the readings
// that package metrics takes of them. It knows nothing of Prometheus.
package stats

import "time"

// Node is a reading of one node. Its counts run from when the node was opened.
type Node struct {
	Groups      []Group
	Projections []Projection
	Fsyncs      Distribution
	// Connected has every peer, and says whether calls can be sent to it.
	Connected map[string]bool
	// CertificateExpires is zero on a node that has none.
	CertificateExpires time.Time
}

// Group is a reading of one group on one node.
type Group struct {
	Name          string
	Leader        string
	Term, Applied uint64
	Replica
	Writes, Reads Calls
}

// Role is a replica's part in its group.
type Role string

// A node has NoRole in a group of which it has no running replica.
const (
	Leader    Role = "leader"
	Follower  Role = "follower"
	Candidate Role = "candidate"
	Learner   Role = "learner"
	NoRole    Role = "none"
)

// Roles lists every Role.
var Roles = []Role{Leader, Follower, Candidate, Learner, NoRole}

// Replica is a reading of a group's replica. Its counts outlast the replica's restarts.
type Replica struct {
	Role   Role
	Halted bool
	// CommitLag counts the entries that are logged and not known to be committed,
	// and ApplyLag those that are known to be committed and are not applied.
	CommitLag, ApplyLag uint64

	Commands, LeaderChanges, Halts uint64

	Snapshots, SnapshotFailures uint64
	SnapshotTime                time.Duration // of all that were saved
	SnapshotBytes               int64         // of the latest
}

// Calls is a reading of one kind of call to one group.
type Calls struct {
	Durations Distribution
	Failures  map[string]uint64 // by code
	Pending   int
}
