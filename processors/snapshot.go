package processors

import (
	"errors"
	"slices"
	"strings"

	"github.com/troupe/troupe/snapshots"
)

// SnapshotOp is what [Snapshot] returns, so that it can stand in a var block.
type SnapshotOp struct{}

// SnapshotOption describes a snapshot operation.
type SnapshotOption int

// Canonical promises that equal states always give equal files, so that replicas
// may compare their checksums. The default snapshot is canonical.
const Canonical SnapshotOption = 1

// Snapshot adds a snapshot operation to d. A definition that has any does not
// use the default snapshot, so together they must save all its state.
//
// capture runs between commands, and should only freeze the state: the Save
// that it returns runs beside later commands. load is given a new state.
func Snapshot[S any](d *Def[S], name string, capture func(*S) (snapshots.Save, error), load func(*S, *snapshots.Reader) error, options ...SnapshotOption) SnapshotOp {
	err := d.extend("snapshot", name, func() error {
		switch {
		case capture == nil || load == nil:
			return errNilFunc
		case CheckName("snapshot", name) != nil || strings.HasPrefix(name, "_"):
			return errors.New("its name must be 1 to 64 letters, digits, '_' or '-', and not start with '_'")
		}
		for _, other := range d.snapshots {
			if other.name == name {
				return errDuplicate
			}
		}
		d.snapshots = append(d.snapshots, stateSnapshot[S]{name, capture, load, slices.Contains(options, Canonical)})
		return nil
	})
	if err != nil && d != nil {
		d.unsaved.Store(&err)
	}
	return SnapshotOp{}
}

// stateSnapshot is a snapshots.Operation that has yet to be given its state.
type stateSnapshot[S any] struct {
	name      string
	capture   func(*S) (snapshots.Save, error)
	load      func(*S, *snapshots.Reader) error
	canonical bool
}

func (d *Def[S]) bind(s stateSnapshot[S], state *S) snapshots.Operation {
	return snapshots.Operation{
		Name: s.name, Canonical: s.canonical,
		Capture: func() (snapshots.Save, error) {
			if err := d.unsaved.Load(); err != nil {
				return nil, *err
			}
			return s.capture(state)
		},
		Load: func(r *snapshots.Reader) error { return s.load(state, r) },
	}
}
