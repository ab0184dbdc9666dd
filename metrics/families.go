package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupe/troupe/internal/stats"
)

var nodeFamilies = newTable(nil,
	histogram("troupe_wal_fsync_duration_seconds", "How long each write to the log took, with its fsync.",
		func(n stats.Node) stats.Distribution { return n.Fsyncs }),
)

var certificateFamilies = newTable(nil,
	gauge("troupe_certificate_expiry_timestamp_seconds", "When the certificate that this node now uses expires.", time.Time.Unix),
)

var peerFamilies = newTable([]string{"peer"},
	flag("troupe_peer_connected", "1 if this node has a connection to the peer.",
		func(connected bool) bool { return connected }),
)

var groupFamilies = newTable([]string{"group"},
	split(prometheus.GaugeValue, "troupe_group_role", "role", "1 for this node's role in the group, and 0 for the others.", roles),
	flag("troupe_group_is_leader", "1 if this node leads the group.",
		func(g stats.Group) bool { return g.Role == stats.Leader }),
	flag("troupe_group_has_leader", "1 if this node knows a leader of the group.",
		func(g stats.Group) bool { return g.Leader != "" }),
	gauge("troupe_group_term", "The last Raft term in which this node knew a leader.",
		func(g stats.Group) uint64 { return g.Term }),
	counter("troupe_group_leader_changes_total", "Terms in which this node's replica has known a leader.",
		func(g stats.Group) uint64 { return g.LeaderChanges }),
	gauge("troupe_group_applied_index", "The last log index that this node knows to be applied.",
		func(g stats.Group) uint64 { return g.Applied }),
	gauge("troupe_group_commit_lag_entries", "Entries that this node has logged, and does not know to be committed.",
		func(g stats.Group) uint64 { return g.CommitLag }),
	gauge("troupe_group_apply_lag_entries", "Entries that this node knows to be committed, and has not applied.",
		func(g stats.Group) uint64 { return g.ApplyLag }),
	counter("troupe_group_commands_total", "Commands that this node's replica has applied, whichever node they entered by.",
		func(g stats.Group) uint64 { return g.Commands }),
	flag("troupe_group_halted", "1 from a failure of this node's replica until it has got past it.",
		func(g stats.Group) bool { return g.Halted }),
	counter("troupe_group_halts_total", "Failures that have stopped this node's replica.",
		func(g stats.Group) uint64 { return g.Halts }),

	summary("troupe_snapshot_duration_seconds", "How long this node took over the snapshots that it saved.",
		func(g stats.Group) (uint64, float64) { return g.Snapshots, g.SnapshotTime.Seconds() }),
	counter("troupe_snapshot_failures_total", "Snapshots that this node could not save.",
		func(g stats.Group) uint64 { return g.SnapshotFailures }),
	gauge("troupe_snapshot_size_bytes", "The size of this node's latest snapshot.",
		func(g stats.Group) int64 { return g.SnapshotBytes }),
)

var callFamilies = newTable([]string{"group", "kind"},
	histogram("troupe_call_duration_seconds", "How long the calls that entered through this node took, whatever their outcome.",
		func(c stats.Calls) stats.Distribution { return c.Durations }),
	split(prometheus.CounterValue, "troupe_call_failures_total", "code", "Calls that entered through this node and failed.",
		func(c stats.Calls) map[string]uint64 { return c.Failures }),
	gauge("troupe_call_queue_depth", "Calls that this node has admitted and not yet answered.",
		func(c stats.Calls) int { return c.Pending }),
)

var projectionFamilies = newTable([]string{"projection", "group"},
	gauge("troupe_projection_lag_events", "Events past the stored position of a projection, on a shard that this node leads.",
		func(p stats.Projection) uint64 { return p.Lag }),
	flag("troupe_projection_failing", "1 while this node is retrying a projection after an error.",
		func(p stats.Projection) bool { return p.Failing }),
)

func roles(g stats.Group) map[string]uint64 {
	values := map[string]uint64{}
	for _, role := range stats.Roles {
		values[string(role)] = oneIf(role == g.Role)
	}
	return values
}
