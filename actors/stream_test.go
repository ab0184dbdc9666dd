package actors

import (
	"log/slog"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

func TestFutureIsNotSubscribed(t *testing.T) {
	root := newSystem(slog.New(slog.DiscardHandler)).Root
	rt := &Runtime{root: root, closed: make(chan struct{})}
	defer close(rt.closed)
	s := &streamActor{runtime: rt}
	stream := root.Spawn(actor.PropsFromProducer(func() actor.Actor { return s }))
	listener := root.Spawn(actor.PropsFromFunc(func(actor.Context) {}))
	defer root.Stop(listener)

	root.RequestFuture(stream, &Subscribe{}, time.Minute)
	root.RequestWithCustomSender(stream, &Subscribe{}, listener)
	if err := root.PoisonFuture(stream).Wait(); err != nil {
		t.Fatal(err)
	}
	if len(s.subscriptions) != 1 || !s.subscriptions[0].pid.Equal(listener) {
		t.Fatalf("there are %d subscriptions, want only the actor's", len(s.subscriptions))
	}
}
