package processors

import (
	"time"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/snapshots"
)

// Definition says what a processor is and makes its replicas. It holds no
// state, so the nodes of one process may share it. [Define] builds one from
// typed functions.
type Definition interface {
	// Describe is called when the definition is registered. An error refuses it.
	Describe() (Spec, error)
	// New makes a processor with empty state, each time that a replica starts.
	New(Replica) (Processor, error)
}

// Replica tells a new processor where it runs.
type Replica struct {
	Group string
	Shard int
	// Dir is the replica's own directory, for a [Durable] processor to create.
	Dir string
	// FS is the node's file system, which tests make fail. Nil stands for the real one.
	FS host.FS
	// Fail, if not nil, halts the replica. It may be called from any goroutine.
	// An error that wraps snapshots.ErrDamaged has the replica refilled from its peers.
	Fail func(error)
}

// Processor is one replica's state machine. Apply runs alone; queries run
// beside one another, never beside Apply. Neither may change or keep data, nor
// return bytes that alias state. A processor that is also an io.Closer is
// closed when its replica stops.
type Processor interface {
	// Apply runs a committed command. It must depend on nothing but its
	// arguments and the state. An error is the command's final result, and does
	// not undo changes made before it. A panic, or an error from [Halt], halts
	// the replica.
	Apply(e Entry, op string, data []byte) ([]byte, error)
	// Query answers from the state without changing it.
	Query(op string, data []byte) ([]byte, error)
	// Snapshots lists the operations that together save all the state. With
	// none, the group's log is never compacted.
	Snapshots() []snapshots.Operation
}

// Waker is a Processor that wants to run at a time of its choosing, even if no
// command arrives.
type Waker interface {
	// NextWake gives the [Entry.Elapsed] at which Wake is next due, if any.
	NextWake() (at time.Duration, ok bool)
	// Wake runs like Apply, before the commands of the first entry that is at
	// or past that time. Any error halts the replica.
	Wake(e Entry) error
}

// Durable is a Processor whose state lives on disk and outlasts its replica.
// Its snapshot is loaded only if Applied is behind it. Entries between the
// snapshot and Applied come again with [Entry.Replayed] set.
type Durable interface {
	// Applied is the index of the last entry whose commands the disk holds in
	// full. The state must hold nothing of a later entry.
	Applied() uint64
	// Flush makes durable all that was applied before it was called. It runs
	// beside later commands, before the log is compacted.
	Flush() error
}

// Committer is a Processor that is told when an entry ends, so that it can store
// each as a whole. Any error halts the replica.
type Committer interface {
	Commit(index uint64) error
}

// Entry is all that a command may know of the world. Every replica sees the
// same values, Replayed aside.
type Entry struct {
	// Epoch rises when a cluster is restored or recovered by force.
	Epoch uint64
	// Index and Term place the entry in the group's log. Its commands share them.
	Index, Term uint64
	// Position numbers the commands of one entry, from 0.
	Position int
	// Time is the leader's wall clock, in UTC. It may jump, in either direction.
	Time time.Time
	// Elapsed is the time for which the group has had a working leader. It never goes
	// back or runs fast: use it for windows, leases and timeouts.
	Elapsed time.Duration
	// Version is the version of the definition that is active in the group.
	Version uint32
	// Replayed tells a [Durable] processor that it already holds this command's
	// effect. It must change nothing, and return what it returned the first time.
	Replayed bool
	// OnChange receives what Record is given. It may be nil.
	OnChange func(key string, value []byte)
}
