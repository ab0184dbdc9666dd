package actors

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/processors"
)

// Config configures a Runtime. The root package's Config explains the fields.
type Config struct {
	System       *actor.ActorSystem
	CallTimeout  time.Duration
	StallTimeout time.Duration
	Tracer       trace.TracerProvider
}

// Runtime is one node's actors, and the way to them from plain Go.
type Runtime struct {
	config  Config
	engine  *groups.Engine
	root    *actor.RootContext
	view    events.View
	replies outbox
	started time.Time
	tracer  *tracing.Tracer // nil unless calls are traced

	supervisor, router, stream *actor.PID

	mu      sync.RWMutex
	lanes   map[string]*lane   // by group
	types   map[string][]*lane // the shards of each type of entity
	closing bool

	closed chan struct{} // closed after the last event
}

// Start starts the actors and the catalogue group. The Runtime takes over engine.
func Start(engine *groups.Engine, config Config) (*Runtime, error) {
	if config.System == nil {
		config.System = newSystem(engine.Logger())
	}
	rt := &Runtime{
		config: config, engine: engine, root: actor.NewRootContext(config.System, nil), started: time.Now(),
		lanes: map[string]*lane{}, types: map[string][]*lane{}, closed: make(chan struct{}),
	}
	rt.tracer = tracing.New(config.Tracer, engine.Node())
	rt.replies = outbox{root: rt.root, logger: engine.Logger(), waiting: map[recipient]*backlog{}}
	rt.supervisor = rt.root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return supervisor{engine.Logger()} }), "troupe-"+engine.Node())
	rt.stream = rt.spawn("events", streamProps(rt))
	rt.router = rt.spawn("router", routerProps(rt))
	rt.servePeers()
	engine.Run(catalogueClient{rt})
	spec, err := processors.Describe(groups.Catalogue())
	if err == nil {
		err = rt.register(groups.Catalogue(), spec)
	}
	if err != nil {
		_ = rt.Close()
		return nil, err
	}
	return rt, nil
}

func newSystem(logger *slog.Logger) *actor.ActorSystem {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		logger = slog.New(slog.DiscardHandler) // What matters in it, we log ourselves.
	}
	return actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // A goroutine sleeps for this long, past Close.
	)
}

// System is the actor system that the node's actors live in.
func (rt *Runtime) System() *actor.ActorSystem { return rt.config.System }

// Router is the router actor.
func (rt *Runtime) Router() *actor.PID { return rt.router }

// EventStream is the event-stream actor.
func (rt *Runtime) EventStream() *actor.PID { return rt.stream }

func errClosed() *processors.Error { return processors.Unavailable.Errorf("%v", groups.ErrClosed) }

// Snapshot has this node's replica of a group save a snapshot, and returns its index.
func (rt *Runtime) Snapshot(ctx context.Context, group string) (uint64, error) {
	l, err := rt.lane(group)
	if err != nil {
		return 0, err
	}
	answers := make(chan snapshotted, 1)
	rt.root.Send(l.groupActor, &takeSnapshot{ctx: ctx, answer: answers})
	select {
	case <-rt.closed:
		return 0, errClosed()
	case answer := <-answers:
		if answer.err != nil {
			return 0, processors.AsError(fmt.Errorf("snapshot of %s: %w", group, answer.err), processors.Unavailable)
		}
		return answer.index, nil
	}
}

// Close answers every call, stops the replicas, and then the actors. Call it once.
func (rt *Runtime) Close() error {
	// Stopping an actor drops its queue, so the first two are drained. A wait
	// fails only by giving up after ten seconds, as on a logger that blocks.
	_ = rt.root.PoisonFuture(rt.router).Wait()
	err := rt.engine.Close()
	rt.tracer.Close()
	_ = rt.root.PoisonFuture(rt.stream).Wait()
	close(rt.closed)
	_ = rt.root.StopFuture(rt.supervisor).Wait()
	return err
}

// Done is closed after the last event.
func (rt *Runtime) Done() <-chan struct{} { return rt.closed }

// Err says why the Runtime takes no more calls, or is nil.
func (rt *Runtime) Err() error {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	if rt.closing {
		return errClosed()
	}
	return nil
}
