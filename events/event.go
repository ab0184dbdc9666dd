// Package events holds RaftEvent, the notice of a change in a Raft group, and
// the View of groups that such notices add up to.
//
// RaftEvents are advisory. They may be missed or repeated, and a leader that
// crashes announces nothing, so order them by epoch and term, not by arrival.
// Only a write or a linearizable read proves anything about the present.
package events

import "time"

// Kind says what happened.
type Kind string

// The kinds of RaftEvent.
const (
	// LeaderStart says that Node has won the election for Term.
	LeaderStart Kind = "leader_start"
	// LeaderStop says that Node has stopped leading. Term is the term it led.
	LeaderStop Kind = "leader_stop"
	// FollowStart says that Node follows Leader in Term. With an empty Leader,
	// Node has lost the leader that it followed.
	FollowStart Kind = "follow_start"
	// MembersChanged says that Members is committed as of Index.
	MembersChanged Kind = "members_changed"
	// SnapshotSaved says that Node has a durable snapshot at Index.
	SnapshotSaved Kind = "snapshot_saved"
	// SnapshotLoaded says that Node took its state from a snapshot at Index.
	SnapshotLoaded Kind = "snapshot_loaded"
	// Error says that Node's replica halted, or could not start or save a snapshot.
	Error Kind = "error"
	// Restarted says that Node's replica runs again after a failure.
	Restarted Kind = "restarted"
)

// RaftEvent is one node's notice about one group. Receivers share Members and
// must not change it.
type RaftEvent struct {
	Kind  Kind   `json:"kind"`
	Group string `json:"group"`
	// Node is the node that speaks.
	Node string `json:"node"`
	// Leader is the leader as Node knows it, or empty.
	Leader string `json:"leader"`
	// Epoch rises when a cluster is restored or recovered by force.
	Epoch uint64 `json:"epoch"`
	Term  uint64 `json:"term"`
	// Index is the log index that the event concerns, or else the last that Node applied.
	Index   uint64    `json:"index"`
	Members []string  `json:"members"`
	Error   string    `json:"error"`
	Time    time.Time `json:"time"`
}
