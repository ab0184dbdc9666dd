package troupe_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

var seeds = flag.Uint64("seeds", 1, "how many fault schedules to check for linearizability")

// counterOp adds 1 to a key or reads it. Either way its output is the sum.
type counterOp struct {
	key  string
	adds bool
}

var counterModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(counterOp).key
			byKey[key] = append(byKey[key], op)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		sum := state.(int64)
		if input.(counterOp).adds {
			sum++
		}
		return output == nil || output == sum, sum // The output of an unknown write is nil.
	},
}

type history struct {
	began time.Time
	done  atomic.Int64 // calls with a known result

	mu         sync.Mutex
	operations []porcupine.Operation
}

// call leaves out a call that is said to have had no effect: if it had one, no
// order explains the later sums.
func (h *history) call(node *troupe.Node, op counterOp, lease bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	record := porcupine.Operation{Input: op, Call: int64(time.Since(h.began))}
	var sum int64
	var err error
	if op.adds {
		var result kv.AddResult
		result, err = troupe.Write(ctx, node, kv.Add, kv.AddRequest{Key: op.key, Delta: 1})
		sum = result.Value
	} else {
		var options []troupe.ReadOption
		if lease {
			options = append(options, troupe.Lease)
		}
		var result kv.GetResult
		if result, err = troupe.Read(ctx, node, kv.Get, kv.GetRequest{Key: op.key}, options...); result.Found {
			sum, err = strconv.ParseInt(string(result.Value), 10, 64)
		}
	}
	switch {
	case err == nil:
		record.Output, record.Return = sum, int64(time.Since(h.began))
		h.done.Add(1)
	case errors.Is(err, processors.Unknown):
		record.Return = math.MaxInt64
	case errors.Is(err, processors.Unavailable):
		return nil
	default:
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, record)
	return nil
}

func TestHistoryIsLinearizableUnderFaults(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			checkSchedule(t, seed)
		})
	}
}

func checkSchedule(t *testing.T, seed uint64) {
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
		c.ElectionTimeout, c.SnapshotLogBytes = 150*time.Millisecond, 16<<10
	}})
	h := &history{began: time.Now()}
	var clients sync.WaitGroup
	var stop atomic.Bool
	finish := func() { stop.Store(true); clients.Wait() }
	defer finish()
	for client := range uint64(6) {
		clients.Go(func() {
			random, id := rand.New(rand.NewPCG(seed, client+1)), c.IDs()[client%3]
			for !stop.Load() {
				// The keys move on, so that few unknown writes share one: each
				// doubles the checker's work.
				op := counterOp{key: fmt.Sprint(h.done.Load()/200, "/", random.IntN(2)), adds: random.IntN(2) == 0}
				node := c.Node(id)
				if node == nil {
					node = c.Node(c.IDs()[random.IntN(3)])
				}
				if node != nil {
					if err := h.call(node, op, random.IntN(2) == 0); err != nil {
						t.Error(err)
						return
					}
				}
			}
		})
	}
	awaitProgress := func() {
		target := h.done.Load() + 500
		testenv.Eventually(t, func() error {
			if h.done.Load() < target {
				return errors.New("calls have stalled")
			}
			return nil
		})
	}

	random := rand.New(rand.NewPCG(seed, 0))
	for range 8 {
		awaitProgress()
		victim := c.Leader("kv").ID()
		if random.IntN(3) == 0 {
			victim = c.Follower("kv").ID()
		}
		if random.IntN(2) == 0 {
			c.Partition(victim)
			awaitProgress()
			c.Heal()
		} else {
			c.Stop(victim)
			awaitProgress()
			c.Start(victim)
		}
	}
	finish()
	equal(t, "the checker's verdict", porcupine.CheckOperationsTimeout(counterModel, h.operations, time.Minute), porcupine.Ok)
}
