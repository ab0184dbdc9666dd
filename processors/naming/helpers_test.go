package naming_test

import (
	"errors"
	"reflect"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func fails(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func check(t failer, err error) {
	t.Helper()
	fails(t, err, nil)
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
	entry   processors.Entry
	watched map[string]string
	records int
}

func start(t failer, d processors.Definition) *replica {
	spec, err := processors.Describe(d)
	check(t, err)
	p, err := d.New(processors.Replica{})
	check(t, err)
	r := &replica{Processor: p, t: t, spec: spec, watched: map[string]string{}}
	r.entry = processors.Entry{Term: 1, OnChange: r.watch}
	return r
}

func (r *replica) watch(key string, value []byte) {
	if r.records++; r.watched[key] == string(value) {
		r.t.Fatalf("%s is recorded, but is still %q", key, value)
	}
	if r.watched[key] = string(value); len(value) == 0 {
		delete(r.watched, key)
	}
}

// wake runs one Wake, if one is due.
func (r *replica) wake() (woke bool) {
	waker := r.Processor.(processors.Waker)
	at, ok := waker.NextWake()
	if woke = ok && at <= r.entry.Elapsed; woke {
		check(r.t, waker.Wake(r.entry))
	}
	return woke
}

func (r *replica) pass(d time.Duration) {
	r.entry.Elapsed += d
	for woke := true; woke; {
		woke = r.wake()
	}
}

func try[C, R any](r *replica, op *processors.CommandOp[C, R], command C) (result R, err error) {
	r.t.Helper()
	data, err := op.Encode(command)
	check(r.t, err)
	if err := r.spec.Commands[op.Name()].Check(data); err != nil {
		return result, err
	}
	before := r.records
	reply, err := r.Apply(r.entry, op.Name(), data)
	if err == nil {
		result, err = op.Decode(reply)
	}
	if outcome, ok := any(result).(naming.Outcome); ok {
		equal(r.t, outcome.Changed, r.records > before)
	}
	return result, err
}

func write[C, R any](r *replica, op *processors.CommandOp[C, R], command C) R {
	r.t.Helper()
	result, err := try(r, op, command)
	check(r.t, err)
	return result
}

func read[Q, R any](r *replica, op *processors.QueryOp[Q, R], query Q) R {
	r.t.Helper()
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

// drain reads every page of a list, and checks its count.
func drain[V any](t failer, limit int, readPage func(naming.Paging) naming.Page[V]) (all []V) {
	t.Helper()
	for paging := (naming.Paging{Limit: limit}); ; {
		page := readPage(paging)
		if limit > 0 && len(page.Items) > limit {
			t.Fatalf("a page has %d items, with a limit of %d", len(page.Items), limit)
		}
		if all, paging.From = append(all, page.Items...), page.Next; page.Next == "" {
			equal(t, page.Count, len(all))
			return all
		}
	}
}

var pay = naming.Service{Name: "pay"}

func instances(n int) []naming.Instance {
	all := make([]naming.Instance, n)
	for i := range all {
		all[i] = naming.NewInstance("127.0.0.1", i)
	}
	return all
}
