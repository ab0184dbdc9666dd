package entity

import (
	"io"
	"testing"
	"time"

	"github.com/troupe/troupe/processors"
)

func TestAMessageIsTakenOnceAndOnlyInItsTurn(t *testing.T) {
	var taken string
	d := Define[int]("inbox")
	Command(d, "take", func(_ int, _ Context, letter string) (Effect, error) {
		taken += letter
		return Effect{}, nil
	})
	p, err := d.New(processors.Replica{Group: "inbox-0", Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer p.(io.Closer).Close()
	receiver := p.(processors.Host).Activate("a")
	for i, c := range []struct {
		source          string
		stamp, previous stamp
		letter          string
		fails           bool
	}{
		{"x", stamp{1, 5}, stamp{}, "a", false},
		{"x", stamp{1, 5}, stamp{}, "a repeat", false},
		{"x", stamp{1, 9}, stamp{1, 7}, "too early", true},
		{"x", stamp{1, 7}, stamp{1, 5}, "b", false},
		{"y", stamp{1, 1}, stamp{}, "c", false},
		{"x", stamp{2, 1}, stamp{}, "d", false}, // after a forced recovery
		{"x", stamp{1, 7}, stamp{}, "an old repeat", false},
	} {
		payload := delivery{c.source, c.stamp, c.previous, message{op: "take", data: []byte(`"` + c.letter + `"`)}}.encode()
		decision := receiver.Decide(&processors.Turn{Op: deliverOp, Envelope: processors.Envelope{Payload: payload}, Serial: uint64(i + 1)})
		if (decision.Err != nil) != c.fails {
			t.Errorf("%s: %v", c.letter, decision.Err)
		}
	}
	if taken != "abcd" {
		t.Errorf("it took %q", taken)
	}
}

func TestALongReplayCatchesUpWithWhatWasAppliedMeanwhile(t *testing.T) {
	d := Define[int]("counter")
	ticked := Event(d, "ticked", func(n int, _ struct{}) int { return n + 1 })
	Command(d, "tick", func(int, Context, struct{}) (Effect, error) { return ticked.Emit(struct{}{}), nil })
	p, err := d.New(processors.Replica{Group: "counter-0", Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	s := p.(*shard[int])
	defer s.Close()
	counter := s.Activate("a").(*live[int])
	first := counter.Decide(&processors.Turn{Op: "tick", Serial: 1})

	// A long replay ends just before that decision is applied.
	ended := &longReplay[int]{}
	ended.done.Store(true)
	counter.awake, s.replays.byID["a"] = false, ended
	if _, err := s.Apply(processors.Entry{}, processors.DecisionOp, first.Changes); err != nil || s.Commit(1) != nil {
		t.Fatal(err)
	}
	if second := counter.Decide(&processors.Turn{Op: "tick", Serial: 2, Settled: 1}); string(second.Result) != `{"version":2}` {
		t.Errorf("got %s, %v", second.Result, second.Err)
	}
}

func TestEachEntityIsGivenUpOnInItsOwnTime(t *testing.T) {
	p, err := Define[int]("inbox").New(processors.Replica{Group: "inbox-0", Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer p.(io.Closer).Close()
	payload := delivery{source: "x", stamp: stamp{1, 1}, message: message{op: "unknown"}}.encode()
	for i, c := range []struct {
		id      string
		at      time.Duration
		givenUp bool
	}{{"a", time.Hour, false}, {"a", time.Hour + defaultGiveUpAfter - 1, false}, {"a", time.Hour + defaultGiveUpAfter, true}, {"b", time.Hour + defaultGiveUpAfter, false}} {
		turn := &processors.Turn{Op: deliverOp, Envelope: processors.Envelope{Payload: payload}, Moment: processors.Moment{Elapsed: c.at}}
		if decision := p.(processors.Host).Activate(c.id).Decide(turn); (decision.Err == nil) != c.givenUp {
			t.Errorf("try %d: %v", i, decision.Err)
		}
	}
}
