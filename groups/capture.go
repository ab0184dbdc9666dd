package groups

import (
	"fmt"
	"slices"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// The machine on its way into a snapshot, and out of one.

func (m *machine) operations() []snapshots.Operation {
	return slices.Concat([]snapshots.Operation{m.ledger.operation()}, m.processor.Snapshots())
}

func (m *machine) load(snapshot *snapshots.Snapshot) error {
	info, operations := snapshot.Info(), m.operations()
	for _, name := range snapshot.Operations() {
		if !slices.ContainsFunc(operations, func(op snapshots.Operation) bool { return op.Name == name }) {
			return fmt.Errorf("it holds %q, and the processor has no such snapshot operation: that state would be lost", name)
		}
	}
	if m.replayed >= info.Index {
		operations = operations[:1] // The processor's own disk is at least as new.
	}
	m.index, m.term = info.Index, info.Term
	return snapshot.Load(operations...)
}

var errNoSnapshots = processors.Invalid.Errorf("the processor has no snapshot operations")

// capture is the state of a machine at one entry.
type capture struct {
	snapshots.Captured
	index, term uint64
}

// capture returns nil if there is nothing to save that is newer than after.
func (m *machine) capture(after uint64) (*capture, error) {
	if len(m.processor.Snapshots()) == 0 {
		return nil, errNoSnapshots
	}
	// While it replays, a Durable processor's state is ahead of the machine's index.
	if m.index <= after || m.index < m.replayed {
		return nil, nil
	}
	captured, err := snapshots.Capture(m.operations())
	return &capture{captured, m.index, m.term}, err
}
