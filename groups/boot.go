package groups

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// maxAppendEntries is low because each of our entries is a batch already.
const maxAppendEntries = 32

func (r *Replica) openStores() (err error) {
	// This comes first because it frees space, which the log may need to reopen.
	if r.store, err = r.engine.config.openSnapshots(r.group); err != nil {
		return err
	}
	if r.wal, err = r.engine.workingWAL(); err != nil {
		return err
	}
	r.log, r.stable = r.wal.Log(r.group), &stableStore{replica: r}
	return nil
}

// run restores the state, and runs Raft until the replica stops. A fresh
// replica is the first of its seat.
func (r *Replica) run(p groupRecord, fresh bool) error {
	snapshot, err := r.restore(p)
	if err != nil {
		return err
	}
	if !fresh {
		r.promiseNoVote() // An earlier run may have backed a lease.
	}
	config := r.raftConfig()
	r.raft, err = raft.NewRaft(config, fsm{r}, logStore{r}, r.stable, snapshotStore{r, snapshot}, raftTransport{r})
	if err != nil {
		return err
	}
	defer func() { _ = r.raft.Shutdown().Error() }()
	r.raft.RegisterObserver(raft.NewObserver(nil, false, r.observe))

	if r.config.AfterFailure {
		r.announce(events.RaftEvent{Kind: events.Restarted})
	}
	close(r.started)
	r.spawn(r.serveInbox)
	r.spawn(r.receiveSnapshots)
	r.spawn(r.serveQueries)
	r.spawn(r.takeSnapshots)

	if slices.Equal(r.voters(), []raft.ServerID{r.self.serverID()}) || fresh && p.Leader == r.self.Node {
		r.guard(r.stop, r.campaignNow)
	}
	r.guard(r.stop, r.watch) // It must stop the replica before Shutdown waits for it.
	return nil
}

func (r *Replica) raftConfig() *raft.Config {
	timeout := r.engine.config.ElectionTimeout
	logger := hclog.NewNullLogger()
	if r.logger.Enabled(r.ctx, slog.LevelDebug) {
		output := slog.NewLogLogger(r.logger.Handler(), slog.LevelDebug).Writer()
		logger = hclog.New(&hclog.LoggerOptions{Name: "raft", Output: output, DisableTime: true})
	}
	return &raft.Config{
		ProtocolVersion:    raft.ProtocolVersionMax,
		LocalID:            r.self.serverID(),
		HeartbeatTimeout:   timeout + 1, // see campaignNow
		ElectionTimeout:    timeout + 1,
		LeaderLeaseTimeout: timeout,
		CommitTimeout:      timeout / 5,
		MaxAppendEntries:   maxAppendEntries,
		BatchApplyCh:       true,
		ShutdownOnRemove:   false,
		Logger:             logger,
		NoLegacyTelemetry:  true,

		NoSnapshotRestoreOnStart: true,
		SnapshotInterval:         24 * time.Hour,
		SnapshotThreshold:        math.MaxUint64,
		TrailingLogs:             math.MaxUint64,
	}
}

// restore makes a new processor and loads the latest snapshot into it. It
// returns that snapshot as Raft describes one, or nil.
func (r *Replica) restore(p groupRecord) (*raft.SnapshotMeta, error) {
	if err := r.awaitDir(); err != nil {
		return nil, err
	}
	defer r.reportIfSlow("making the processor and loading its snapshot")()
	if err := r.newMachine(p); err != nil {
		return nil, err
	}
	m := r.machine
	snapshot, err := r.store.Latest()
	if err != nil {
		return nil, err
	}
	var info snapshots.Info
	if snapshot != nil {
		defer snapshot.Close()
		info = snapshot.Info()
		if err := m.load(snapshot); err != nil {
			return nil, fmt.Errorf("load the snapshot at entry %d: %w", info.Index, err)
		}
	}
	if err := m.checkVersion(); err != nil {
		return nil, err
	}
	if err := alignLog(r.log, info); err != nil {
		return nil, cmp.Or(r.wal.Err(), err) // A log that has failed meanwhile looks empty.
	}
	_, last := r.log.Bounds()
	if logged, _ := r.log.Term(last); logged > r.stable.read().Term {
		return nil, fmt.Errorf("%w: the log has reached term %d, and %s only term %d", errDamaged, logged, boltFile, r.stable.read().Term)
	}
	r.applied.Store(info.Index)
	r.snapshotter.latest.Store(&info)
	r.announceMembers(m.ledger.members)
	if snapshot == nil {
		return nil, nil
	}
	r.announce(events.RaftEvent{Kind: events.SnapshotLoaded, Index: info.Index})
	return snapshotMeta(info, m.ledger.members), nil
}

// dirFree is closed once no processor so far can write to the group's directory.
func (r *Replica) dirFree() <-chan struct{} {
	if exited := r.lineage.dirUser.Load(); exited != nil {
		return *exited
	}
	free := make(chan struct{})
	close(free)
	return free
}

// awaitDir waits for an earlier Durable processor to be closed, however long
// that takes: no fence can keep it from the directory that they share.
func (r *Replica) awaitDir() error {
	defer r.reportIfSlow("waiting for the previous processor to leave its directory")()
	return r.await(r.dirFree())
}

func (r *Replica) newMachine(p groupRecord) error {
	e := r.engine
	r.lineage.dirUser.Store(&r.exited) // until it turns out not to be Durable
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx) // The successor may have looked already.
	}
	processor, err := r.config.Definition.New(processors.Replica{
		Group: r.group, Shard: r.config.Shard, Dir: filepath.Join(e.config.Dir, stateDir, r.group),
		FS: e.config.Host.FS, Fail: r.stop,
	})
	if err != nil {
		return fmt.Errorf("make the processor: %w", err)
	}
	m := &machine{stopped: r.ctx.Err, processor: processor, ledger: newLedger(p), epoch: e.epoch(), known: r.config.Spec.Version}
	r.machine = m
	m.skips = func() []skip { return e.directory().Groups[r.group].Skips }
	m.history, m.onChange = m.ledger.history, m.ledger.history.note
	m.history.limit = cmp.Or(r.config.Spec.WatchHistory, int(e.config.SnapshotLogBytes/4))
	if r.group == CatalogueGroup {
		m.onChange = func(string, []byte) { wake.Signal(e.catalogueChanged) }
	}
	if durable, ok := processor.(processors.Durable); ok {
		m.replayed = durable.Applied()
	} else {
		r.lineage.dirUser.CompareAndSwap(&r.exited, nil)
	}
	for _, op := range processor.Snapshots() {
		if op.Name != "" && op.Name[0] == '_' {
			return fmt.Errorf("snapshot operation %q starts with '_', which is kept for Troupe", op.Name)
		}
	}
	return nil
}
