package kv_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
)

// failer is what testing.T, testing.B and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// replica calls a processor as the runtime does, and keeps what a watcher sees.
type replica struct {
	processors.Processor
	t       failer
	spec    processors.Spec
	watched map[string]string
}

func start(t failer) *replica {
	spec, err := processors.Describe(kv.Definition)
	check(t, err)
	p, err := kv.Definition.New(processors.Replica{})
	check(t, err)
	return &replica{p, t, spec, map[string]string{}}
}

func (r *replica) watch(key string, value []byte) {
	if r.watched[key] = string(value); len(value) == 0 {
		delete(r.watched, key)
	}
}

func write[C, R any](r *replica, op *processors.CommandOp[C, R], command C) (result R, err error) {
	data, err := op.Encode(command)
	check(r.t, err)
	if err := r.spec.Commands[op.Name()].Check(data); err != nil {
		return result, err
	}
	reply, err := r.Apply(processors.Entry{OnChange: r.watch}, op.Name(), data)
	if err != nil {
		return result, err
	}
	clear(data) // The state must not alias it.
	return op.Decode(reply)
}

func read[Q, R any](r *replica, op *processors.QueryOp[Q, R], query Q) R {
	data, err := op.Encode(query)
	check(r.t, err)
	reply, err := r.Query(op.Name(), data)
	check(r.t, err)
	if len(reply) > processors.MaxAnswer {
		r.t.Fatalf("the answer has %d bytes", len(reply))
	}
	result, err := op.Decode(reply)
	check(r.t, err)
	return result
}

func (r *replica) put(key, value string) uint64 {
	result, err := write(r, kv.Put, kv.PutRequest{Key: key, Value: []byte(value)})
	check(r.t, err)
	return result.Version
}

// model is what kv should do, in a plain map.
type model struct {
	*replica
	items   map[string]kv.Item
	highest uint64
}

var (
	anyKey   = rapid.StringMatching(`[abé]{1,2}`)
	anyValue = rapid.SampledFrom([]string{
		"0", "-7", "9223372036854775807", "-9223372036854775808", "123456789012345678901234567890",
		"1.0", "1e3", "null", `"5"`, `"\u00e9<"`, `{"b":[0.10000000000000000001],"a":{}}`,
	})
)

func (m *model) wrote(t *rapid.T, key, value string, version uint64) {
	if version <= m.highest {
		t.Fatalf("version %d follows %d", version, m.highest)
	}
	m.items[key], m.highest = kv.Item{Key: key, Value: []byte(value), Version: version}, version
}

func (m *model) Put(t *rapid.T) {
	key, value := anyKey.Draw(t, "key"), anyValue.Draw(t, "value")
	m.wrote(t, key, value, m.put(key, value))
}

func (m *model) Delete(t *rapid.T) {
	key := anyKey.Draw(t, "key")
	result, err := write(m.replica, kv.Delete, kv.DeleteRequest{Key: key})
	check(t, err)
	equal(t, result.Found, m.items[key].Version > 0)
	delete(m.items, key)
}

func (m *model) CAS(t *rapid.T) {
	key, value := anyKey.Draw(t, "key"), anyValue.Draw(t, "value")
	version := rapid.SampledFrom([]uint64{0, m.items[key].Version, m.highest}).Draw(t, "version")
	result, err := write(m.replica, kv.CAS, kv.CASRequest{Key: key, Version: version, Value: []byte(value)})
	if version != m.items[key].Version {
		equal(t, errors.Is(err, kv.ErrVersionMismatch), true)
		return
	}
	check(t, err)
	m.wrote(t, key, value, result.Version)
}

func (m *model) Add(t *rapid.T) {
	key := anyKey.Draw(t, "key")
	delta := rapid.SampledFrom([]int64{0, 1, -1, math.MaxInt64, math.MinInt64}).Draw(t, "delta")
	result, err := write(m.replica, kv.Add, kv.AddRequest{Key: key, Delta: delta})
	old, isInteger := new(big.Int), true
	if item, found := m.items[key]; found {
		_, isInteger = old.SetString(string(item.Value), 10)
	}
	switch sum := new(big.Int).Add(old, big.NewInt(delta)); {
	case !isInteger:
		equal(t, errors.Is(err, kv.ErrNotInteger), true)
	case !old.IsInt64() || !sum.IsInt64():
		equal(t, errors.Is(err, kv.ErrOverflow), true)
	default:
		check(t, err)
		equal(t, result.Value, sum.Int64())
		m.wrote(t, key, sum.String(), read(m.replica, kv.Get, kv.GetRequest{Key: key}).Version)
	}
}

func (m *model) Get(t *rapid.T) {
	key := anyKey.Draw(t, "key")
	item, found := m.items[key]
	equal(t, read(m.replica, kv.Get, kv.GetRequest{Key: key}), kv.GetResult{Found: found, Value: item.Value, Version: item.Version})
}

func (m *model) List(t *rapid.T) {
	bound := rapid.StringMatching(`[abé]{0,2}`)
	r := kv.ListRequest{Prefix: bound.Draw(t, "prefix"), After: bound.Draw(t, "after"), Limit: rapid.IntRange(0, 3).Draw(t, "limit")}
	want := kv.ListResult{Items: []kv.Item{}}
	for _, key := range slices.Sorted(maps.Keys(m.items)) {
		if strings.HasPrefix(key, r.Prefix) && key > r.After {
			want.Items = append(want.Items, m.items[key])
		}
	}
	if r.Limit > 0 && len(want.Items) > r.Limit {
		want = kv.ListResult{Items: want.Items[:r.Limit], More: true}
	}
	equal(t, read(m.replica, kv.List, r), want)
}

func (m *model) Check(t *rapid.T) {
	equal(t, len(m.watched), len(m.items))
	for key, item := range m.items {
		equal(t, m.watched[key], string(item.Value))
	}
}

func TestAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		t.Repeat(rapid.StateMachineActions(&model{replica: start(t), items: map[string]kv.Item{}}))
	})
}

func TestBadPayloadsAreInvalid(t *testing.T) {
	spec := start(t).spec
	for _, c := range []struct{ op, payload, text string }{
		{"put", `{"key":"k"}`, `field "value" is required`},
		{"put", `{"value":1}`, `field "key" is required`},
		{"cas", `{"key":"k","version":1}`, `field "value" is required`},
		{"cas", `{"key":"k","version":null,"value":1}`, `field "version" must not be null`},
		{"delete", ``, `field "key" is required`},
		{"add", `{"key":"k"}`, `field "delta" is required`},
		{"add", `{"key":"k","delta":null}`, `field "delta" is required`},
		{"add", `{"key":"k","delta":1.5}`, `field "delta" must be an integer, not 1.5`},
		{"add", `{"key":"k","delta":1,"by":2}`, `unknown field "by"; the fields are key, delta`},
		{"add", `{"delta":1}`, `field "key" is required`},
		{"get", `{"key":""}`, `field "key" is required`},
		{"list", `{"limit":-1}`, `field "limit" must not be negative`},
	} {
		op, ok := spec.Commands[c.op]
		if !ok {
			op = spec.Queries[c.op]
		}
		if err := op.Check([]byte(c.payload)); !errors.Is(err, processors.Invalid) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s %.50s: got %v, want %q", c.op, c.payload, err, c.text)
		}
	}
	r := start(t)
	_, err := write(r, kv.Put, kv.PutRequest{Key: "k"})
	equal(t, errors.Is(err, processors.Invalid), true)
	equal(t, r.put("wide", "["+strings.Repeat("[],", 10000)+"[]]"), 1)
}

func TestListPagesWithinTheAnswerLimit(t *testing.T) {
	t.Parallel()
	r, value := start(t), `"`+strings.Repeat("v", processors.MaxPayload-100)+`"`
	for i := range 9 {
		r.put(fmt.Sprint("key", i), value)
	}
	first := read(r, kv.List, kv.ListRequest{})
	second := read(r, kv.List, kv.ListRequest{After: first.Items[len(first.Items)-1].Key})
	equal(t, []bool{first.More, second.More}, []bool{true, false})
	equal(t, len(first.Items)+len(second.Items), 9)
}

func restore(t *testing.T, captured snapshots.Captured) (*replica, error) {
	store, err := snapshots.OpenStore(host.OS{}, t.TempDir())
	check(t, err)
	_, err = store.Save(1, 1, captured)
	check(t, err)
	snapshot, err := store.Latest()
	check(t, err)
	defer snapshot.Close()
	r := start(t)
	return r, snapshot.Load(r.Snapshots()...)
}

func TestSnapshotHoldsTheMomentOfCapture(t *testing.T) {
	r := start(t)
	for i := range 1000 {
		r.put(fmt.Sprint("key", i), fmt.Sprint(i))
	}
	highest := r.put("deleted", "1")
	_, err := write(r, kv.Delete, kv.DeleteRequest{Key: "deleted"})
	check(t, err)
	want := read(r, kv.List, kv.ListRequest{})
	captured, err := snapshots.Capture(r.Snapshots())
	check(t, err)

	written := make(chan error)
	go func() {
		var err error
		for i := 0; i < 2000 && err == nil; i++ {
			_, err = r.Apply(processors.Entry{}, "add", fmt.Appendf(nil, `{"key":"key%d","delta":1}`, i))
		}
		written <- err
	}()
	loaded, err := restore(t, captured)
	check(t, errors.Join(err, <-written))
	equal(t, read(loaded, kv.List, kv.ListRequest{}), want)
	equal(t, loaded.put("deleted", "2"), highest+1)
}

func TestSnapshotFormat(t *testing.T) {
	load := func(content string) (*replica, error) {
		op := start(t).Snapshots()[0]
		op.Capture = func() (snapshots.Save, error) {
			return func(w *snapshots.Writer) error {
				file, err := w.Create("items", nil)
				check(t, err)
				_, err = file.Write([]byte(content))
				return err
			}, nil
		}
		captured, err := snapshots.Capture([]snapshots.Operation{op})
		check(t, err)
		return restore(t, captured)
	}
	const sound = "\x01\x09\x01" + "\x07\x01\x02k42"
	r, err := load(sound)
	check(t, err)
	equal(t, read(r, kv.Get, kv.GetRequest{Key: "k"}), kv.GetResult{Found: true, Value: []byte("42"), Version: 7})
	for text, content := range map[string]string{
		"format version 2":        "\x02",
		"item 1 of 1":             sound[:len(sound)-1],
		"follow the last item":    sound + "!",
		"larger than any payload": "\x01\x09\x01\x07\x01\xff\xff\xff\x7f",
	} {
		if _, err := load(content); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func BenchmarkApplyPut(b *testing.B) {
	r := start(b)
	payloads := make([][]byte, 10000)
	for i := range payloads {
		payloads[i] = fmt.Appendf(nil, `{"key":"key-%d","value":"%0100d"}`, i*7919%len(payloads), i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := r.Apply(processors.Entry{}, "put", payloads[i%len(payloads)]); err != nil {
			b.Fatal(err)
		}
	}
}
