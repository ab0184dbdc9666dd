package processors_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

const fullOrder = `{"sku":"t\u00e9a","count":2,"lines":[{"price":-5,"gift":true}],"tags":{"b":1,"a":2},"note":"","wait":5,` +
	`"at":"2030-01-02T15:04:05.5+01:00","big":12345678901234567890123,"raw":{"b":1.0, "a":[null]}}`

func FuzzPayload(f *testing.F) {
	for _, seed := range []string{fullOrder, "", "\uFEFF{}", "null", `{"1":[0.5,-0,1e21],"-2":null}`, `"dGVh"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		defer fuzztest.Bounded(t, len(payload))()
		keepsItsMeaning[order](t, payload)
		keepsItsMeaning[*order](t, payload)
		keepsItsMeaning[map[int8][]float64](t, payload)
		keepsItsMeaning[[]byte](t, payload)
	})
}

// keepsItsMeaning requires that a payload which passes Check can be applied, and
// that its echo and its canonical form both have that canonical form.
func keepsItsMeaning[P any](t *testing.T, payload []byte) {
	_, op, p := echoing[P](t)
	if err := op.Check(payload); err != nil {
		wantError(t, err, processors.Invalid, "")
		return
	}
	canonical, err := op.Canonical(payload)
	check(t, err)
	echoed, err := p.Apply(processors.Entry{}, "echo", payload)
	check(t, err)
	for _, spelling := range [][]byte{canonical, echoed} {
		if again, err := op.Canonical(spelling); err != nil || !bytes.Equal(again, canonical) {
			t.Fatalf("the canonical form of %s is %s, but that of %s is %s, %v", payload, canonical, spelling, again, err)
		}
	}
}

// FuzzState loads the two files of the default snapshot.
func FuzzState(f *testing.F) {
	f.Add([]byte(`["/sku","/raw"]`), []byte(`{"sku":"tea","lines":[{"price":5}],"at":"2030-01-02T15:04:05Z","big":7,"raw":"{ }"}`))
	f.Add([]byte(`[]`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, fields, state []byte) {
		defer fuzztest.Bounded(t, len(fields)+len(state))()
		loaded, again := holding(t, &order{Count: 1}), holding(t, &order{Count: 2})
		if transfer(t, forged{loaded, map[string][]byte{"fields.json": fields, "state.json": state}}, loaded) != nil {
			return
		}
		check(t, transfer(t, loaded, again))
		if checksum(t, loaded) != checksum(t, again) {
			t.Fatal("the state changed when it was saved and loaded again")
		}
	})
}

// forged saves these files in place of its state.
type forged struct {
	processors.Processor
	files map[string][]byte
}

func (f forged) Snapshots() []snapshots.Operation {
	ops := f.Processor.Snapshots()
	ops[0].Capture = func() (snapshots.Save, error) { return f.save, nil }
	return ops
}

func (f forged) save(w *snapshots.Writer) error {
	for name, content := range f.files {
		file, err := w.Create(name, nil)
		if err == nil {
			_, err = file.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checksum(t *testing.T, p processors.Processor) uint64 {
	captured, captureErr := snapshots.Capture(p.Snapshots())
	sum, err := captured.Checksum()
	check(t, errors.Join(captureErr, err))
	return sum
}
