package app_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// traffic adds to one sum through the running nodes in turn, and repeats each add
// under its key until it is acknowledged.
type traffic struct {
	fleet        *fleet
	acknowledged atomic.Int64
	finishing    atomic.Bool
	writers      sync.WaitGroup

	mu       sync.Mutex
	failures []error // of nodes that had not been withdrawn
}

func (f *fleet) keepWriting() *traffic {
	w := &traffic{fleet: f}
	f.t.Cleanup(w.writers.Wait)
	for writer := range 2 {
		w.writers.Go(func() { w.write(writer) })
	}
	w.awaitMore()
	return w
}

func (w *traffic) write(writer int) {
	ctx := w.fleet.t.Context()
	pace := time.NewTicker(20 * time.Millisecond) // The nodes need the processors more.
	defer pace.Stop()
	for turn, done, pending := writer, 0, false; ctx.Err() == nil && (pending || !w.finishing.Load()); turn++ {
		<-pace.C
		nodes := w.fleet.nodes()
		if len(nodes) == 0 {
			continue
		}
		node := nodes[turn%len(nodes)]
		_, err := node.Client.Write(ctx, &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"sum","delta":1}`), Key: fmt.Sprint(writer, "/", done)})
		if pending = err != nil; !pending {
			w.acknowledged.Add(1)
			done++
		} else if w.fleet.node(node.ID) == node {
			w.mu.Lock()
			w.failures = append(w.failures, fmt.Errorf("%s: %w", node.ID, err))
			w.mu.Unlock()
		}
	}
}

// awaitMore returns once the cluster, as it is now, has taken some writes.
func (w *traffic) awaitMore() {
	w.fleet.t.Helper()
	enough := w.acknowledged.Load() + 10
	testenv.Eventually(w.fleet.t, func() error {
		if w.acknowledged.Load() >= enough {
			return nil
		}
		return errors.Join(errors.New("writes have stopped"), w.failure())
	})
}

func (w *traffic) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.failures...)
}

// finish checks, on every node, that each acknowledged add counts exactly once.
func (w *traffic) finish() {
	t := w.fleet.t
	t.Helper()
	w.awaitMore()
	w.finishing.Store(true)
	w.writers.Wait()
	for _, node := range w.fleet.nodes() {
		if got, want := sum(t, node), w.acknowledged.Load(); got != want {
			t.Errorf("the sum on %s is %d, and %d adds were acknowledged", node.ID, got, want)
		}
	}
}

func sum(t *testing.T, node *local.Node) int64 {
	t.Helper()
	data, err := node.Client.Read(patiently(t), &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"sum"}`)})
	check(t, err)
	item, err := kv.Get.Decode(data)
	check(t, err)
	n, err := strconv.ParseInt(string(item.Value), 10, 64)
	check(t, err)
	return n
}
