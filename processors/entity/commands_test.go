package entity_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

func TestCommandsAndQueriesThroughEveryNode(t *testing.T) {
	s := start(t, 3)
	for i, node := range s.cluster.Nodes() {
		equal(s, "receipt", must(troupe.Write(t.Context(), node, s.say, node.ID(), troupe.Entity("é/1")))(s).Version, uint64(i+1))
	}
	for _, node := range s.cluster.Nodes() {
		equal(s, "words", must(troupe.Read(t.Context(), node, s.words, none{}, troupe.Entity("é/1")))(s), []string{"n1", "n2", "n3"})
	}
	equal(s, "reply", must(write(s, s.count, "é/1", "four"))(s), 4)
	s.wantWords("é")
}

func TestAFailureCostsOneCommand(t *testing.T) {
	s := start(t, 1)
	s.hear("a", "one")
	fails(write(s, s.say, "a", "rude"))(s, errRude, "")
	fails(write(s, s.say, "a", "panic"))(s, processors.Rejected, "the handler has failed")
	fails(write(s, s.say, "a", "panic"))(s, processors.Rejected, "panic at diary_test.go:")
	fails(write(s, s.say, "a", "flood"))(s, processors.Rejected, "over the limit")
	fails(write(s, s.say, "a", "poison"))(s, processors.Rejected, "the fold has failed")
	s.hear("a", numbered(20)...) // enough for the live state to be cached
	s.wantWords("a", append([]string{"one"}, numbered(20)...)...)
}

func TestBadCallsAreRefusedByName(t *testing.T) {
	s := start(t, 1)
	ctx, node := t.Context(), s.node()
	fails(troupe.Write(ctx, node, s.say, "x"))(s, processors.Invalid, "takes troupe.Entity")
	fails(write(s, s.say, "a\x00b", "x"))(s, processors.Invalid, "control character")
	fails(write(s, s.say, strings.Repeat("a", 257), "x"))(s, processors.TooLarge, "257 bytes")
	fails(write(s, s.whisper, "a", "x"))(s, processors.Forbidden, "only by timers")
	fails(troupe.Read(ctx, node, s.Feed, entity.FeedRequest{}, troupe.Shard(2)))(s, processors.Invalid, "shards 0 to 1")
	fails(troupe.Read(ctx, node, s.Feed, entity.FeedRequest{Limit: -1}, troupe.Shard(0)))(s, processors.Invalid, "limit")
	for _, c := range []struct {
		write actors.Write
		code  processors.Code
		text  string
	}{
		{actors.Write{Group: "diary", Op: "say"}, processors.Invalid, "diary-0 to diary-1"},
		{actors.Write{Group: "diary-0", Op: "say", Data: []byte(`"x"`)}, processors.Invalid, "needs its id"},
		{actors.Write{Group: "diary-0", Entity: "a", Op: "say"}, processors.NotFound, "no type of entity"},
		{actors.Write{Group: "diary", Entity: "a", Op: "say", Data: []byte(`1`)}, processors.Invalid, "must be a string"},
		{actors.Write{Group: "diary", Entity: "a", Op: "_retry"}, processors.Invalid, "not for an entity"},
		{actors.Write{Group: "diary", Entity: "a", Op: "_deliver"}, processors.Forbidden, "only by timers"},
		{actors.Write{Group: "diary-0", Op: "_sweep"}, processors.Forbidden, "only by timers"},
		{actors.Write{Group: "diary-0", Op: processors.DecisionOp}, processors.NotFound, "no command"},
	} {
		fails(node.Write(ctx, &c.write))(s, c.code, c.text)
	}
}

func TestExpectedVersion(t *testing.T) {
	s := start(t, 1)
	must(write(s, s.say, "a", "first", troupe.Expect(0)))(s)
	fails(write(s, s.say, "a", "second", troupe.Expect(0)))(s, entity.ErrWrongVersion, "at 1, not 0")
	must(write(s, s.say, "a", "third", troupe.Expect(1)))(s)
	s.wantWords("a", "first", "third")
}

func TestKeysOutlastRestartsAndThenExpire(t *testing.T) {
	s := start(t, 1, processors.KeyWindow(3*time.Second))
	var repeats sync.WaitGroup
	for range 50 {
		repeats.Go(func() {
			if receipt, err := write(s, s.say, "a", "once", troupe.Key("k")); err != nil || receipt.Version != 1 {
				t.Errorf("got %v, %v", receipt, err)
			}
		})
	}
	repeats.Wait()
	fails(write(s, s.say, "b", "rude", troupe.Key("k")))(s, errRude, "")
	s.hear("b", "tolerant")
	s.cluster.Restart("n1")
	fails(write(s, s.say, "b", "rude", troupe.Key("k")))(s, errRude, "")
	fails(write(s, s.say, "a", "other", troupe.Key("k")))(s, processors.Invalid, "different command")
	s.wantWords("a", "once")
	testenv.Eventually(s, func() error {
		_, err := write(s, s.say, "a", "other", troupe.Key("k"))
		return err
	})
}

// sendAll sends commands to the router without waiting, and returns their replies.
func (s stage) sendAll(node *troupe.Node, op string, id func(int) string, words []string) <-chan *actors.Reply {
	replies, root := make(chan *actors.Reply, len(words)), node.System().Root
	sender := root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if reply, ok := ctx.Message().(*actors.Reply); ok {
			replies <- reply
		}
	}))
	for i, word := range words {
		w := &actors.Write{Group: "diary", Entity: id(i), Op: op, Data: must(s.say.Encode(word))(s), ID: uint64(i), Timeout: time.Minute}
		root.RequestWithCustomSender(node.Router(), w, sender)
	}
	return replies
}

func TestHotEntityKeepsItsSendersOrderAcrossAFailover(t *testing.T) {
	s := start(t, 3)
	leader, follower, words := s.cluster.Leader(s.groupOf("hot")), s.cluster.Follower(s.groupOf("hot")), numbered(5000)
	replies := s.sendAll(follower, "count", func(int) string { return "hot" }, words)
	for i := range words {
		if i == 100 {
			s.cluster.Crash(leader.ID())
		}
		if reply := <-replies; reply.Err != nil || string(reply.Data) != fmt.Sprint(reply.ID+1) {
			t.Fatalf("command %d got %s, %v", reply.ID, reply.Data, reply.Err)
		}
	}
	s.wantWords("hot", words...)
}

func TestRepeatedBatchesVoidWhatWasDecidedOnThem(t *testing.T) {
	s := startWith(t, defineDiaries(), testenv.Config{Configure: func(c *troupe.Config) { c.ElectionTimeout = 5 * time.Second }})
	group, hot := s.groupOf("hot"), func(int) string { return "hot" }
	leader, follower := s.cluster.Leader(group), s.cluster.Follower(group)
	// The follower's answers are under way when its connection breaks, so it sends
	// those batches again. The leader's own are decided while such a repeat is in the log.
	s.cluster.Delay(leader.ID(), follower.ID(), 100*time.Millisecond, 0)
	for _, id := range s.cluster.IDs() {
		s.cluster.SlowDisk(id, 10*time.Millisecond)
	}
	var counts []int
	take := func(reply *actors.Reply) {
		counts = append(counts, must(s.count.Decode(must(reply.Data, reply.Err)(s)))(s))
	}
	for range 5 {
		remote := s.sendAll(follower, "count", hot, []string{"remote"})
		for applied := false; len(remote) == 0; {
			first, second := s.sendAll(leader, "count", hot, numbered(100)), s.sendAll(leader, "count", hot, numbered(100))
			for range 100 {
				take(<-first)
				take(<-second)
			}
			if !applied && slices.Max(counts) > len(counts) {
				applied = true
				s.cluster.ResetConnections(follower.ID())
			}
		}
		take(<-remote)
	}
	slices.Sort(counts)
	for i, count := range counts {
		equal(s, "count", count, i+1)
	}
	equal(s, "version", read(s, s.State, entity.AsOf{}, troupe.Entity("hot")).Version, uint64(len(counts)))
}

func TestADeposedLeaderRejectsNothing(t *testing.T) {
	s := start(t, 3)
	group := s.groupOf("a")
	old := s.cluster.Leader(group)
	fails(troupe.Write(t.Context(), old, s.say, "rude", troupe.Entity("a")))(s, errRude, "") // It is now awake there.
	s.cluster.Partition(old.ID())
	answer := s.sendAll(old, "say", func(int) string { return "a" }, []string{"rude"})
	other := s.cluster.Nodes()[(slices.Index(s.cluster.Nodes(), old)+1)%3]
	must(troupe.Write(t.Context(), other, s.say, "tolerant", troupe.Entity("a")))(s)
	s.cluster.Heal()
	if reply := <-answer; reply.Err != nil {
		t.Fatal(reply.Err)
	}
	s.wantWords("a", "tolerant", "rude")
}

func TestEntitiesSleepAndWake(t *testing.T) {
	s := start(t, 1, entity.MaxAwake(8))
	for round := range 3 {
		replies := s.sendAll(s.node(), "count", func(i int) string { return fmt.Sprint(i % 200) }, numbered(2000))
		for range 2000 {
			if reply := <-replies; string(reply.Data) != fmt.Sprint(round*10+int(reply.ID)/200+1) {
				t.Fatalf("command %d of round %d got %s, %v", reply.ID, round, reply.Data, reply.Err)
			}
		}
	}
	testenv.Eventually(s, func() error {
		actors := 0
		for _, registered := range s.node().System().ProcessRegistry.LocalPIDs.LocalPIDs {
			actors += registered.Count()
		}
		if actors > 30 {
			return fmt.Errorf("%d actors are alive", actors)
		}
		return nil
	})
}

func TestAStuckHandlerStopsOnlyItsEntity(t *testing.T) {
	s := startWith(t, defineDiaries(processors.Shards(1)), testenv.Config{Nodes: 1, Configure: func(c *troupe.Config) { c.StallTimeout = 1500 * time.Millisecond }})
	release := sync.OnceFunc(func() { close(s.release) })
	defer release()
	answer := s.sendAll(s.node(), "say", func(int) string { return "a" }, []string{"hang"})
	<-s.hang
	s.hear("b", "on")
	fails(0, (<-answer).Err)(s, processors.Unavailable, `"a": it was stuck in command say`)
	release()
	testenv.Eventually(s, func() error {
		_, err := write(s, s.say, "a", "back")
		return err
	})
	s.wantWords("a", "back")
}

func TestABatchThatDecidesTooMuchIsCutShort(t *testing.T) {
	s := start(t, 1, processors.Shards(1))
	replies, applied := s.sendAll(s.node(), "say", func(i int) string { return fmt.Sprint(i) }, slices.Repeat([]string{"bulk"}, 40)), uint64(0)
	for range 40 {
		if err := (<-replies).Err; err == nil {
			applied++
		} else if !errors.Is(err, processors.Overloaded) {
			t.Fatal(err)
		}
	}
	if end := read(s, s.Status, struct{}{}, troupe.Shard(0)).End; end != applied || applied < 15 {
		t.Errorf("%d commands were acknowledged, and there are %d events", applied, end)
	}
}

func TestMistakesAreReportedAtRegistration(t *testing.T) {
	type hidden struct{ secret int } //nolint:unused // It is the mistake.
	d := entity.Define[hidden]("bad", entity.MaxAwake(-1))
	fold := func(h hidden, _ int) hidden { return h }
	entity.Event(d, "twice", fold)
	entity.Event(d, "twice", fold)
	entity.Query(d, "_mine", func(hidden, none) (int, error) { return 0, nil })
	entity.Command[hidden, none](d, "idle", nil)
	entity.Command(d, "leak", func(hidden, entity.Context, hidden) (entity.Effect, error) { return entity.Effect{}, nil })
	entity.Upcast(d, "old", nil, func(int) int { return 0 })
	entity.Returned[hidden, none, none](d, nil, nil)
	for _, text := range []string{
		`command "leak": JSON cannot carry`, "upcast to: it is nil", `"Returned": it is nil`,
		"secret: the field is unexported", "MaxAwake", `"twice": it is defined twice`, "are Troupe's", "function is nil",
	} {
		fails(d.Describe())(t, processors.Invalid, text)
	}
}

func TestAMistakenEffectRejectsItsCommand(t *testing.T) {
	d := defineDiaries()
	var unset *processors.CommandOp[string, entity.Receipt]
	var unsetEvent *entity.EventType[string]
	effects := map[string]entity.Effect{
		"the event to emit: it is nil":                            unsetEvent.Emit("x"),
		`the command for "b": it is nil`:                          entity.Send(unset, "b", "x"),
		`the command of timer "t": it is nil`:                     entity.At(entity.ScenarioTime, "t", unset, "x"),
		`send say "x" to diary/: the entity id must not be empty`: entity.Send(d.say, "", "x"),
	}
	blunder := entity.Command(d.Def, "blunder", func(_ diary, _ entity.Context, which string) (entity.Effect, error) { return effects[which], nil })
	s := startWith(t, d, testenv.Config{Nodes: 1})
	for text := range effects {
		fails(write(s, blunder, "a", text))(s, processors.Rejected, text)
	}
}
