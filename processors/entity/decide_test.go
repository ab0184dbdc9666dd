package entity

import (
	"io"
	"testing"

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
