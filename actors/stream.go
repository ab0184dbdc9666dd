package actors

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/events"
)

type (
	publish struct {
		private
		event events.RaftEvent
	}
	addSubscription struct {
		private
		*subscription
	}
)

// streamActor folds the node's events into its view and hands them on.
type streamActor struct {
	runtime       *Runtime
	subscriptions []*subscription
}

func streamProps(rt *Runtime) *actor.Props {
	s := &streamActor{runtime: rt} // shared, so that subscriptions outlive a restart
	return actor.PropsFromProducer(func() actor.Actor { return s })
}

// Receive implements actor.Actor.
func (s *streamActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *publish:
		s.publish(m.event)
	case *addSubscription:
		s.add(m.subscription)
	case *Subscribe:
		if pid := cmp.Or(m.Subscriber, ctx.Sender()); pid != nil && watch(ctx, pid) {
			s.subscribe(pid)
		}
	case *Unsubscribe:
		if pid := cmp.Or(m.Subscriber, ctx.Sender()); pid != nil {
			ctx.Unwatch(pid)
			s.unsubscribe(pid)
		}
	case *actor.Terminated:
		s.unsubscribe(m.Who)
	}
}

// watch reports whether pid's end will be heard of. A future's never is: it
// takes the request to watch it for its result, and leaves the registry.
func watch(ctx actor.Context, pid *actor.PID) bool {
	ctx.Watch(pid)
	_, registered := ctx.ActorSystem().ProcessRegistry.Get(pid)
	return registered
}

func (s *streamActor) publish(e events.RaftEvent) {
	rt := s.runtime
	rt.view.Fold(e)
	s.prune()
	for _, sub := range s.subscriptions {
		sub.push(e, rt.view.Current)
	}
	level, details := slog.LevelInfo, []slog.Attr{
		slog.String("group", e.Group), slog.String("leader", e.Leader), slog.Uint64("term", e.Term), slog.Uint64("index", e.Index),
	}
	if e.Kind == events.Error {
		level, details = slog.LevelError, append(details, slog.String("error", e.Error))
	}
	rt.engine.Logger().LogAttrs(context.Background(), level, string(e.Kind), details...)
}

func (s *streamActor) add(sub *subscription) {
	s.prune()
	s.subscriptions = append(s.subscriptions, sub)
	sub.reset(s.runtime.view.Current())
}

func (s *streamActor) prune() {
	s.subscriptions = slices.DeleteFunc(s.subscriptions, func(sub *subscription) bool { return sub.ctx.Err() != nil })
}

func (s *streamActor) subscribe(pid *actor.PID) {
	rt := s.runtime
	s.unsubscribe(pid)
	sub := newSubscription(context.Background())
	sub.pid = pid
	s.add(sub)
	// Sending is left to a goroutine, since a bounded mailbox makes its sender wait.
	go sub.pump(rt.closed, func(e events.RaftEvent) { rt.root.Send(pid, e) })
}

func (s *streamActor) unsubscribe(pid *actor.PID) {
	for _, sub := range s.subscriptions {
		if sub.pid != nil && sub.pid.Equal(pid) {
			sub.cancel()
		}
	}
}
