package config_test

import (
	"reflect"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

// replica is a processor behind the checks that a node makes.
type replica struct {
	t rapid.TB
	processors.Processor
	spec  processors.Spec
	entry processors.Entry
}

func start(t rapid.TB) *replica {
	spec, err := processors.Describe(config.Definition)
	if err != nil {
		t.Fatal(err)
	}
	processor, err := config.Definition.New(processors.Replica{})
	if err != nil {
		t.Fatal(err)
	}
	return &replica{t: t, Processor: processor, spec: spec}
}

// wake runs Wake until nothing is due, and counts the steps.
func (r *replica) wake() (steps int) {
	waker := r.Processor.(processors.Waker)
	for ; ; steps++ {
		if at, ok := waker.NextWake(); !ok || at > r.entry.Elapsed {
			return steps
		}
		if err := waker.Wake(r.entry); err != nil {
			r.t.Fatal(err)
		}
	}
}

func try[C, R any](r *replica, op *processors.CommandOp[C, R], command C) (result R, err error) {
	r.t.Helper()
	data, err := op.Encode(command)
	if err != nil || len(data) > processors.MaxPayload {
		r.t.Fatalf("%s has %d bytes: %v", op.Name(), len(data), err)
	}
	if err := r.spec.Commands[op.Name()].Check(data); err != nil {
		r.t.Fatal(err)
	}
	if data, err = r.Apply(r.entry, op.Name(), data); err != nil {
		return result, err
	}
	return op.Decode(data)
}

func write[C, R any](r *replica, op *processors.CommandOp[C, R], command C) R {
	r.t.Helper()
	result, err := try(r, op, command)
	if err != nil {
		r.t.Fatal(err)
	}
	return result
}

func read[Q, R any](r *replica, op *processors.QueryOp[Q, R], query Q) R {
	r.t.Helper()
	data, err := op.Encode(query)
	if err == nil {
		data, err = r.Query(op.Name(), data)
	}
	if err != nil || len(data) > processors.MaxAnswer {
		r.t.Fatalf("%s gave %d bytes: %v", op.Name(), len(data), err)
	}
	result, err := op.Decode(data)
	if err != nil {
		r.t.Fatal(err)
	}
	return result
}

func (r *replica) publish(dataID string, content config.Content) config.Stamp {
	return write(r, config.Publish, config.PublishRequest{Document: config.Document{Key: config.Key{DataID: dataID}, Content: content}})
}

func (r *replica) history(dataID string) []config.Config {
	return read(r, config.History, config.Key{DataID: dataID}).Revisions
}

func same[V any](t rapid.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}
