package actors

import (
	"log/slog"

	"github.com/asynkron/protoactor-go/actor"
)

// supervisor restarts its children for ever; protoactor's default gives up.
type supervisor struct{ logger *slog.Logger }

// Protoactor falls back on its default in silence if the method does not match.
var _ actor.SupervisorStrategy = supervisor{}

type spawnChild struct {
	private
	name    string
	props   *actor.Props
	spawned chan<- *actor.PID
}

func (rt *Runtime) spawn(name string, props *actor.Props) *actor.PID {
	spawned := make(chan *actor.PID, 1)
	rt.root.Send(rt.supervisor, &spawnChild{name: name, props: props, spawned: spawned})
	return <-spawned
}

// Receive implements actor.Actor.
func (supervisor) Receive(ctx actor.Context) {
	if m, ok := ctx.Message().(*spawnChild); ok {
		m.spawned <- ctx.SpawnPrefix(m.props, m.name)
	}
}

// HandleFailure implements actor.SupervisorStrategy. The restart is immediate,
// because a suspended actor answers no one and its mailbox only grows. A group
// actor waits out its backoff itself, refusing calls meanwhile.
func (s supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	if _, announced := reason.(replicaFailure); !announced {
		s.logger.Error("an actor panicked", "actor", child.Id, "panic", reason)
	}
	parent.RestartChildren(child)
}
