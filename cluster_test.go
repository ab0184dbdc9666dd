package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestEveryNodeReadsWhatAnyNodeWrote(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	for round := range 10 {
		for i, writer := range c.Nodes() {
			want := int64(3*round + i + 1)
			equal(t, "sum", add(t, writer, 1), want)
			for _, reader := range c.Nodes() {
				equal(t, "linearizable read", get(t, reader, "n"), fmt.Sprint(want))
				equal(t, "lease read", get(t, reader, "n", troupe.Lease), fmt.Sprint(want))
			}
		}
	}
}

func TestStateSurvivesStoppingEveryNode(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	add(t, c.Follower("kv"), 5, troupe.Key("first"))
	if _, err := c.Node("n1").Snapshot(t.Context(), "kv"); err != nil {
		t.Fatal(err)
	}
	add(t, c.Leader("kv"), 2)
	for _, id := range c.IDs() {
		c.Stop(id)
	}
	for _, id := range c.IDs() {
		c.Start(id)
	}
	for _, node := range c.Nodes() {
		equal(t, "repeat of the first write", add(t, node, 5, troupe.Key("first")), 5)
		equal(t, "sum", get(t, node, "n"), "7")
	}
}

// Every add returns a different sum, so a write that was lost or applied twice
// shows as a repeated or a missing one.
func TestWritesRideOutFailuresAndApplyOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(c *testenv.Cluster, leader string) (undo func()){
		"leader stops": func(c *testenv.Cluster, leader string) func() {
			c.Stop(leader)
			return func() { c.Start(leader) }
		},
		"leader is cut off": func(c *testenv.Cluster, leader string) func() {
			c.Partition(leader)
			return c.Heal
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kvCluster(t)
			leader := c.Leader("kv")
			var (
				mu      sync.Mutex
				sums    []int64
				clients sync.WaitGroup
				stop    atomic.Bool
			)
			finish := func() { stop.Store(true); clients.Wait() }
			defer finish()
			for _, node := range slices.DeleteFunc(c.Nodes(), func(n *troupe.Node) bool { return n == leader }) {
				for range 8 {
					clients.Go(func() {
						for !stop.Load() {
							sum, err := troupe.Write(within(t, 30*time.Second), node, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
							if err != nil {
								t.Errorf("write on %s: %v", node.ID(), err)
								return
							}
							mu.Lock()
							sums = append(sums, sum.Value)
							mu.Unlock()
						}
					})
				}
			}
			acknowledged := func() int { mu.Lock(); defer mu.Unlock(); return len(sums) }
			awaitProgress := func() {
				target := acknowledged() + 200
				testenv.Eventually(t, func() error {
					if acknowledged() < target {
						return errors.New("writes have stalled")
					}
					return nil
				})
			}
			awaitProgress()
			undo := fault(c, leader.ID())
			awaitProgress()
			undo()
			awaitProgress()
			finish()

			slices.Sort(sums)
			for i, sum := range sums {
				equal(t, "sum", sum, int64(i+1))
			}
			for _, node := range c.Nodes() {
				awaitReplica(t, node, strconv.Itoa(len(sums)))
			}
		})
	}
}

func TestMinorityRefusesAllButStaleReads(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	old := c.Leader("kv")
	add(t, old, 1)
	get(t, old, "n", troupe.Lease)
	c.Partition(old.ID())
	add(t, c.Leader("kv"), 1)

	for _, options := range [][]troupe.ReadOption{nil, {troupe.Lease}} {
		_, err := troupe.Read(within(t, 200*time.Millisecond), old, kv.Get, kv.GetRequest{Key: "n"}, options...)
		fails(t, err, processors.Unavailable, "kv.get")
		equal(t, "the context's error is found too", errors.Is(err, context.DeadlineExceeded), true)
	}
	equal(t, "stale read", get(t, old, "n", troupe.Stale), "1")

	// CheckQuorum makes it step down, and Pre-Vote keeps its term where it was.
	stop := c.Event(eventOf(events.LeaderStop, "kv", old.ID()))
	_, err := troupe.Write(within(t, 1500*time.Millisecond), old, kv.Add, kv.AddRequest{Key: "n", Delta: 100})
	fails(t, err, processors.Unavailable, "no quorum")
	fails(t, old.Ready(), processors.Unavailable, "has no leader")
	equal(t, "term", group(old, "kv").Term, stop.Term)

	c.Heal()
	equal(t, "sum without the refused write", add(t, old, 1), 3)
}

func TestWriteInDoubtIsSettledByItsKey(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
		c.ElectionTimeout = 2 * time.Second // so that it still leads when the write arrives
	}})
	leader := c.Leader("kv")
	add(t, leader, 1)
	c.Partition(leader.ID())
	_, err := troupe.Write(within(t, 300*time.Millisecond), leader, kv.Add, kv.AddRequest{Key: "n", Delta: 10}, troupe.Key("k"))
	fails(t, err, processors.Unknown, "may or may not")
	c.Heal()
	for _, node := range c.Nodes() {
		equal(t, "sum", add(t, node, 10, troupe.Key("k")), 11)
	}
}

func TestEventsCarryExactTerms(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	for range 2 {
		old := c.Leader("kv")
		term := group(old, "kv").Term
		c.Stop(old.ID())
		c.Event(func(e events.RaftEvent) bool { return eventOf(events.LeaderStop, "kv", old.ID())(e) && e.Term == term })
		if next := group(c.Leader("kv"), "kv"); next.Term <= term || !slices.Equal(next.Members, c.IDs()) {
			t.Fatalf("after term %d the group is %+v", term, next)
		}
		c.Start(old.ID())
		c.WaitReady()
	}
	leaders := map[uint64]string{}
	for _, e := range c.Events() {
		if e.Group != "kv" || e.Leader == "" {
			continue
		}
		if known, ok := leaders[e.Term]; ok && known != e.Leader || e.Epoch != 1 || e.Time.IsZero() {
			t.Errorf("term %d is led by %s, but: %+v", e.Term, known, e)
		}
		leaders[e.Term] = e.Leader
	}
	if len(leaders) < 3 {
		t.Errorf("saw only the leaders %v", leaders)
	}
}
