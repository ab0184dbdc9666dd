package kv_test

import (
	"errors"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
)

func FuzzSnapshot(f *testing.F) {
	f.Add([]byte("\x01\x09\x02" + "\x07\x01\x02k42" + "\x09\x02\x04klnull"))
	f.Add([]byte("\x01\x00\x00"))
	f.Fuzz(func(t *testing.T, content []byte) {
		defer fuzztest.Bounded(t, len(content))()
		op := start(t).Snapshots()[0]
		op.Capture = func() (snapshots.Save, error) {
			return func(w *snapshots.Writer) error {
				file, err := w.Create("items", nil)
				check(t, err)
				_, err = file.Write(content)
				return err
			}, nil
		}
		loaded, err := restore(t, capture(t, op))
		if err != nil {
			return
		}
		again, err := restore(t, capture(t, loaded.Snapshots()...))
		check(t, err)
		equal(t, checksum(t, again), checksum(t, loaded))
	})
}

// FuzzCommands requires that what passes Check never halts a replica, nor spoils its answers.
func FuzzCommands(f *testing.F) {
	for _, payload := range []string{`{"key":"k","value":{"a":[1,"\ud83d\ude00"]}}`, `{"key":"k","delta":-1}`, `{"key":"k","version":1,"value":null}`, `{"key":"k"}`} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		defer fuzztest.Bounded(t, len(payload))()
		for name, op := range start(t).spec.Commands {
			if op.Check(payload) != nil {
				continue
			}
			r := start(t)
			r.put("k", "1")
			_, err := r.Apply(processors.Entry{}, name, payload)
			if !errors.Is(err, kv.ErrVersionMismatch) && !errors.Is(err, kv.ErrOverflow) {
				check(t, err)
			}
			for _, item := range read(r, kv.List, kv.ListRequest{}).Items {
				equal(t, read(r, kv.Get, kv.GetRequest{Key: item.Key}).Value, item.Value)
			}
		}
	})
}

func capture(t *testing.T, ops ...snapshots.Operation) snapshots.Captured {
	captured, err := snapshots.Capture(ops)
	check(t, err)
	return captured
}

func checksum(t *testing.T, r *replica) uint64 {
	sum, err := capture(t, r.Snapshots()...).Checksum()
	check(t, err)
	return sum
}
