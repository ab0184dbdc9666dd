package workloads_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/internal/workloads"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/singleton"
	"github.com/troupe/troupe/testenv"
)

var (
	seedCount = flag.Uint64("seeds", 1, "how many schedules to run")
	firstSeed = flag.Uint64("first", 1, "the first seed; 0 picks a fresh one")
)

func TestChaos(t *testing.T) {
	suite, first := t, *firstSeed
	if first == 0 {
		first = 1e9 + rand.Uint64N(1e12)
	}
	for seed := first; seed < first+*seedCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if t.Parallel(); suite.Failed() {
				t.SkipNow()
			}
			roaming, guarded := &watcher{}, &resource{}
			var resident sync.WaitGroup
			defer resident.Wait()
			testenv.Chaos(t, testenv.Schedule{
				Seed: seed, Workloads: builtIn(),
				Started: func(node *troupe.Node) { resident.Go(func() { watchFromTheStart(t, node) }) },
				Invariants: []testenv.Invariant{
					{Definitions: []processors.Definition{roomy{kv.Definition}}, Act: roaming.act, Check: roaming.check},
					{Definitions: []processors.Definition{locks.Definition}, Act: guarded.act, Check: guarded.check},
				},
			})
			t.Logf("%d changes watched; %d holders, %d late writes refused", roaming.count, guarded.holders, guarded.refused)
		})
	}
}

func builtIn() []testenv.Workload {
	return append([]testenv.Workload{workloads.Config, {Definition: renamed{workloads.Locks.Definition}, Next: workloads.Locks.Next}}, workloads.Naming...)
}

// renamed lets a definition be both a workload and a part of an invariant.
type renamed struct{ processors.Definition }

func (r renamed) Describe() (processors.Spec, error) {
	spec, err := r.Definition.Describe()
	spec.Name += "-again"
	return spec, err
}

// roomy keeps all the changes of a schedule, however small the log is kept.
type roomy struct{ processors.Definition }

func (r roomy) Describe() (processors.Spec, error) {
	spec, err := r.Definition.Describe()
	spec.WatchHistory = 16 << 20
	return spec, err
}

// watcher follows a counter, which must never skip or repeat.
type watcher struct {
	mu    sync.Mutex
	after processors.Position
	count int
}

func (w *watcher) take(page processors.Changes) error {
	for _, change := range page.Changes {
		if w.count++; string(change.Value) != strconv.Itoa(w.count) {
			return fmt.Errorf("change %d, watched after %v, is %s at entry %d", w.count, w.after, change.Value, change.Index)
		}
	}
	w.after = page.Next
	return nil
}

func watchFromTheStart(t *testing.T, node *troupe.Node) {
	var w watcher
	for page, err := range node.Watch(context.WithoutCancel(t.Context()), "kv", processors.Watch{Prefix: "count", After: &processors.Position{}}) {
		if err == nil {
			err = w.take(page)
		}
		if err != nil && !errors.Is(err, processors.Unavailable) {
			t.Errorf("the watcher on %s: %v", node.ID(), err)
			return
		}
	}
}

// act goes on from where the last poll ended, which was on another node.
func (w *watcher) act(ctx context.Context, node *troupe.Node, random *rand.Rand) error {
	_, _ = troupe.Write(ctx, node, kv.Add, kv.AddRequest{Key: []string{"count", "noise"}[random.IntN(2)], Delta: 1})
	if random.IntN(8) > 0 || !w.mu.TryLock() {
		return nil
	}
	defer w.mu.Unlock()
	return w.poll(ctx, node)
}

func (w *watcher) poll(ctx context.Context, node *troupe.Node) error {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	page, err := node.Poll(ctx, "kv", processors.Watch{Prefix: "count", After: &w.after})
	if errors.Is(err, processors.Unavailable) {
		return nil
	} else if err != nil {
		return err
	}
	return w.take(page)
}

func (w *watcher) check(ctx context.Context, node *troupe.Node) error {
	final, err := troupe.Read(ctx, node, kv.Get, kv.GetRequest{Key: "count"})
	if err = errors.Join(err, w.poll(ctx, node)); err == nil && string(final.Value) != strconv.Itoa(w.count) {
		return fmt.Errorf("the counter is at %s, and its watcher at %d", final.Value, w.count)
	}
	return err
}

// resource refuses a token below the highest that it has seen. It also knows what
// a real one cannot: the order in which the holders began.
type resource struct {
	mu               sync.Mutex
	highest          locks.Token
	latest           context.Context
	holders, refused int
}

func (r *resource) act(ctx context.Context, node *troupe.Node, random *rand.Rand) (violation error) {
	if random.IntN(2) == 0 {
		return r.oversleep(ctx, node)
	}
	_ = singleton.Run(ctx, node, singleton.Config{Name: "resource", TTL: 500 * time.Millisecond}, func(held context.Context, token locks.Token) error {
		place, err := r.begin(held, token)
		violation = errors.Join(violation, err, r.write(place, token))
		return nil
	})
	return violation
}

// oversleep is a holder that is paused until after its lease, and then writes as if it had not been.
func (r *resource) oversleep(ctx context.Context, node *troupe.Node) error {
	held, cancel := context.WithTimeout(ctx, locks.MinTTL)
	defer cancel()
	lease, _ := troupe.Write(held, node, locks.Grant, locks.GrantRequest{TTL: locks.TTL(locks.MinTTL)})
	got, _ := troupe.Write(held, node, locks.Acquire, locks.AcquireRequest{Name: "resource", Lease: lease.Lease})
	if !got.Held {
		return nil
	}
	place, err := r.begin(punctual{held}, got.Holder.Token)
	_ = wake.After(ctx, 3*locks.MinTTL)
	return errors.Join(err, r.write(place, got.Holder.Token))
}

// punctual ends at its deadline, even if its timer is late.
type punctual struct{ context.Context }

func (p punctual) Err() error {
	if deadline, _ := p.Deadline(); time.Now().After(deadline) {
		return context.DeadlineExceeded
	}
	return p.Context.Err()
}

// begin gives a holder its place in the order, or 0 if it is too late to begin.
func (r *resource) begin(held context.Context, token locks.Token) (place int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if held.Err() != nil {
		return 0, nil
	}
	if r.latest != nil && r.latest.Err() == nil || token <= r.highest {
		err = fmt.Errorf("token %d follows %d, whose context has ended with %w", token, r.highest, r.latest.Err())
	}
	r.holders, r.highest, r.latest = r.holders+1, token, held
	return r.holders, err
}

func (r *resource) write(place int, token locks.Token) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case place == 0:
	case token < r.highest:
		r.refused++
	case place != r.holders:
		return fmt.Errorf("token %d of holder %d was accepted after holder %d had begun", token, place, r.holders)
	}
	return nil
}

func (r *resource) check(context.Context, *troupe.Node) error {
	if r.holders < 2 {
		return errors.New("the lock has never passed on")
	}
	return nil
}
