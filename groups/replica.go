package groups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// ReplicaConfig configures one run of a replica. Its callbacks must not block.
type ReplicaConfig struct {
	Definition processors.Definition
	Spec       processors.Spec
	Shard      int
	// StallTimeout is how long one call of the processor may take.
	StallTimeout time.Duration
	// AfterFailure makes the replica announce that it has restarted.
	AfterFailure bool
	// Notify gets the replica's events, in order.
	Notify func(events.RaftEvent)
	// Lead, if set, runs for each term in which the replica leads, once it can serve.
	// Unlike the other callbacks, it has a goroutine to itself.
	Lead func(Tenure)
	// Stopped is called once, after the last event, with the reason.
	Stopped func(error)
}

// Reasons for a replica to stop that its owner treats specially.
var (
	// ErrReload is no failure: the replica has received a snapshot or lost its
	// seat, and its successor will take it from there.
	ErrReload = errors.New("reloading")
	// ErrStalled says that the processor did not return in time.
	ErrStalled = errors.New("the processor is stuck")
)

// Replica is one run of a group on this node. Once stopped it stays stopped.
type Replica struct {
	engine *Engine
	config ReplicaConfig
	group  string
	logger *slog.Logger

	ctx     context.Context // ends, with the reason, when the replica stops
	stop    context.CancelCauseFunc
	started chan struct{} // closed once the next block of fields is set
	fenced  chan struct{} // closed once it can no longer change any store
	exited  chan struct{} // closed once all its goroutines have returned
	running sync.WaitGroup
	lineage *lineage
	resting atomic.Bool // the group is suspended, and this replica has not begun
	dormant atomic.Bool // this node has no seat in the group

	self    member
	wal     *wal.WAL
	log     *wal.Log
	stable  *stableStore
	store   *snapshots.Store
	machine *machine
	raft    *raft.Raft

	applied      atomic.Uint64
	leading      atomic.Pointer[leadership] // nil unless Raft says that we lead
	knownCommit  atomic.Pointer[readPoint]  // the latest that a read or a heartbeat has brought
	noVoteUntil  atomic.Int64               // a monotonic time; see lease.go
	watchedUntil atomic.Int64               // a time since the engine opened; see commits.go
	committed    atomic.Pointer[membership]
	auditing     atomic.Bool
	lastAudit    atomic.Pointer[auditSum]
	notices      notices
	inbox        inbox
	queries      queryQueue
	snapshotter  snapshotter
}

// Start starts a replica in the background, stopping the group's previous one.
// It creates the group if need be, and restores it from snapshot and log.
func (e *Engine) Start(config ReplicaConfig) *Replica {
	group := config.Spec.Group(config.Shard)
	r := &Replica{
		engine: e, config: config, group: group, logger: e.config.Logger.With("group", group),
		started: make(chan struct{}), fenced: make(chan struct{}), exited: make(chan struct{}),
		lineage: new(lineage), inbox: newInbox(), queries: newQueryQueue(), snapshotter: newSnapshotter(),
	}
	r.ctx, r.stop = context.WithCancelCause(e.ctx)

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		close(r.exited)
		config.Stopped(ErrClosed)
		return r
	}
	previous := e.replicas[group]
	if previous != nil {
		r.lineage = previous.lineage
	}
	e.replicas[group] = r
	e.fences.Add(1)
	go r.live(previous)
	return r
}

// Stop stops the replica without waiting.
func (r *Replica) Stop() { r.stop(ErrClosed) }

// Exited reports whether a stopped replica has let go of its processor. One
// whose processor is stuck may never do so.
func (r *Replica) Exited() bool { return isClosed(r.exited) }

// live is the replica's whole life. Up to the fence it runs no user code and
// no Raft code, since either may hang.
func (r *Replica) live(previous *Replica) {
	defer close(r.exited)
	if previous != nil {
		previous.Stop()
		<-previous.fenced
		select {
		case <-previous.exited:
		case <-r.ctx.Done():
		case <-time.After(exitGrace):
		}
	}
	r.guard(r.stop, r.prepare)
	<-r.ctx.Done()

	r.bequeath(context.Cause(r.ctx))
	r.announceStop()
	r.fence()
	r.config.Stopped(context.Cause(r.ctx))
	r.running.Wait()
	r.bequeath(nil) // A command that was under way may have got through since.
	r.closeProcessor()
}

// prepare deals with what ended earlier replicas, and starts this one's run.
func (r *Replica) prepare() error {
	if err := r.engine.usurping.Load(); err != nil {
		return *err
	}
	if err := r.repair(); err != nil {
		return err
	}
	if err := r.awaitRelease(); err != nil {
		return err
	}
	g, fresh, err := r.takeSeat()
	if err == nil {
		err = r.openStores()
	}
	if err == nil {
		r.spawn(func() error { return r.run(g, fresh) })
	}
	return err
}

// fence cuts the replica off from the stores, so that whatever still runs in it
// can do no harm to its successor. The end of ctx has cut it off from peers.
func (r *Replica) fence() {
	r.inbox.close(r.notRunning())
	r.queries.close(r.notRunning())
	if r.log != nil {
		r.log.Close()
	}
	if r.stable != nil {
		r.stable.close()
	}
	if r.store != nil {
		_ = r.store.Close() // It only sets the fence.
	}
	close(r.fenced)
	r.engine.fences.Done()
}

func (r *Replica) closeProcessor() {
	if r.machine == nil {
		return
	}
	if closer, ok := r.machine.processor.(io.Closer); ok {
		r.guard(func(err error) { r.logger.Warn("cannot close the processor", "error", err) }, closer.Close)
	}
	// Raft and our owner may hold on to the Replica; the state can go. Polls may still read the history.
	r.machine.processor, r.machine.ledger = nil, nil
}

// spawn runs work on a goroutine of the replica. Its failure stops the replica.
func (r *Replica) spawn(work func() error) {
	r.running.Go(func() { r.guard(r.stop, work) })
}

// guard calls fail if work returns an error, panics or exits its goroutine.
func (r *Replica) guard(fail func(error), work func() error) (ok bool) {
	err := errors.New("the goroutine was ended by runtime.Goexit")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			r.logger.Error("recovered from a panic", "panic", cause, "stack", string(debug.Stack()))
		}
		if ok = err == nil; !ok {
			fail(err)
		}
	}()
	err = work()
	return
}

// notRunning says why the replica cannot serve, or is nil if it can.
func (r *Replica) notRunning() error {
	switch {
	case r.ctx.Err() != nil:
		return fmt.Errorf("the replica on %s has stopped: %w", r.engine.self.Node, context.Cause(r.ctx))
	case r.dormant.Load():
		return fmt.Errorf("%s has no replica of %s", r.engine.self.Node, r.group)
	case !isClosed(r.started) && r.notices.trouble.Load() != nil:
		return fmt.Errorf("the replica on %s has not started: %w", r.engine.self.Node, *r.notices.trouble.Load())
	case !isClosed(r.started):
		return fmt.Errorf("the replica on %s is starting", r.engine.self.Node)
	}
	return nil
}

// await waits for c to be closed, and returns an error if the replica stops first.
func (r *Replica) await(c <-chan struct{}) error {
	select {
	case <-c:
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

// awaitStart returns once the replica has started, or stopped.
func (r *Replica) awaitStart() { _ = r.await(r.started) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// failure is why the replica has stopped, unless it runs or was meant to stop.
func (r *Replica) failure() error {
	if cause := context.Cause(r.ctx); !errors.Is(cause, ErrClosed) && !errors.Is(cause, ErrReload) {
		return cause
	}
	return nil
}
