package groups

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wake"
)

// fsm is the Replica as Raft's state machine.
type fsm struct{ *Replica }

// Raft hides configuration entries in silence if ApplyBatch does not match.
var _ raft.BatchingFSM = fsm{}

var errNotByRaft = errors.New("snapshots are not taken or installed by Raft")

// Apply implements raft.FSM.
func (f fsm) Apply(log *raft.Log) any {
	f.apply(log)
	return nil
}

// ApplyBatch implements raft.BatchingFSM, which is also shown configuration
// entries. So the replica sees every entry but a new leader's no-op.
func (f fsm) ApplyBatch(logs []*raft.Log) []any {
	for _, log := range logs {
		f.apply(log)
	}
	return make([]any, len(logs))
}

// Snapshot implements raft.FSM.
func (fsm) Snapshot() (raft.FSMSnapshot, error) { return nil, errNotByRaft }

// Restore implements raft.FSM.
func (fsm) Restore(io.ReadCloser) error { return errNotByRaft }

// haltError is why a replica stopped at an entry that it could not apply.
type haltError struct {
	skip
	Cause   error
	command Command
}

func (e *haltError) Error() string { return fmt.Sprintf("halted at entry %d: %v", e.Index, e.Cause) }

func (e *haltError) Unwrap() error { return e.Cause }

func (r *Replica) apply(log *raft.Log) {
	m := r.machine
	var done appliedEntry
	halt := func(cause error) { r.halt(log, cause) }
	ok := r.exclusively(halt, func() (err error) {
		if log.Type == raft.LogConfiguration {
			err = r.applyConfiguration(log)
		} else {
			done, err = r.applyCommands(log)
		}
		m.index, m.term = log.Index, log.Term
		return err
	})
	if !ok {
		return
	}
	r.applied.Store(log.Index)
	if l := r.leading.Load(); l != nil && l.term == done.term {
		l.settle(done)
	}
	r.queries.advance()
	if r.snapshotter.count(len(log.Data)) {
		wake.Signal(r.snapshotter.due)
	}
}

// halt runs alone on the machine.
func (r *Replica) halt(log *raft.Log, cause error) {
	halt := &haltError{skip: skip{log.Index, -1}, Cause: cause}
	if log.Index <= r.machine.replayed { // It has taken effect, so no command of it may be skipped.
		halt.Cause = fmt.Errorf("on replay of an entry that the processor's disk holds: %w", cause)
	} else if running := r.machine.running; running.Command != nil {
		halt.Position, halt.command = running.position, *running.Command
	}
	// The followers must reach the entry too, to apply it or to report failing at it.
	if l, err := r.office(); err == nil {
		commit := &raft.AppendEntriesRequest{Term: l.term, PrevLogEntry: log.Index, PrevLogTerm: log.Term, LeaderCommitIndex: log.Index}
		for _, server := range r.servers() {
			_ = r.engine.transport.Call(nodeOf(server.ID), r.appendMessage(server.ID, commit), func([]byte, error) {})
		}
	}
	r.stop(halt)
}

func (r *Replica) applyCommands(log *raft.Log) (appliedEntry, error) {
	m := r.machine
	e, err := decodeEntry(log.Data)
	if err != nil {
		return appliedEntry{}, err
	}
	if e.term != log.Term {
		// It waited in Raft's queue while its leader lost office and won it back.
		// Its clocks are stale, and its batches were reported to be in doubt.
		return appliedEntry{}, nil
	}
	outcomes, err := m.applyEntry(log, e)
	if err == nil {
		err = m.commit(log.Index)
	}
	if err != nil {
		return appliedEntry{}, err
	}
	m.history.commit(log.Index, log.Index <= m.replayed)
	r.lineage.tally.countCommands(outcomes)
	if e.audit {
		r.beginAudit(log.Index, e.wall)
	}
	done := appliedEntry{term: e.term, serial: e.serial, outcomes: outcomes, elapsed: m.ledger.elapsed, version: m.ledger.version}
	done.wake.at, done.wake.wanted = m.nextWake()
	return done, nil
}

func (r *Replica) applyConfiguration(log *raft.Log) error {
	configuration, err := decodeConfiguration(log.Data)
	if err != nil {
		return err
	}
	if l := r.machine.ledger; log.Index > l.members.index {
		l.members = membership{configuration, log.Index}
		r.announceMembers(l.members)
	}
	return r.machine.commit(log.Index)
}

// exclusively runs work alone on the machine, under the watchdog, unless the
// replica has stopped. If work fails, fail is called before the lock is released.
func (r *Replica) exclusively(fail func(error), work func() error) bool {
	m := r.machine
	m.busy.Add(1)
	defer m.busy.Add(-1)
	defer m.steps.Add(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.ctx.Err() != nil {
		fail(context.Cause(r.ctx))
		return false
	}
	return r.guard(fail, work)
}
