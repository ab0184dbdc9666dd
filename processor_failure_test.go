package troupe_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// fragile is a counter whose commands and queries first call a hook, where a
// test makes them fail.
type fragile struct {
	*processors.Def[counter]
	bump  *processors.CommandOp[string, int]
	count *processors.QueryOp[string, int]
}

type counter struct{ N int }

func newFragile(hook func(word string)) fragile {
	f := fragile{Def: processors.Define("fragile", func() *counter { return &counter{} })}
	f.bump = processors.Command(f.Def, "bump", func(c *counter, _ processors.Entry, word string) (int, error) {
		c.N++ // before the hook, so that a failure leaves the state half changed
		hook(word)
		return c.N, nil
	})
	f.count = processors.Query(f.Def, "count", func(c *counter, word string) (int, error) {
		hook(word)
		return c.N, nil
	})
	return f
}

// hangOn returns a hook that blocks on one word, until released or the test's end.
func hangOn(t *testing.T, fatal string) (hook func(string), release func()) {
	ctx, release := context.WithCancel(context.Background())
	t.Cleanup(release)
	return func(word string) {
		if word == fatal {
			<-ctx.Done()
		}
	}, release
}

func awaitError(c *testenv.Cluster, group, node, mention string) {
	c.Event(func(e events.RaftEvent) bool {
		return eventOf(events.Error, group, node)(e) && strings.Contains(e.Error, mention)
	})
}

func TestFailingProcessorTakesDownOnlyItsGroup(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testing.T) (hook func(string), mend func(), mention string){
		"panic": func(*testing.T) (func(string), func(), string) {
			var mended atomic.Bool
			return func(word string) {
				if word == "poison" && !mended.Load() {
					panic("boom")
				}
			}, func() { mended.Store(true) }, "panic: boom"
		},
		"hang": func(t *testing.T) (func(string), func(), string) {
			hook, release := hangOn(t, "poison")
			return hook, release, "stuck"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hook, mend, mention := fault(t)
			f := newFragile(hook)
			c := testenv.Start(t, testenv.Config{Definitions: defs(f, kv.Definition), Configure: func(c *troupe.Config) {
				c.StallTimeout = 500 * time.Millisecond
			}})
			node := c.Leader("fragile")
			write(t, node, f.bump, "fine")
			if _, err := node.Snapshot(t.Context(), "fragile"); err != nil {
				t.Fatal(err)
			}

			giveUp := begin(t, func(ctx context.Context) (int, error) {
				return troupe.Write(ctx, node, f.bump, "poison", troupe.Key("k"))
			})
			for _, id := range c.IDs() {
				awaitError(c, "fragile", id, mention)
			}
			fails(t, giveUp(), processors.Unknown, "fragile.bump")
			c.Event(eventOf(events.Restarted, "fragile", node.ID()))
			_, err := troupe.Read(within(t, 200*time.Millisecond), node, f.count, "")
			fails(t, err, processors.Unavailable, "fragile.count")
			if n, err := troupe.Read(within(t, 200*time.Millisecond), node, f.count, "", troupe.Stale); err == nil && n > 1 {
				t.Fatalf("a stale read saw the half-applied count %d", n)
			}
			for i, other := range c.Nodes() {
				equal(t, "the other group", add(t, other, 1), int64(i+1))
			}

			mend()
			equal(t, "the poisoned write, replayed once", write(t, node, f.bump, "poison", troupe.Key("k")), 2)
			c.WaitReady()
			for _, node := range c.Nodes() {
				equal(t, "count", read(t, node, f.count, ""), 2)
			}
		})
	}
}

func TestRestartsBackOff(t *testing.T) {
	t.Parallel()
	f := newFragile(func(string) { panic("boom") })
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(f)})
	begin(t, func(ctx context.Context) (int, error) { return troupe.Write(ctx, c.Node("n1"), f.bump, "") })
	var halts []events.RaftEvent
	testenv.Eventually(t, func() error {
		halts = nil
		for _, e := range c.Events() {
			if e.Kind == events.Error {
				halts = append(halts, e)
			}
		}
		if len(halts) < 4 {
			return fmt.Errorf("%d halts", len(halts))
		}
		return nil
	})
	for i, want := 1, 50*time.Millisecond; i < 4; i, want = i+1, 2*want {
		if gap := halts[i].Time.Sub(halts[i-1].Time); gap < want || halts[i].Index != halts[0].Index {
			t.Errorf("halt %d came after %v, want at least %v and the same entry: %+v", i, gap, want, halts[i])
		}
	}
	equal(t, "the fourth is a quarantine", strings.HasPrefix(halts[3].Error, "quarantined"), true)
}

func TestCloseAbandonsAStuckProcessor(t *testing.T) {
	t.Parallel()
	hang, _ := hangOn(t, "poison")
	entered := make(chan struct{}, 1)
	f := newFragile(func(word string) { entered <- struct{}{}; hang(word) })
	dir := t.TempDir()
	node := open(t, troupe.Config{Dir: dir}, f, kv.Definition)
	add(t, node, 1)
	inFlight := make(chan error, 1)
	go func() {
		_, err := troupe.Write(t.Context(), node, f.bump, "poison")
		inFlight <- err
	}()
	<-entered
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	fails(t, <-inFlight, processors.Unknown, "closing")
	_, err := troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
	fails(t, err, processors.Unavailable, "closed")
	equal(t, "sum in the released directory", get(t, open(t, troupe.Config{Dir: dir}, kv.Definition), "n"), "1")
}

func TestFailingQuery(t *testing.T) {
	t.Parallel()
	hang, _ := hangOn(t, "hang")
	f := newFragile(func(word string) {
		if hang(word); word == "panic" {
			panic("boom")
		}
	})
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(f), Configure: func(c *troupe.Config) {
		c.StallTimeout = 500 * time.Millisecond
	}})
	node := c.Node("n1")
	write(t, node, f.bump, "")

	_, err := troupe.Read(t.Context(), node, f.count, "panic")
	fails(t, err, processors.Rejected, "panicked: boom")
	equal(t, "a write after the panic", write(t, node, f.bump, ""), 2)
	equal(t, "error", group(node, "fragile").Error, "")

	_, err = troupe.Read(t.Context(), node, f.count, "hang")
	fails(t, err, processors.Unavailable, "hung")
	c.Event(eventOf(events.Restarted, "fragile", "n1"))
	equal(t, "a read after the restart", read(t, node, f.count, ""), 2)
}

func TestReadFallsBackToTheLeader(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testing.T) func(string){
		"replica halted": func(*testing.T) func(string) { return func(string) { panic("boom") } },
		"replica stuck":  func(t *testing.T) func(string) { hook, _ := hangOn(t, "second"); return hook },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			healthy := newFragile(func(string) {})
			c := testenv.Start(t, testenv.Config{Definitions: defs(healthy), Configure: func(c *troupe.Config) {
				c.StallTimeout = time.Hour
			}})
			id := c.Follower("fragile").ID()
			c.Stop(id)
			write(t, c.Leader("fragile"), healthy.bump, "first")
			write(t, c.Leader("fragile"), healthy.bump, "second")
			broken := c.Start(id, newFragile(fault(t)))

			for want := 2; want < 5; want++ {
				got, err := troupe.Read(within(t, 30*time.Second), broken, healthy.count, "")
				if err != nil || got != want {
					t.Fatalf("read through the broken node: got %d, %v; want %d", got, err, want)
				}
				write(t, broken, healthy.bump, "")
			}
		})
	}
}

func TestHangingQueryRunsOnceAndHaltsOneReplica(t *testing.T) {
	t.Parallel()
	hang, _ := hangOn(t, "hang")
	var runs atomic.Int32
	f := newFragile(func(word string) {
		if word == "hang" {
			runs.Add(1)
		}
		hang(word)
	})
	c := testenv.Start(t, testenv.Config{Definitions: defs(f), Configure: func(c *troupe.Config) { c.StallTimeout = time.Second }})
	follower := c.Follower("fragile")
	write(t, follower, f.bump, "")
	read(t, follower, f.count, "")
	_, err := troupe.Read(within(t, 30*time.Second), follower, f.count, "hang", troupe.Stale)
	fails(t, err, processors.Unavailable, "query count hung")
	equal(t, "count", write(t, follower, f.bump, ""), 2)
	// A second run is the leader's, if the replica was slow to begin the first.
	if n := runs.Load(); n > 2 {
		t.Fatalf("the query ran %d times", n)
	}
}

func TestHangOutsideACallIsReported(t *testing.T) {
	t.Parallel()
	hang, release := hangOn(t, "")
	defer release()
	saving, bump := newTwin(func() error { hang(""); return nil })
	c := testenv.New(t, testenv.Config{Nodes: 1, Configure: func(c *troupe.Config) {
		c.StallTimeout, c.SnapshotInterval = 200*time.Millisecond, 10*time.Millisecond
	}})
	node := c.Start("n1", saving, hangsInNew{kv.Definition, hang})
	awaitError(c, "twin", "n1", "saving a snapshot has not finished")
	awaitError(c, "kv", "n1", "making the processor")
	equal(t, "a write beside the stuck save", write(t, node, bump, struct{}{}), twin{1, 1})
}

type hangsInNew struct {
	processors.Definition
	hang func(string)
}

func (d hangsInNew) New(r processors.Replica) (processors.Processor, error) {
	d.hang("")
	return d.Definition.New(r)
}
