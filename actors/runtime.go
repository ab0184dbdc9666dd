package actors

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

// catalogueClient lets the engine call the catalogue as any caller would.
type catalogueClient struct{ runtime *Runtime }

func (c catalogueClient) WriteCatalogue(ctx context.Context, op string, data []byte) ([]byte, error) {
	return c.runtime.write(ctx, &Write{Group: groups.CatalogueGroup, Op: op}, processors.Payload{Data: data}, newOwnCall())
}

func (c catalogueClient) ReadCatalogue(ctx context.Context, op string, data []byte, consistency groups.Consistency) ([]byte, error) {
	return c.runtime.Read(ctx, &Read{Group: groups.CatalogueGroup, Op: op, Data: data, Consistency: consistency})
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

// Describe is processors.Describe for a user's definition.
func Describe(definition processors.Definition) (processors.Spec, error) {
	spec, err := processors.Describe(definition)
	if err == nil && strings.HasPrefix(spec.Name, "_") {
		err = processors.Invalid.Errorf("group name %q starts with '_', which is kept for Troupe", spec.Name)
	}
	return spec, err
}

// Register starts a group actor for each of the definition's groups.
func (rt *Runtime) Register(definition processors.Definition) error {
	spec, err := Describe(definition)
	if err != nil {
		return err
	}
	return rt.register(definition, spec)
}

func (rt *Runtime) register(definition processors.Definition, spec processors.Spec) error {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.closing {
		return errClosed()
	}
	for _, l := range rt.lanes {
		if l.spec.Name == spec.Name {
			return processors.Invalid.Errorf("%s is already registered", spec.Name)
		}
	}
	for shard := range spec.Shards {
		if l, taken := rt.lanes[spec.Group(shard)]; taken {
			return processors.Invalid.Errorf("group %s is already registered, by %s", l.group, l.spec.Name)
		}
	}
	if err := rt.engine.Vet(spec); err != nil {
		return err
	}
	desks := new(atomic.Int64)
	for shard := range spec.Shards {
		l := newLane(rt, spec, spec.Group(shard))
		l.desks = desks
		l.groupActor = rt.spawn("group-"+l.group, groupProps(rt, l, definition, shard))
		if rt.lanes[l.group] = l; spec.HasEntities() {
			rt.types[spec.Name] = append(rt.types[spec.Name], l)
		}
	}
	return nil
}

func errClosed() *processors.Error { return processors.Unavailable.Errorf("%v", groups.ErrClosed) }

// laneFor finds a group or, if there is an entity, its shard of the named type.
func (rt *Runtime) laneFor(name, entity string) (*lane, error) {
	if entity == "" {
		return rt.lane(name)
	}
	rt.mu.RLock()
	shards := rt.types[name]
	rt.mu.RUnlock()
	if shards == nil {
		return nil, cmp.Or(processors.CheckName("type", name),
			error(processors.NotFound.Errorf("there is no type of entity %q on %s", name, rt.engine.Node())))
	}
	return shards[shards[0].spec.ShardOf(entity)], nil
}

func (rt *Runtime) lane(group string) (*lane, error) {
	rt.mu.RLock()
	l, shards := rt.lanes[group], rt.types[group]
	rt.mu.RUnlock()
	if l != nil {
		return l, nil
	}
	if shards != nil {
		return nil, processors.Invalid.Errorf("%s is a type of entity: name one by its id, or a shard from %s to %s",
			group, shards[0].group, shards[len(shards)-1].group)
	}
	if err := processors.CheckName("group", group); err != nil {
		return nil, err
	}
	return nil, processors.NotFound.Errorf("there is no group %q on %s", group, rt.engine.Node())
}

// Groups returns the metadata of every registered group, by name.
func (rt *Runtime) Groups() []events.Group {
	rt.mu.RLock()
	names := slices.Sorted(maps.Keys(rt.lanes))
	rt.mu.RUnlock()
	all := make([]events.Group, len(names))
	for i, name := range names {
		all[i] = rt.Group(name)
	}
	return all
}

// Group returns one group's metadata, which is blank if there is no such group.
func (rt *Runtime) Group(name string) events.Group {
	if group, unseated := rt.engine.Elsewhere(name); unseated {
		return group
	}
	group := rt.view.Group(name)
	group.Applied = rt.engine.Applied(name) // Entries are applied without events.
	return group
}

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

// closeLanes returns the lanes, to which none is added any more.
func (rt *Runtime) closeLanes() []*lane {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.closing = true
	return slices.Collect(maps.Values(rt.lanes))
}

// Err says why the Runtime takes no more calls, or is nil.
func (rt *Runtime) Err() error {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	if rt.closing {
		return errClosed()
	}
	return nil
}
