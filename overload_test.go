package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestOverloadIsRefusedAndPasses(t *testing.T) {
	t.Parallel()
	hang, release := hangOn(t, "slow")
	f := newFragile(hang)
	node := open(t, troupe.Config{StallTimeout: time.Hour, CallTimeout: time.Minute}, f, kv.Definition)
	const calls = actors.MaxPendingCalls + 100
	replies, mailbox := listen[*actors.Reply](t, node.System(), calls)
	for range calls {
		node.System().Root.RequestWithCustomSender(node.Router(), &actors.Write{Group: "fragile", Op: "bump", Data: []byte(`"slow"`)}, mailbox)
	}
	for range 100 {
		fails(t, (<-replies).Err, processors.Overloaded, "already waiting")
	}
	_, err := troupe.Write(t.Context(), node, f.bump, "")
	fails(t, err, processors.Overloaded, "fragile")
	equal(t, "the other group", add(t, node, 1), 1)

	release()
	for i := range actors.MaxPendingCalls {
		if reply := <-replies; reply.Err != nil || string(reply.Data) != fmt.Sprint(i+1) {
			t.Fatalf("write %d: %+v", i+1, reply)
		}
	}
	equal(t, "count without the refused writes", write(t, node, f.bump, ""), actors.MaxPendingCalls+1)
}

// liveHeap is the whole process's, so a test that looks at it must be serial.
func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// expectFlatHeap runs rounds of load. The first ones fill the queues. slack is half
// of what the others would add, if their calls were kept.
func expectFlatHeap(t *testing.T, slack int64, round func()) {
	t.Helper()
	for range 4 {
		round()
	}
	before := liveHeap()
	for range 8 {
		round()
	}
	if grown := liveHeap() - before; grown > slack {
		t.Errorf("the heap grew by %d KiB", grown>>10)
	}
}

const callsPerRound = 10_000

// flood is numbered calls to a processor that is slow until told otherwise.
type flood struct {
	fragile
	slow    atomic.Bool
	sent    int
	ended   atomic.Int64
	applied []atomic.Bool
	codes   []processors.Code // empty for a call that succeeded
}

func newFlood() *flood {
	f := &flood{applied: make([]atomic.Bool, 12*callsPerRound), codes: make([]processors.Code, 12*callsPerRound)}
	f.slow.Store(true)
	f.fragile = newFragile(func(word string) {
		if id, err := strconv.Atoi(word); err == nil {
			if f.applied[id].Store(true); f.slow.Load() {
				time.Sleep(time.Millisecond)
			}
		}
	})
	return f
}

func (f *flood) end(id int, err error) {
	if err != nil {
		f.codes[id] = processors.AsError(err, "no code").Code
	}
	f.ended.Add(1)
}

func isGoCall(id int) bool { return id%16 == 0 }

func (f *flood) round(node *troupe.Node, sender *actor.PID, timeout time.Duration) {
	for range callsPerRound {
		id := f.sent
		f.sent++
		w := &actors.Write{Group: "fragile", Op: "bump", Data: fmt.Appendf(nil, `"%d"`, id), ID: uint64(id), Timeout: timeout}
		if isGoCall(id) {
			go func() {
				_, err := node.Write(context.Background(), w)
				f.end(id, err)
			}()
		} else {
			node.System().Root.RequestWithCustomSender(node.Router(), w, sender)
		}
	}
}

func (f *flood) awaitOpenCalls(t *testing.T, most int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if open := f.sent - int(f.ended.Load()); open > most {
			return fmt.Errorf("%d calls are open", open)
		}
		return nil
	})
}

func TestSlowProcessorIsFlooded(t *testing.T) {
	for name, test := range map[string]struct {
		timeout time.Duration
		held    int // calls that may stay open after a round
		refusal processors.Code
	}{
		"by patient callers":      {time.Minute, actors.MaxPendingCalls, processors.Overloaded},
		"by callers that give up": {20 * time.Millisecond, 0, processors.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlood()
			c := testenv.Start(t, testenv.Config{Definitions: defs(f.fragile), Configure: func(c *troupe.Config) { c.ElectionTimeout = 2 * time.Second }})
			node, noElection := c.Follower("fragile"), expectNoElection(t, c, "fragile")
			write(t, node, f.bump, "")
			sender := node.System().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				if reply, ok := ctx.Message().(*actors.Reply); ok {
					f.end(int(reply.ID), reply.Err)
				}
			}))
			expectFlatHeap(t, 15<<20, func() {
				f.round(node, sender, test.timeout)
				f.awaitOpenCalls(t, test.held)
			})
			f.slow.Store(false)
			f.awaitOpenCalls(t, 0)
			count := write(t, node, f.bump, "")
			noElection()

			applied, refusedWays := 0, map[bool]bool{}
			for id, code := range f.codes {
				took := f.applied[id].Load()
				if took {
					applied++
				}
				switch {
				case code == test.refusal && !took:
					refusedWays[isGoCall(id)] = true
				case code == "" && took, code == processors.Unknown && test.held == 0:
				default:
					t.Fatalf("call %d ended with %q; applied: %v", id, code, took)
				}
			}
			equal(t, "ways in that were refused", len(refusedWays), 2)
			equal(t, "count", count, applied+2)
		})
	}
}

func TestSenderThatTakesNoRepliesIsNotBufferedFor(t *testing.T) {
	node := open(t, troupe.Config{}, kv.Definition)
	root := node.System().Root
	hang, release := hangOn(t, "")
	defer release()
	var served atomic.Bool
	deaf := root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if reply, ok := ctx.Message().(*actors.Reply); ok {
			if hang(""); reply.Err == nil {
				served.Store(true)
			}
		}
	}, actor.WithMailbox(actor.Bounded(4))))
	expectFlatHeap(t, 6<<20, func() {
		for range callsPerRound {
			root.RequestWithCustomSender(node.Router(), &actors.Write{Group: "nope"}, deaf)
		}
	})
	root.RequestWithCustomSender(node.Router(), &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"n","delta":100}`)}, deaf)
	equal(t, "sum without the write that was dropped", add(t, node, 1), 1)

	release()
	testenv.Eventually(t, func() error {
		root.RequestWithCustomSender(node.Router(), &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"n"}`)}, deaf)
		if !served.Load() {
			return errors.New("the sender is still not served")
		}
		return nil
	})
}

// stuckFollowers starts a cluster in which so many followers apply nothing until released.
func stuckFollowers(t *testing.T, count int) (c *testenv.Cluster, f fragile, stuck []string, release func()) {
	c = testenv.New(t, testenv.Config{Configure: func(c *troupe.Config) { c.ElectionTimeout, c.StallTimeout = steady, time.Hour }})
	hang, release := hangOn(t, "")
	var chosen sync.Map
	for _, id := range c.IDs() {
		f = newFragile(func(string) {
			if _, ok := chosen.Load(id); ok {
				hang("")
			}
		})
		c.Start(id, f)
	}
	c.WaitReady()
	stuck = others(c, c.Leader("fragile").ID())[:count]
	for _, id := range stuck {
		chosen.Store(id, true)
	}
	return c, f, stuck, release
}

func TestSlowFollowerHoldsUpNoOne(t *testing.T) {
	t.Parallel()
	c, f, stuck, release := stuckFollowers(t, 1)
	slow, noElection := c.Node(stuck[0]), expectNoElection(t, c, "fragile")
	const writes = 200 // more than Raft queues for a state machine
	for i := range writes {
		equal(t, "count", write(t, slow, f.bump, ""), i+1)
	}
	equal(t, "a read through that node", read(t, slow, f.count, ""), writes)
	release()
	awaitLevel(t, c, slow, "fragile")
	noElection()
}

// What a follower has acknowledged and not applied, it holds in memory. This runs
// alone: under the race detector, its megabytes would hold up other tests' heartbeats.
func TestSlowFollowersSlowTheGroupAndCostNoElection(t *testing.T) {
	for name, test := range map[string]struct{ size, most int }{"small writes": {1, 200}, "large writes": {512 << 10, 40}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, f, _, release := stuckFollowers(t, 2)
			leader, noElection := c.Leader("fragile"), expectNoElection(t, c, "fragile")
			word, acknowledged := strings.Repeat("x", test.size), 0
			for ; ; acknowledged++ {
				if _, err := troupe.Write(within(t, steady+time.Second), leader, f.bump, word); err != nil {
					fails(t, err, processors.Unknown, "has not answered")
					break
				}
				if acknowledged > test.most {
					t.Fatalf("the followers have taken %d writes of %d bytes, and applied none", acknowledged, test.size)
				}
			}
			release()
			equal(t, "count", write(t, leader, f.bump, ""), acknowledged+2)
			noElection()
		})
	}
}
