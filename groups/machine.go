package groups

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/processors"
)

// machine is a replica's state: the processor and the ledger, at one index.
type machine struct {
	// mu guards the fields below it. A replica that fails while holding it is
	// stopped before it is released, so whoever holds it and finds the replica
	// running sees the state between two entries.
	mu          sync.RWMutex
	processor   processors.Processor
	ledger      *ledger
	index, term uint64

	stopped func() error // the replica has stopped, and no further command may run
	skips   func() []skip
	// running is the command that is being applied, if any, for the report of a halt.
	running struct {
		*Command
		position int
	}
	epoch    uint64 // the cluster's
	known    uint32 // the version of the local definition
	replayed uint64 // a Durable processor's disk holds the entries up to here
	onChange func(key string, value []byte)

	history *history // the ledger's; it has a lock of its own

	// The watchdog reads these: work is under way, and has moved on.
	busy  atomic.Int32
	steps atomic.Uint64
}

// applyEntry returns an outcome for each batch. An error halts the replica.
func (m *machine) applyEntry(log *raft.Log, e entry) ([]Outcome, error) {
	l := m.ledger
	l.elapsed, l.version = max(l.elapsed, e.elapsed), max(l.version, e.version)
	if err := m.checkVersion(); err != nil {
		return nil, err
	}
	l.keys.expire(l.elapsed)
	view := processors.Entry{
		Epoch: e.epoch, Index: log.Index, Term: log.Term, Time: e.wall, Elapsed: l.elapsed, Version: l.version,
		Replayed: log.Index <= m.replayed, OnChange: m.onChange,
	}
	if at, wanted := m.nextWake(); wanted && at <= l.elapsed {
		if err := m.processor.(processors.Waker).Wake(view); err != nil {
			return nil, fmt.Errorf("wake: %w", err)
		}
	}
	skips := m.skips()
	run := func(commands []Command) (results []Result, err error) {
		results = make([]Result, len(commands))
		for i := range commands {
			m.running.Command, m.running.position = &commands[i], view.Position
			skipped := slices.Contains(skips, skip{view.Index, view.Position})
			if results[i], err = m.applyCommand(view, &e, &commands[i], skipped); err != nil {
				return nil, fmt.Errorf("command %s: %w", commands[i].Op, err)
			}
			m.running.Command = nil
			view.Position++
			m.steps.Add(1)
		}
		return results, nil
	}
	outcomes := make([]Outcome, len(e.batches))
	for i, b := range e.batches {
		var err error
		if outcomes[i], err = l.sessions.apply(b, l.elapsed, run); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

func (m *machine) commit(index uint64) error {
	if committer, ok := m.processor.(processors.Committer); ok && index > m.replayed {
		return committer.Commit(index)
	}
	return nil
}

func (m *machine) checkVersion() error {
	if m.ledger.version > m.known {
		return fmt.Errorf("the group runs version %d of its definition, and this node has only version %d", m.ledger.version, m.known)
	}
	return nil
}

func (m *machine) nextWake() (at time.Duration, wanted bool) {
	if waker, ok := m.processor.(processors.Waker); ok {
		return waker.NextWake()
	}
	return 0, false
}

var errSkipped = errors.New("an operator had this command skipped, since no replica could apply it")

func (m *machine) applyCommand(view processors.Entry, e *entry, c *Command, skipped bool) (Result, error) {
	if err := m.stopped(); err != nil {
		return Result{}, err
	}
	if c.Op == processors.DecisionOp {
		return m.applyDecision(view, c.Data)
	}
	if c.Key != "" {
		if result, settled := m.ledger.keys.recall(c, e.maxKeys); settled {
			return result, nil
		}
	}
	if err := processors.CheckSince(c.Op, c.Since, view.Version); err != nil {
		return Result{Err: err}, nil //nolint:nilerr // It is the command's result, and halts nothing.
	}
	data, err := []byte(nil), errSkipped
	if !skipped {
		data, err = m.processor.Apply(view, c.Op, c.Data)
	}
	if errors.Is(err, processors.ErrHalt) {
		return Result{}, err
	}
	result := commandResult(c.Op, data, err)
	if c.Key != "" {
		m.ledger.keys.remember(keyRecord{key: c.Key, fingerprint: c.Fingerprint, expires: view.Elapsed + e.keyWindow, result: result})
	}
	return result, nil
}

// commandResult never uses a code that says "not applied": the processor has run.
func commandResult(op string, data []byte, err error) Result {
	switch {
	case errors.Is(err, processors.Unknown):
		return Result{Err: processors.Unknown.Errorf("%s", processors.AsError(err, processors.Unknown).Message)}
	case err != nil:
		return Result{Err: processors.Reject(err)}
	case len(data) > processors.MaxPayload:
		return Result{Err: processors.Unknown.Errorf(
			"%s was applied, but its result of %d bytes is over the limit of %d", op, len(data), processors.MaxPayload)}
	}
	return Result{Data: data}
}

// query needs the read lock. A query changes nothing, so its panic is its own.
func (m *machine) query(q *Query) (result Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result = Result{Err: processors.Rejected.Errorf("query %s panicked: %v", q.Op, cause)}
		}
	}()
	data, err := m.answer(q)
	switch {
	case errors.Is(err, processors.ErrHalt):
		return Result{Err: processors.Unavailable.Errorf("query %s: %v", q.Op, err)}
	case errors.Is(err, processors.Invalid), errors.Is(err, processors.NotFound):
		return Result{Err: processors.AsError(err, processors.Invalid)}
	case err != nil:
		return Result{Err: processors.Reject(err)}
	case len(data) > processors.MaxAnswer:
		return Result{Err: processors.TooLarge.Errorf("the answer to %s has %d bytes; the limit is %d", q.Op, len(data), processors.MaxAnswer)}
	}
	return Result{Data: data}
}

func (m *machine) answer(q *Query) ([]byte, error) {
	if q.Op == processors.WatchOp {
		return m.present()
	}
	return m.processor.Query(q.Op, q.Data)
}
