package entity_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

func TestMessagesArriveOnceAndInOrderAcrossFailovers(t *testing.T) {
	s := start(t, 3)
	if s.groupOf("a") == s.groupOf("b") {
		t.Fatal("the entities share a shard")
	}
	words := numbered(3000)
	for i, id := range []string{"a", "b", "a"} {
		must(write(s, s.tell, "a", errand{To: "b", Words: words[i*1000:][:1000]}, troupe.Correlation("chat")))(s)
		leader := s.cluster.Leader(s.groupOf(id)).ID()
		s.cluster.Crash(leader)
		s.cluster.Start(leader)
	}
	s.awaitWords("b", words...)
	s.awaitEmptyOutbox("a")
	s.wantWords("b", words...)
	first := read(s, s.History, entity.HistoryRequest{Limit: 1}, troupe.Entity("b")).Records[0]
	equal(s, "metadata", []string{first.Causation, first.Correlation}, []string{"diary/a@0", "chat"})
}

func (s stage) awaitEmptyOutbox(id string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		if outbox := read(s, s.Status, struct{}{}, s.shardOf(id)).Outbox; len(outbox) > 0 {
			return fmt.Errorf("the outbox has %v", outbox)
		}
		return nil
	})
}

// awaitParked looks in the shard of "a".
func (s stage) awaitParked(count int) (parked []entity.Parked) {
	s.Helper()
	testenv.Eventually(s, func() error {
		if parked = read(s, s.Parked, entity.ParkedRequest{}, s.shardOf("a")); len(parked) != count {
			return fmt.Errorf("parked are %v", parked)
		}
		return nil
	})
	return parked
}

func TestARejectedMessageGoesBackToItsSender(t *testing.T) {
	d := defineDiaries()
	entity.Returned(d.Def, d.whisper, func(_ diary, _ entity.Context, r entity.Return[string]) (entity.Effect, error) {
		if r.Command == "panic" {
			return entity.Effect{}, errRude
		}
		return d.said.Emit(fmt.Sprint(r.To, " ", r.Command, ": ", r.Reason)), nil
	})
	s := startWith(t, d, testenv.Config{Nodes: 1})
	must(write(s, s.tell, "a", errand{To: "b", Words: []string{"one", "rude", "panic", "two"}}))(s)
	s.awaitWords("b", "one", "two")
	s.awaitWords("a", "diary/b rude: rejected: that is rude")
	_, reason, _ := strings.Cut(s.awaitParked(1)[0].Reason, ": ") // after where it panicked
	equal(s, "reason", reason, "the handler has failed; and its sender failed to deal with that: that is rude")
}

func TestParkedMessagesAreRetriedOrDiscarded(t *testing.T) {
	s := start(t, 1)
	must(write(s, s.tell, "a", errand{To: "b", Words: []string{"rude", "rude"}}))(s)
	parked := s.awaitParked(2)
	equal(s, "parked", parked[0], entity.Parked{
		Number: 1, From: entity.Address{Type: "diary", ID: "a"}, To: entity.Address{Type: "diary", ID: "b"},
		Op: "whisper", Data: []byte(`"rude"`), Reason: "that is rude",
	})
	s.hear("b", "tolerant")
	must(troupe.Write(t.Context(), s.node(), s.Discard, entity.ParkedNumber{Number: 2}, s.shardOf("a")))(s)
	for _, number := range []uint64{0, 1, 1, 2, 3} {
		must(troupe.Write(t.Context(), s.node(), s.Retry, entity.ParkedNumber{Number: number}, s.shardOf("a")))(s)
	}
	s.awaitParked(0)
	s.awaitEmptyOutbox("a")
	s.wantWords("b", "tolerant", "rude")
}

func (s stage) setTimer(id, name, word string, delay time.Duration) {
	s.Helper()
	must(write(s, s.remind, id, errand{Timer: name, Words: []string{word}, Delay: delay}))(s)
}

func TestTimersFireOnceUnlessCancelledOrReplaced(t *testing.T) {
	s := start(t, 3)
	for _, id := range []string{"a", "gone"} {
		s.setTimer(id, "cancelled", "never", time.Hour)
		s.setTimer(id, "replaced", "never", time.Hour)
		s.setTimer(id, "replaced", "later", 2*time.Hour)
		s.setTimer(id, "distant", "not yet", 4*time.Hour)
	}
	must(write(s, s.cancel, "a", "cancelled"))(s)
	must(write(s, s.burn, "gone", none{}))(s)
	s.setTimer("a", "soon", "soon", time.Millisecond)
	s.awaitWords("a", "soon")

	s.cluster.PowerLoss(0, s.cluster.IDs()...)
	for _, id := range s.cluster.IDs() {
		s.cluster.SetClock(id, 3*time.Hour)
		s.cluster.Start(id)
	}
	s.awaitWords("a", "soon", "later")
	for _, id := range []string{"a", "gone"} {
		s.setTimer(id, "last", "last", 0)
	}
	s.awaitWords("a", "soon", "later", "last")
	s.awaitWords("gone", "last")
}

func TestARejectedTimerIsParked(t *testing.T) {
	s := start(t, 1)
	s.setTimer("a", "t", "rude", 0)
	equal(s, "reason", s.awaitParked(1)[0].Reason, "that is rude")
}

func TestTimersAreLimited(t *testing.T) {
	s := start(t, 1)
	for _, name := range numbered(entity.MaxTimers) {
		s.setTimer("a", name, "x", time.Hour)
	}
	s.setTimer("a", "0", "replaced", time.Hour)
	fails(write(s, s.remind, "a", errand{Timer: "more", Words: []string{"x"}}))(s, processors.Rejected, "may have 64 timers")
}

func TestAnEntityThatCannotRunHoldsUpNoOneForEver(t *testing.T) {
	options := []processors.Option{processors.Shards(1), entity.GiveUpAfter(200 * time.Millisecond)}
	old := defineDiaries(options...)
	retired := entity.Event(old.Def, "retired", func(d diary, _ none) diary { return d })
	retire := entity.Command(old.Def, "retire", func(diary, entity.Context, none) (entity.Effect, error) {
		return retired.Emit(none{}).And(entity.After(time.Hour, "t", old.whisper, "late")), nil
	})
	s := startWith(t, old, testenv.Config{Nodes: 1})
	must(write(s, retire, "broken", none{}))(s)
	s.cluster.Stop("n1")
	s.cluster.SetClock("n1", 2*time.Hour)
	s.diaries = defineDiaries(options...) // This build cannot replay that entity.
	s.cluster.Start("n1", s.Def)

	must(write(s, s.tell, "a", errand{To: "broken", Words: numbered(600)}))(s)
	must(write(s, s.tell, "a", errand{To: "b", Words: []string{"through"}}))(s)
	s.awaitWords("b", "through")
	for _, parked := range s.awaitParked(601) {
		if !strings.Contains(parked.Reason, `no event "retired"`) {
			t.Fatalf("%+v", parked)
		}
	}
}
