package locks_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/workloads"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/testenv"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func must[T any](value T, err error) func(failer) T {
	return func(t failer) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// model is each lock's queue, whose first lease holds it.
type model struct {
	replica processors.Processor
	entry   processors.Entry
	due     map[locks.LeaseID]time.Duration
	granted []locks.LeaseID
	queues  map[string][]locks.LeaseID
	watched map[string]locks.Holder
	highest locks.Token
}

const ttl = 3 * time.Second

var names = []string{"a", "a b", "b"}

func apply[C, R any](t *rapid.T, m *model, op *processors.CommandOp[C, R], command C) (result R, err error) {
	data, err := m.replica.Apply(m.entry, op.Name(), must(op.Encode(command))(t))
	if err != nil {
		return result, err
	}
	return op.Decode(data)
}

func (m *model) anyLease(t *rapid.T) (id locks.LeaseID, alive bool) {
	id = rapid.SampledFrom(m.granted).Draw(t, "lease")
	_, alive = m.due[id]
	return id, alive
}

func (m *model) leave(name string, id locks.LeaseID) {
	m.queues[name] = slices.DeleteFunc(m.queues[name], func(other locks.LeaseID) bool { return other == id })
}

func (m *model) end(id locks.LeaseID) {
	delete(m.due, id)
	for _, name := range names {
		m.leave(name, id)
	}
}

func (m *model) Grant(t *rapid.T) {
	id := must(apply(t, m, locks.Grant, locks.GrantRequest{TTL: locks.TTL(ttl)}))(t).Lease
	m.due[id], m.granted = m.entry.Elapsed+ttl, append(m.granted[max(0, len(m.granted)-4):], id)
}

func (m *model) Renew(t *rapid.T) {
	id, alive := m.anyLease(t)
	if _, err := apply(t, m, locks.Renew, locks.LeaseRequest{Lease: id}); errors.Is(err, locks.ErrNoLease) == alive {
		t.Fatal(err)
	} else if alive {
		m.due[id] = m.entry.Elapsed + ttl
	}
}

func (m *model) Revoke(t *rapid.T) {
	id, alive := m.anyLease(t)
	if must(apply(t, m, locks.Revoke, locks.LeaseRequest{Lease: id}))(t).Found != alive {
		t.Fatal("found is not", alive)
	}
	m.end(id)
}

func (m *model) Acquire(t *rapid.T) {
	id, alive := m.anyLease(t)
	name, wait := rapid.SampledFrom(names).Draw(t, "name"), rapid.Bool().Draw(t, "wait")
	got, err := apply(t, m, locks.Acquire, locks.AcquireRequest{Name: name, Lease: id, Wait: wait})
	queue := m.queues[name]
	free := len(queue) == 0 || queue[0] == id
	if errors.Is(err, locks.ErrNoLease) == alive || errors.Is(err, locks.ErrHeld) != (alive && !free && !wait) || got.Held != (alive && free) {
		t.Fatal(got, err, queue)
	}
	if err == nil && !slices.Contains(queue, id) {
		m.queues[name] = append(queue, id)
	}
}

func (m *model) Release(t *rapid.T) {
	id, _ := m.anyLease(t)
	name := rapid.SampledFrom(names).Draw(t, "name")
	if must(apply(t, m, locks.Release, locks.ReleaseRequest{Name: name, Lease: id}))(t).Found != slices.Contains(m.queues[name], id) {
		t.Fatal("found is wrong")
	}
	m.leave(name, id)
}

func (m *model) Wait(t *rapid.T) {
	m.entry.Elapsed += time.Second
	must(0, m.replica.(processors.Waker).Wake(m.entry))(t)
	for id, due := range m.due {
		if due <= m.entry.Elapsed {
			m.end(id)
		}
	}
}

func (m *model) Check(t *rapid.T) {
	for _, name := range names {
		got := must(locks.Get.Decode(must(m.replica.Query("get", must(locks.Get.Encode(locks.GetRequest{Name: name}))(t)))(t)))(t)
		if want := append(slices.Clone(m.queues[name]), 0)[0]; got.Lease != want || got.Token != m.watched[name].Token {
			t.Fatal(got, "is not lease", want, "with token", m.watched[name].Token)
		}
	}
}

func TestAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			replica: must(locks.Definition.New(processors.Replica{}))(t),
			due:     map[locks.LeaseID]time.Duration{}, queues: map[string][]locks.LeaseID{}, watched: map[string]locks.Holder{},
		}
		m.entry = processors.Entry{Epoch: 1, OnChange: func(name string, value []byte) {
			if delete(m.watched, name); value == nil {
				return
			}
			holder := must(processors.Unmarshal[locks.Holder](value))(t)
			if holder.Token <= m.highest {
				t.Fatal(holder, "follows token", m.highest)
			}
			m.watched[name], m.highest = holder, holder.Token
		}}
		m.Grant(t)
		t.Repeat(rapid.StateMachineActions(m))
	})
}

func TestReplicasAgree(t *testing.T) { testenv.CheckProcessor(t, workloads.Locks, 1, 2) }

func open(t *testing.T, config troupe.Config) *troupe.Node {
	config.Logger = slog.New(slog.DiscardHandler)
	node := must(troupe.Open(t.Context(), config, locks.Definition))(t)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

func take(t *testing.T, node *troupe.Node, name string) locks.Token {
	lease := must(troupe.Write(t.Context(), node, locks.Grant, locks.GrantRequest{TTL: locks.TTL(time.Hour)}))(t).Lease
	return must(troupe.Write(t.Context(), node, locks.Acquire, locks.AcquireRequest{Name: name, Lease: lease}))(t).Holder.Token
}

func TestTokensRiseAcrossRestoresOfOneBackup(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{Dir: t.TempDir()})
	highest := take(t, node, "saved")
	var backup bytes.Buffer
	must(node.Admin().Backup(t.Context(), &backup, nil))(t)
	for range 3 {
		for i := range 3 {
			token := take(t, node, fmt.Sprint("lost ", i))
			if token <= highest || token >= 1<<53 {
				t.Fatalf("token %d follows %d", token, highest)
			}
			highest = token
		}
		config := troupe.Config{Dir: t.TempDir()}
		must(troupe.Restore(t.Context(), config, bytes.NewReader(backup.Bytes()), nil))(t)
		node = open(t, config)
	}
}

func TestListPages(t *testing.T) {
	replica := must(locks.Definition.New(processors.Replica{}))(t)
	var last locks.Lease
	for i := range locks.MaxPage + 1 {
		if i%locks.MaxClaims == 0 {
			_, err := replica.Apply(processors.Entry{}, "acquire", fmt.Appendf(nil, `{"name":"extra","lease":%d}`, last.Lease))
			if i > 0 && !errors.Is(err, locks.ErrTooMany) {
				t.Fatal(err)
			}
			last = must(locks.Grant.Decode(must(replica.Apply(processors.Entry{}, "grant", []byte(`{"ttl":"1h"}`)))(t)))(t)
		}
		must(replica.Apply(processors.Entry{}, "acquire", fmt.Appendf(nil, `{"name":"%04d","lease":%d}`, i, last.Lease)))(t)
	}
	first := must(locks.List.Decode(must(replica.Query("list", nil))(t)))(t)
	second := must(locks.List.Decode(must(replica.Query("list", []byte(`{"after":"0511"}`)))(t)))(t)
	if got := fmt.Sprint(len(first.Locks), first.More, len(second.Locks), second.More); got != "512 true 1 false" {
		t.Error(got)
	}
}

func TestBadPayloadsAreInvalid(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{Dir: t.TempDir()})
	for _, c := range []struct{ op, payload, text string }{
		{"grant", `{}`, "it must be from 100ms"},
		{"grant", `{"ttl":15}`, `"ttl"`},
		{"grant", `{"ttl":"15"}`, `such as "15s"`},
		{"renew", `{}`, `"lease" is required`},
		{"acquire", `{"name":"a\n","lease":1}`, "no control character"},
		{"acquire", `{"name":"a","lease":1,"value":"` + strings.Repeat("v", 1025) + `"}`, "the limit is 1024"},
	} {
		_, err := node.Write(t.Context(), &actors.Write{Group: locks.Group, Op: c.op, Data: []byte(c.payload)})
		if !errors.Is(err, processors.Invalid) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%.50s: got %v, want %q", c.payload, err, c.text)
		}
	}
}
