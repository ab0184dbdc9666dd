package testenv

import (
	"crypto/rand"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// drillSnapshot is the state after one step: captured, and later saved.
type drillSnapshot struct {
	step     int
	captured snapshots.Captured
	store    *snapshots.Store
}

// newDir names a directory that does not exist yet.
func (d *drill) newDir() string { return filepath.Join(d.root, rand.Text()) }

// start makes a replica with no past.
func (d *drill) start(habits drillHabits) *drillReplica {
	r := d.boot(d.newDir(), nil)
	r.drillHabits = habits
	return r
}

// boot makes a replica from what is in dir, and from the snapshot if there is one.
func (d *drill) boot(dir string, snapshot *drillSnapshot) *drillReplica {
	r := &drillReplica{drill: d, dir: dir, step: -1}
	r.enter("New", causeLifecycle)
	group := d.spec.Group(d.shard)
	processor, err := d.definition.New(processors.Replica{Group: group, Shard: d.shard, Dir: filepath.Join(dir, group)})
	d.must(err)
	r.processor, d.replicas = processor, append(d.replicas, r)
	if durable, ok := processor.(processors.Durable); ok {
		r.replayed = durable.Applied()
	}
	if snapshot != nil {
		r.load(snapshot)
	}
	return r
}

func (r *drillReplica) stop() {
	closer, ok := r.processor.(io.Closer)
	if r.processor = nil; ok {
		r.enter("Close", causeLifecycle)
		r.must(closer.Close())
	}
}

func (r *drillReplica) snapshotOperations() []snapshots.Operation {
	r.enter("Snapshots", causeSave)
	operations := r.processor.Snapshots()
	for _, op := range operations {
		if strings.HasPrefix(op.Name, "_") {
			r.failf("snapshot operation %q starts with '_', which is kept for Troupe", op.Name)
		}
	}
	return operations
}

func (r *drillReplica) capture() *drillSnapshot {
	operations := r.snapshotOperations()
	r.enter("Capture", causeSave)
	captured, err := snapshots.Capture(operations)
	r.must(err)
	return &drillSnapshot{step: r.step, captured: captured}
}

func (r *drillReplica) flush() {
	if durable, ok := r.processor.(processors.Durable); ok {
		r.enter("Flush", causeSave)
		r.must(durable.Flush())
	}
}

func (r *drillReplica) save(s *drillSnapshot) *drillSnapshot {
	r.flush()
	r.enter("Save", causeSave)
	store, err := snapshots.OpenStore(drillFS{}, r.newDir())
	r.must(err)
	entry := r.steps[s.step].entry
	_, err = store.Save(entry.Index, entry.Term, s.captured)
	r.must(err)
	s.store = store
	return s
}

func (r *drillReplica) load(s *drillSnapshot) {
	r.step = s.step
	operations := r.snapshotOperations()
	r.enter("Load", "")
	snapshot, err := s.store.Latest()
	r.must(err)
	defer snapshot.Close()
	for _, name := range snapshot.Operations() {
		if !slices.ContainsFunc(operations, func(op snapshots.Operation) bool { return op.Name == name }) {
			r.failf("the snapshot holds %q, and a new processor has no such snapshot operation", name)
		}
	}
	if r.replayed < r.index() {
		r.must(snapshot.Load(operations...))
	}
}

// drillFS is the real file system without its syncs, since no power fails here.
type drillFS struct{ host.OS }

type drillFile struct{ host.File }

func (drillFS) SyncDir(string) error { return nil }

func (drillFile) Sync() error { return nil }

func (fs drillFS) OpenFile(path string, flag int) (host.File, error) {
	file, err := fs.OS.OpenFile(path, flag)
	if err != nil {
		return nil, err
	}
	return drillFile{file}, nil
}
