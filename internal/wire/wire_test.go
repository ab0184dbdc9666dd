package wire_test

import (
	"errors"
	"math"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func TestOnlyTheWholeEncodingIsRead(t *testing.T) {
	var w wire.Writer
	w.Uint(math.MaxUint64)
	w.Int(math.MinInt64)
	w.Text("tea")
	w.Bool(true)
	decode := func(data []byte) (bool, error) {
		r := wire.Read(data)
		u, i, text, flag := r.Uint(), r.Int(), r.Text(), r.Bool()
		return u == math.MaxUint64 && i == math.MinInt64 && text == "tea" && flag, r.End()
	}
	if same, err := decode(w); !same || err != nil {
		t.Fatalf("same: %v, error: %v", same, err)
	}
	for length := range w {
		if _, err := decode(w[:length]); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", length, err)
		}
	}
	if _, err := decode(append(w, 0)); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("with a byte left over: %v", err)
	}
}

func TestFalseCountAllocatesNothing(t *testing.T) {
	var w wire.Writer
	w.Uint(1 << 40)
	if r := wire.Read(w); r.Count() != 0 || r.Err() == nil {
		t.Fatal("a count beyond the data was believed")
	}
}
