package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// What a group actor is asked. Each is answered once, through its callback.
type (
	propose struct {
		private
		batch groups.Batch
		done  func(groups.Outcome)
	}
	query struct {
		private
		consistency groups.Consistency
		queries     []groups.Query
		done        func(groups.Outcome)
	}
	askLeading struct {
		private
		done func(term uint64) // 0 if it does not lead
	}
	takeSnapshot struct {
		private
		ctx    context.Context
		answer chan<- snapshotted
	}
	snapshotted struct {
		index uint64
		err   error
	}
)

// What a group actor tells itself.
type (
	backoffOver    struct{ private }
	replicaStopped struct {
		private
		run   int
		cause error
	}
)

// replicaFailure is what a group actor fails with when its replica has.
type replicaFailure struct{ error }

// groupActor owns one group's replica on this node, and with it the state
// machine and the snapshots.
type groupActor struct {
	runtime    *Runtime
	lane       *lane
	definition processors.Definition
	shard      int
	history    *history // outlives restarts

	replica *groups.Replica // nil during the backoff
	backoff *time.Timer
}

func groupProps(rt *Runtime, l *lane, definition processors.Definition, shard int) *actor.Props {
	past := &history{}
	return actor.PropsFromProducer(func() actor.Actor {
		return &groupActor{runtime: rt, lane: l, definition: definition, shard: shard, history: past}
	})
}

// Receive implements actor.Actor.
func (g *groupActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *propose:
		switch {
		case g.replica == nil:
			m.done(groups.Refusal(g.halted()))
		case g.lane.spec.HasEntities() && len(m.batch.Commands) > 0:
			g.lane.desk.Load().submit(m)
		default:
			g.replica.Propose(m.batch, m.done)
		}
	case *query:
		if g.replica == nil {
			m.done(groups.Refusal(g.halted()))
		} else {
			g.replica.Read(m.consistency, m.queries, m.done)
		}
	case *askLeading:
		if g.replica == nil {
			m.done(0)
		} else {
			m.done(g.replica.Leading())
		}
	case *takeSnapshot:
		g.snapshot(m)
	case *actor.Started:
		g.startAfter(ctx.Self(), g.history.backoff)
	case *backoffOver:
		if g.history.tooManyStuck() {
			g.startAfter(ctx.Self(), maxBackoff)
		} else {
			g.start(ctx.Self(), true)
		}
	case *replicaStopped:
		if m.run == g.history.runs {
			g.stopped(ctx.Self(), m.cause)
		}
	case *actor.Restarting, *actor.Stopping:
		if g.backoff != nil {
			g.backoff.Stop()
		}
		if g.replica != nil {
			g.replica.Stop()
		}
	}
}

func (g *groupActor) halted() error {
	return fmt.Errorf("the replica on %s is waiting to restart: %w", g.runtime.engine.Node(), g.history.failure)
}

func (g *groupActor) startAfter(self *actor.PID, delay time.Duration) {
	if delay == 0 {
		g.start(self, false)
		return
	}
	g.backoff = time.AfterFunc(delay, func() { g.runtime.root.Send(self, &backoffOver{}) })
}

func (g *groupActor) start(self *actor.PID, afterFailure bool) {
	rt, l := g.runtime, g.lane
	run := g.history.begin()
	var lead func(groups.Tenure)
	if l.spec.HasEntities() {
		lead = l.preside
	}
	g.replica = rt.engine.Start(groups.ReplicaConfig{
		Definition: g.definition, Spec: l.spec, Shard: g.shard,
		StallTimeout: g.history.stallTimeout(rt.config.StallTimeout),
		AfterFailure: afterFailure, Lead: lead,
		Notify: func(e events.RaftEvent) {
			rt.root.Send(rt.stream, &publish{event: e})
			rt.root.Send(rt.router, &leaderNews{lane: l, event: e})
		},
		Stopped: func(cause error) { rt.root.Send(self, &replicaStopped{run: run, cause: cause}) },
	})
}

func (g *groupActor) stopped(self *actor.PID, cause error) {
	switch {
	case errors.Is(cause, groups.ErrClosed):
	case errors.Is(cause, groups.ErrReload):
		g.start(self, false)
	default:
		g.history.fail(g.replica, cause, g.runtime.config.StallTimeout)
		panic(replicaFailure{cause}) // This is how an actor asks its supervisor for a restart.
	}
}

func (g *groupActor) snapshot(m *takeSnapshot) {
	replica := g.replica
	if replica == nil {
		m.answer <- snapshotted{err: g.halted()}
		return
	}
	go func() {
		info, err := replica.Snapshot(m.ctx)
		m.answer <- snapshotted{info.Index, err}
	}()
}
