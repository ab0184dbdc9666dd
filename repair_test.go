package troupe_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// corrupt changes a marker in each of the files that match.
func corrupt(pattern string) func(dir string) error {
	return func(dir string) error {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err = errors.Join(err, os.WriteFile(path, bytes.ReplaceAll(data, []byte("marker"), []byte("m4rker")), 0o600)); err != nil {
				return err
			}
		}
		return nil
	}
}

var harms = map[string]func(dir string) error{
	"empty disk":       os.RemoveAll,
	"damaged log":      corrupt("wal/*.wal"),
	"damaged snapshot": corrupt("snapshots/kv/*/*.zip"),
	"missing log":      func(dir string) error { return os.RemoveAll(filepath.Join(dir, "wal")) },
}

// harm stops n1, and does one of the harms to it.
func harm(t *testing.T, c *testenv.Cluster, how string) {
	t.Helper()
	const id = "n1"
	put(t, c.Node(id), "marker", 1)
	get(t, c.Node(id), "marker")
	testenv.Eventually(t, func() error {
		index, err := c.Node(id).Snapshot(t.Context(), "kv")
		if err == nil && get(t, c.Node(id), "marker", troupe.Stale) == "" || index == 0 {
			err = errors.New("the replica is behind")
		}
		return err
	})
	c.Stop(id)
	succeeds(t, harms[how](c.Dir(id)))
}

func TestHarmedNodeIsRefilledUnaided(t *testing.T) {
	t.Parallel()
	for how := range harms {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := kvCluster(t)
			check := keepWriting(t, c)
			harm(t, c, how)
			before := len(c.Events())
			c.Start("n1")
			// The leader dies once the repair has begun.
			testenv.Eventually(t, func() error {
				if !slices.ContainsFunc(c.Events()[before:], func(e events.RaftEvent) bool {
					return e.Kind == events.MembersChanged && e.Group == "kv" && e.Node != "n1"
				}) {
					return errors.New("no repair has begun")
				}
				return nil
			})
			c.Restart(c.Leader("kv").ID())
			c.Settle()
			awaitMembers(t, c, "n1", "n2", "n3")

			c.Stop("n2") // From here on, n1 is needed.
			put(t, c.Node("n1"), "after", 1)
			check()
			equal(t, "marker", get(t, c.Node("n1"), "marker", troupe.Stale), `"x"`)
			aside, _ := filepath.Glob(filepath.Join(c.Dir("n1"), "damaged", "*"))
			equal(t, "something was set aside", len(aside) > 0, how != "empty disk")
		})
	}
}

func TestHarmedNodeNeverMakesUpAMajority(t *testing.T) {
	t.Parallel()
	for how, mention := range map[string]string{"empty disk": "not in a cluster yet", "damaged snapshot": "no healthy peer"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := kvCluster(t)
			harm(t, c, how)
			c.Stop("n3")
			harmed := c.Start("n1")
			awaitError(c, map[string]string{"empty disk": "_catalogue", "damaged snapshot": "kv"}[how], "n1", mention)
			for _, node := range []*troupe.Node{harmed, c.Node("n2")} {
				if _, err := troupe.Write(within(t, time.Second), node, kv.Put, kv.PutRequest{Key: "k", Value: []byte("1")}); err == nil {
					t.Fatalf("%s wrote with the harmed node as its majority", node.ID())
				}
			}
			c.Start("n3")
			c.Settle()
			equal(t, "marker", get(t, harmed, "marker"), `"x"`)
		})
	}
}

func TestDamagedLogWithNoPeerIsLeftAlone(t *testing.T) {
	t.Parallel()
	config := troupe.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	node := open(t, config, kv.Definition)
	put(t, node, "marker", 1)
	succeeds(t, errors.Join(node.Close(), harms["damaged log"](config.Dir)))
	for range 2 {
		_, err := troupe.Open(t.Context(), config, kv.Definition)
		fails(t, err, "", ".wal at offset")
	}
}

func TestWipedLoneFounderRejoinsOrHalts(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(kv.Definition)})
	c.Join()
	c.Join()
	awaitMembers(t, c, "n1", "n2", "n3")
	c.Settle()
	harm(t, c, "empty disk")
	equal(t, "marker", get(t, c.Start("n1"), "marker"), `"x"`)
	c.Settle()

	// With its peers away it cannot know, but it halts as soon as they are back.
	harm(t, c, "empty disk")
	c.Stop("n2")
	c.Stop("n3")
	stray := c.Start("n1")
	c.WaitReady()
	c.Start("n2")
	awaitError(c, "kv", "n1", "has founded a second one")
	_, err := troupe.Write(within(t, 100*time.Millisecond), stray, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
	fails(t, err, processors.Unavailable, "second one")
}

func TestPoisonedCommandIsQuarantinedInspectedAndSkipped(t *testing.T) {
	t.Parallel()
	f := newFragile(func(word string) {
		if word == "poison" {
			panic("boom")
		}
	})
	c := testenv.Start(t, testenv.Config{Definitions: defs(f), Configure: func(c *troupe.Config) { c.StallTimeout = time.Second }})
	node := c.Node("n1")
	write(t, node, f.bump, "")
	fails(t, node.Admin().Skip(t.Context(), "fragile", 4), processors.Rejected, "does not report failing")
	giveUp := begin(t, func(ctx context.Context) (int, error) {
		return troupe.Write(ctx, node, f.bump, "poison", troupe.Key("k"))
	})
	awaitError(c, "fragile", "n2", "quarantined")
	fails(t, giveUp(), processors.Unknown, "fragile.bump")

	var halt *groups.HaltReport
	testenv.Eventually(t, func() error {
		reports, err := node.Admin().Inspect(t.Context(), "fragile")
		if err != nil || slices.ContainsFunc(reports, func(r groups.ReplicaReport) bool { return r.Halt == nil }) {
			return fmt.Errorf("not all have halted: %+v, %w", reports, err)
		}
		halt = reports[2].Halt
		return nil
	})
	equal(t, "the command", fmt.Sprintf("%s %s %s: %s", halt.Op, halt.Data, halt.Key, halt.Cause), `bump "poison" k: panic: boom`)
	fails(t, node.Admin().Skip(t.Context(), "fragile", halt.Index+1), processors.Rejected, "does not report failing")
	c.Stop("n3")
	fails(t, node.Admin().Skip(t.Context(), "fragile", halt.Index), processors.Rejected, "n3 does not answer")
	c.Start("n3")
	testenv.Eventually(t, func() error { return node.Admin().Skip(t.Context(), "fragile", halt.Index) })

	_, err := troupe.Write(within(t, 30*time.Second), node, f.bump, "poison", troupe.Key("k"))
	fails(t, err, processors.Rejected, "skipped")
	equal(t, "count", write(t, node, f.bump, ""), 2)

	// Code that could apply it now must pass over it all the same.
	mended := newFragile(func(string) {})
	for _, id := range c.IDs() {
		c.Stop(id)
	}
	for _, id := range c.IDs() {
		c.Start(id, mended)
	}
	equal(t, "count after a replay", write(t, c.Node("n3"), f.bump, ""), 3)
}

func TestReplicaThatDiffersFromTheMajorityIsReplaced(t *testing.T) {
	t.Parallel()
	type tags struct{ Seen map[string]int }
	define := func(skew *atomic.Int64) (processors.Definition, *processors.CommandOp[string, int], *processors.QueryOp[string, int]) {
		def := processors.Define("tags", func() *tags { return &tags{map[string]int{}} })
		return def, processors.Command(def, "see", func(s *tags, _ processors.Entry, tag string) (int, error) {
			s.Seen[tag] += 1 + int(skew.Swap(0))
			return 0, nil
		}), processors.Query(def, "seen", func(s *tags, tag string) (int, error) { return s.Seen[tag], nil })
	}
	var skew atomic.Int64
	healthy, see, seen := define(new(atomic.Int64))
	faulty, _, _ := define(&skew)
	c := testenv.New(t, testenv.Config{Definitions: defs(healthy), Configure: func(c *troupe.Config) { c.AuditInterval = 300 * time.Millisecond }})
	c.Start("n1")
	c.Start("n2")
	odd := c.Start("n3", faulty)
	for began, i := time.Now(), 0; time.Since(began) < time.Second; i++ { // several audits of a growing map
		write(t, odd, see, fmt.Sprint(i%500))
	}
	if i := slices.IndexFunc(c.Events(), func(e events.RaftEvent) bool { return e.Kind == events.Error && e.Group == "tags" }); i >= 0 {
		t.Fatalf("a false alarm: %+v", c.Events()[i])
	}

	skew.Store(1)
	write(t, odd, see, "odd")
	testenv.Eventually(t, func() error {
		write(t, odd, see, "later")
		if !slices.ContainsFunc(c.Events(), eventOf(events.Restarted, "tags", "n3")) {
			return errors.New("no audit has found the difference")
		}
		return nil
	})
	awaitError(c, "tags", "n3", "differs from that of [n1 n2], which agree")
	c.Settle()
	testenv.Eventually(t, func() error {
		if n := read(t, odd, seen, "odd", troupe.Stale); n != 1 {
			return fmt.Errorf("n3 has %d", n)
		}
		return nil
	})
}

func TestOnlyCopyIsNeverGivenUp(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.ElectionTimeout = 200 * time.Millisecond }})
	succeeds(t, c.Node("n1").Admin().SetMembers(within(t, time.Minute), "kv", []string{"n3"}, nil))
	add(t, c.Node("n3"), 1)
	c.Stop("n3")
	dir := c.Dir("n3")
	succeeds(t, os.Rename(dir, dir+"-unmounted"))
	c.Start("n3")
	awaitError(c, "_catalogue", "n3", "kv has no quorum without the data that n3 had")
	c.Stop("n3")
	succeeds(t, errors.Join(os.RemoveAll(dir), os.Rename(dir+"-unmounted", dir)))
	equal(t, "sum", add(t, c.Start("n3"), 1), 2)
}

func TestSkipAndARetryNeverBothCount(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	retrying, finish := make(chan struct{}, 1), make(chan struct{})
	f := newFragile(func(word string) {
		if word == "poison" && !mended.Load() {
			panic("boom")
		} else if word == "poison" {
			retrying <- struct{}{}
			<-finish
		}
	})
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(f), Configure: func(c *troupe.Config) { c.StallTimeout = time.Second }})
	node := c.Node("n1")
	begin(t, func(ctx context.Context) (int, error) {
		return troupe.Write(ctx, node, f.bump, "poison", troupe.Key("\xff"))
	})
	halt := c.Event(eventOf(events.Error, "fragile", "n1"))
	mended.Store(true)
	<-retrying
	// The retry is under way. Either it counts or the skip does, on every replay.
	skipped := node.Admin().Skip(within(t, 30*time.Second), "fragile", halt.Index) == nil
	close(finish)
	want := map[bool]int{true: 0, false: 1}[skipped]
	equal(t, "count", read(t, node, f.count, ""), want)
	equal(t, "count after a restart", read(t, c.Restart("n1"), f.count, ""), want)
}

func TestPoisonIsSkippedWithoutAMemberThatIsBeingRemoved(t *testing.T) {
	t.Parallel()
	f := newFragile(func(word string) {
		if word == "poison" {
			panic("boom")
		}
	})
	c := testenv.Start(t, testenv.Config{Definitions: defs(f), Configure: func(c *troupe.Config) { c.StallTimeout = time.Second }})
	c.Stop("n3")
	node := c.Node("n1")
	giveUp := begin(t, func(ctx context.Context) (int, error) {
		return troupe.Write(ctx, node, f.bump, "poison", troupe.Key("\xff"))
	})
	halt := c.Event(eventOf(events.Error, "fragile", "n2"))
	_ = giveUp()
	testenv.Eventually(t, func() error {
		_ = node.Admin().Remove(within(t, time.Second), "n3") // It cannot finish while the group is halted.
		return node.Admin().Skip(t.Context(), "fragile", halt.Index)
	})
	equal(t, "count", write(t, node, f.bump, ""), 1)
}
