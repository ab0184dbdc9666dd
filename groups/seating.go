package groups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/processors"
)

// Vet refuses a definition that contradicts what this node knows of it.
func (e *Engine) Vet(spec processors.Spec) error {
	d := e.directory()
	if d == nil || d.Shards[spec.Name] == 0 || d.Shards[spec.Name] == spec.Shards {
		return nil
	}
	return processors.Invalid.Errorf("%s was created with %d shards and cannot change to %d", spec.Name, d.Shards[spec.Name], spec.Shards)
}

// takeSeat waits until the directory gives this node a seat in the group, and
// makes the stores that seat's. It reports whether they are new.
func (r *Replica) takeSeat() (g groupRecord, fresh bool, err error) {
	e := r.engine
	if err := r.awaitGroup(); err != nil {
		return g, false, err
	}
	if err := r.awaitRecreation(); err != nil {
		return g, false, err
	}
	for {
		known := e.known.Load()
		self, seated := known.seatOf(r.group, e.self)
		r.dormant.Store(!seated)
		// A data directory that was shut out keeps all that it has: it may be the only copy.
		if fresh = e.ballots.get(r.group).Seat != self.Incarnation; fresh && known.has(e.self) {
			if err := r.clearStores(known.Groups[r.group], self); err != nil {
				return g, false, err
			}
		}
		if seated {
			r.self = self
			return known.Groups[r.group], fresh, nil
		}
		if !known.has(e.self) && r.group == CatalogueGroup {
			r.report(errRetired(e.self.Node))
		}
		wake.Signal(e.unseated)
		if err := r.await(known.outdated); err != nil {
			return g, false, err
		}
	}
}

// awaitGroup returns once the group is in this node's directory. One that is
// there already needs no catalogue quorum.
func (r *Replica) awaitGroup() error {
	e, spec := r.engine, r.config.Spec
	if r.group == CatalogueGroup {
		return e.enter(r.ctx, r.report)
	}
	if known := e.known.Load(); known.directory == nil {
		if err := r.await(known.outdated); err != nil {
			return err
		}
	}
	// The shards of one definition share one visit to the catalogue.
	turn, _ := e.declaring.LoadOrStore(spec.Name, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	for nextReport := time.Now().Add(startPatience); e.directory().Shards[spec.Name] == 0; {
		err := e.declare(r.ctx, declaration{Definition: spec.Name, Shards: spec.Shards, Version: spec.Version})
		if err == nil {
			break
		}
		if errors.Is(err, processors.Rejected) {
			return err
		}
		if stopped := wake.After(r.ctx, 20*time.Millisecond); stopped != nil {
			return stopped
		}
		if time.Now().After(nextReport) {
			nextReport = time.Now().Add(time.Minute)
			r.report(fmt.Errorf("the catalogue has not created this group yet: %w", err))
		}
	}
	return e.Vet(spec)
}

// declare waits for nodes that are down, if a group would have no quorum without
// them. Its founders are for ever, and it could never move away from them.
func (e *Engine) declare(ctx context.Context, c declaration) error {
	d, err := e.refresh(ctx, Linearizable)
	if err != nil || d.Shards[c.Definition] != 0 {
		return err
	}
	if d, err = declare.preview(d, c); err != nil {
		return err
	}
	for _, name := range d.groupNames() {
		voters := d.Groups[name].nodes(voter)
		down := slices.DeleteFunc(slices.Clone(voters), func(node string) bool { return node == e.self.Node || e.transport.Connected(node) })
		if d.Groups[name].Definition == c.Definition && len(voters)-len(down) < majority(len(voters)) {
			return fmt.Errorf("%s would begin without a quorum; start or remove %v", name, down)
		}
	}
	return declare.submit(ctx, e, c)
}

// clearStores removes what an earlier seat left, and starts the log of self, if
// that is a member. The ballot is the commit point: a crash before it just
// repeats the work. (Raft's own bootstrap is two writes with nothing to tie them.)
func (r *Replica) clearStores(g groupRecord, self member) error {
	e := r.engine
	shared, err := e.workingWAL()
	if err != nil {
		return err
	}
	log := shared.Log(r.group)
	if e.ballots.get(r.group).Seat != "" {
		if err := r.removeFiles(); err != nil {
			return err
		}
	} else if _, last := log.Bounds(); last > 1 {
		return fmt.Errorf("the log holds entries of %s, but %s does not know that group: they are from different times", r.group, boltFile)
	}
	if self == (member{}) {
		err = log.DropFrom(1)
	} else {
		err = log.Reset(wal.Entry{Index: 1, Term: firstTerm, Kind: uint8(raft.LogConfiguration), Data: raft.EncodeConfiguration(configurationOf(g.Founders))})
	}
	if err = errors.Join(err, log.Sync()); err != nil {
		return err
	}
	r.applied.Store(0)
	return e.ballots.put(r.group, ballot{Seat: self.Incarnation})
}

// removeFiles durably removes the group's snapshots and its processor's directory.
func (r *Replica) removeFiles() error {
	if err := r.awaitDir(); err != nil {
		return err
	}
	fsys := r.engine.config.Host.FS
	for _, parent := range []string{snapshotsDir, stateDir} {
		parent = filepath.Join(r.engine.config.Dir, parent)
		if err := errors.Join(fsys.RemoveAll(filepath.Join(parent, r.group)), fsys.SyncDir(parent)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
