package groups

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/snapshots"
)

// RecoveryPlan says what a recovery keeps, and what it may lose.
type RecoveryPlan struct {
	Node    string `json:"node"`
	Cluster string `json:"cluster"`
	// Epoch is the new cluster's.
	Epoch uint64 `json:"epoch"`
	// Abandoned are the old cluster's other nodes.
	Abandoned []string         `json:"abandoned"`
	Groups    []RecoveredGroup `json:"groups"`
	// Resumed says that this plan was confirmed before, and then cut short.
	Resumed bool `json:"resumed,omitzero"`
}

// RecoveredGroup is what a node has of one group.
type RecoveredGroup struct {
	Name string `json:"name"`
	// Lost says why it has nothing, if so. The other fields are then blank.
	Lost string `json:"lost,omitzero"`
	// Role is "voter", "learner", "catching up" or "leaving".
	Role string `json:"role,omitzero"`
	// Index is its last entry, and Term the latest term that it has seen.
	Index uint64 `json:"index,omitzero"`
	Term  uint64 `json:"term,omitzero"`
	// Time is when the last command entry was proposed, if that is still in the log.
	Time time.Time `json:"time,omitzero"`
}

// catchingUp is the role of a voter's seat that Raft has not given its vote yet.
const catchingUp = "catching up"

// LostGroups names the groups of which the node has nothing.
func (p RecoveryPlan) LostGroups() (names []string) {
	for _, g := range p.Groups {
		if g.Lost != "" {
			names = append(names, g.Name)
		}
	}
	return names
}

// String is the plan in plain lines, for an operator to confirm.
func (p RecoveryPlan) String() string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if p.Resumed {
		say("This recovery was begun earlier, and the node cannot start until it is finished.")
	}
	say("Node %s becomes the only node of a new cluster %q, at epoch %d.", p.Node, p.Cluster, p.Epoch)
	if len(p.Abandoned) > 0 {
		say("It will never again talk to the data directories of %s. Keep those nodes stopped.", strings.Join(p.Abandoned, ", "))
	}
	for _, g := range p.Groups {
		say("  %s", g)
	}
	say("Writes after these entries are lost, even if other nodes acknowledged them.")
	say("Writes up to these entries are applied, even if they were never acknowledged.")
	say("Groups may end at different moments, and a group that this node never heard of is lost.")
	if len(p.LostGroups()) > 0 {
		say("A lost group refuses every call until an operator has it recreated, empty.")
		say("What this node's log has of a lost group is DELETED: copy the data directory first.")
	}
	return strings.Join(lines, "\n")
}

// String is the group's line in the plan.
func (g RecoveredGroup) String() string {
	if g.Lost != "" {
		return fmt.Sprintf("%s: LOST ENTIRELY: %s", g.Name, g.Lost)
	}
	line := fmt.Sprintf("%s: kept up to entry %d", g.Name, g.Index)
	if !g.Time.IsZero() {
		line += ", of " + g.Time.Format(time.RFC3339)
	}
	if g.Role != string(voter) {
		line += fmt.Sprintf("; this node was not a settled voter (%s), and may be far behind", g.Role)
	}
	return line
}

// examine finds out what this node has of a group, and changes none of it.
func (c Config) examine(name string, d *directory, node member, b ballot, log *wal.Log) (RecoveredGroup, error) {
	self, seated := d.seatOf(name, node)
	if !seated || b.Seat != self.Incarnation {
		return RecoveredGroup{Name: name, Lost: "this node has no replica of it"}, nil
	}
	l := newLedger(d.Groups[name])
	snapshot, err := c.loadLedger(name, l)
	if err != nil {
		return RecoveredGroup{}, err
	}
	holds, err := logHolds(log, snapshot)
	if err != nil {
		return RecoveredGroup{}, err
	}
	_, last := log.Bounds()
	if !holds {
		last = snapshot.Index // alignLog will drop the log.
	}
	if last == 1 {
		return RecoveredGroup{Name: name, Lost: "this node's replica has not received anything"}, nil
	}
	lastTerm, _ := log.Term(last)
	s, _ := d.Groups[name].seatOf(self.Node)
	g := RecoveredGroup{Name: name, Role: string(s.Role), Index: last, Term: max(b.Term, lastTerm, snapshot.Term)}
	members := l.members.Configuration
	for index := snapshot.Index + 1; index <= last && err == nil; index++ {
		err = readTail(log, index, &members, &g.Time)
	}
	if s.Role == voter && !slices.Contains(members.Servers, configurationOf([]member{self}).Servers[0]) {
		g.Role = catchingUp
	}
	return g, err
}

// readTail notes the members or the time that an entry holds.
func readTail(log *wal.Log, index uint64, members *raft.Configuration, proposed *time.Time) error {
	logged, err := log.Get(index)
	if err != nil {
		return err
	}
	switch raft.LogType(logged.Kind) {
	case raft.LogConfiguration:
		*members, err = decodeConfiguration(logged.Data)
	case raft.LogCommand:
		var e entry
		e, err = decodeEntry(logged.Data)
		*proposed = e.wall
	}
	return err
}

// loadLedger fills l from a group's snapshot, if it has one.
func (c Config) loadLedger(group string, l *ledger) (snapshots.Info, error) {
	store, err := c.openSnapshots(group)
	if err != nil {
		return snapshots.Info{}, err
	}
	defer store.Close()
	snapshot, err := store.Latest()
	if snapshot == nil {
		return snapshots.Info{}, err
	}
	defer snapshot.Close()
	// Damage to the processor's part must show now, before the other nodes are emptied.
	if _, err := snapshot.WriteTo(io.Discard); err != nil {
		return snapshots.Info{}, err
	}
	return snapshot.Info(), snapshot.Load(l.operation())
}
