package troupe_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// listen spawns an actor that passes on the messages of one type.
func listen[M any](t *testing.T, system *actor.ActorSystem, room int) (<-chan M, *actor.PID) {
	received := make(chan M, room)
	pid := system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if m, ok := ctx.Message().(M); ok {
			received <- m
		}
	}))
	t.Cleanup(func() { system.Root.Stop(pid) })
	return received, pid
}

func next[M any](t *testing.T, c <-chan M, matches func(M) bool) M {
	t.Helper()
	for timeout := time.After(30 * time.Second); ; {
		select {
		case m := <-c:
			if matches(m) {
				return m
			}
		case <-timeout:
			t.Fatal("the message did not come")
		}
	}
}

func request[M any](t *testing.T, node *troupe.Node, message M) *actors.Reply {
	t.Helper()
	reply, err := node.System().Root.RequestFuture(node.Router(), message, 30*time.Second).Result()
	if err != nil {
		t.Fatal(err)
	}
	return reply.(*actors.Reply)
}

func TestUsersActorsMessageTheRouterInTheirOwnSystem(t *testing.T) {
	t.Parallel()
	system := actor.NewActorSystem(actor.WithDeadLetterThrottleInterval(time.Millisecond),
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.System = system }})
	node := c.Follower("kv")
	equal(t, "system", node.System(), system)

	const writes = 3000
	replies, mailbox := listen[*actors.Reply](t, system, writes)
	for id := range uint64(writes) {
		system.Root.RequestWithCustomSender(node.Router(), &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"n","delta":1}`), ID: id + 1, Timeout: time.Minute}, mailbox)
		if id == writes/2 {
			c.Stop(c.Leader("kv").ID())
		}
	}
	for range writes {
		reply := next(t, replies, func(*actors.Reply) bool { return true })
		if reply.Err != nil || string(reply.Data) != fmt.Sprintf(`{"value":%d}`, reply.ID) {
			t.Fatalf("write %d was not applied in its turn: %s, %v", reply.ID, reply.Data, reply.Err)
		}
	}
	sum := request(t, node, &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"n"}`)})
	got, err := kv.Get.Decode(sum.Data)
	if err != nil || string(got.Value) != fmt.Sprint(writes) {
		t.Fatalf("read %+v, %v", sum, err)
	}

	c.Stop(node.ID())
	system.Root.Send(mailbox, &actors.Reply{ID: 7})
	next(t, replies, func(r *actors.Reply) bool { return r.ID == 7 }) // The user's actors go on.
}

func TestRouterAnswersEveryMessage(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	node := c.Node("n1")
	fails(t, request(t, node, "hello").Err, processors.Invalid, "not string")
	fails(t, request(t, node, (*actors.Write)(nil)).Err, processors.Invalid, "nil")
	reply := request(t, node, &actors.Write{Group: "nope", Op: "put", ID: 9})
	fails(t, reply.Err, processors.NotFound, "nope")
	equal(t, "id", reply.ID, 9)

	c.Stop("n2")
	c.Stop("n3")
	reply = request(t, node, &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"n"}`), Timeout: 50 * time.Millisecond})
	fails(t, reply.Err, processors.Unavailable, "deadline")
}

func TestSubscribersGetThePresentAndThenEachEvent(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	if err := node.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	fromActor, subscriber := listen[events.RaftEvent](t, node.System(), 100)
	node.System().Root.Send(node.EventStream(), &actors.Subscribe{Subscriber: subscriber})
	streams := []<-chan events.RaftEvent{fromActor, node.Subscribe(t.Context())}
	node.Subscribe(t.Context()) // This one never reads.

	add(t, node, 1)
	index, err := node.Snapshot(t.Context(), "kv")
	if err != nil {
		t.Fatal(err)
	}
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	for _, stream := range streams {
		started := next(t, stream, eventOf(events.LeaderStart, "kv", "n1"))
		equal(t, "snapshot's index", next(t, stream, eventOf(events.SnapshotSaved, "kv", "n1")).Index, index)
		equal(t, "term", next(t, stream, eventOf(events.LeaderStop, "kv", "n1")).Term, started.Term)
	}
	equal(t, "IsLeader after Close", node.IsLeader("kv"), false)
	if _, open := <-node.Subscribe(t.Context()); open {
		t.Fatal("a closed node sent an event")
	}
}

func TestFullMailboxHoldsUpNoOneElse(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	const writes = 32
	replies := make(chan *actors.Reply) // Nothing takes from it at first.
	slow := node.System().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if reply, ok := ctx.Message().(*actors.Reply); ok {
			replies <- reply
		}
	}, actor.WithMailbox(actor.Bounded(4))))
	for id := range uint64(writes) {
		node.System().Root.RequestWithCustomSender(node.Router(), &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"n","delta":1}`), ID: id}, slow)
	}
	equal(t, "sum", add(t, node, 1), writes+1)
	equal(t, "sum", add(t, node, 1), writes+2)
	for id := range uint64(writes) {
		equal(t, "reply", (<-replies).ID, id)
	}
}

func TestCallsAreRefusedOnceTheUserHasStoppedTheRouter(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition)
	if err := node.System().Root.StopFuture(node.Router()).Wait(); err != nil {
		t.Fatal(err)
	}
	_, err := troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
	fails(t, err, processors.Unavailable, "closed")
	fails(t, node.Ready(), processors.Unavailable, "closed")
}
