package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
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

// keepWriting adds to "n" through whichever nodes run, retrying each add under
// its key. The function that it returns stops, and checks the sum.
func keepWriting(t *testing.T, c *testenv.Cluster) (check func()) {
	var added atomic.Int64
	var writers sync.WaitGroup
	var stop atomic.Bool
	finish := func() { stop.Store(true); writers.Wait() }
	t.Cleanup(finish)
	for writer := range 2 {
		writers.Go(func() {
			for i, attempt, open := 0, writer, false; open && !t.Failed() || !stop.Load(); attempt++ {
				ctx, cancel := context.WithTimeout(context.Background(), time.Second)
				nodes := c.Nodes()
				_, err := troupe.Write(ctx, nodes[attempt%len(nodes)], kv.Add, kv.AddRequest{Key: "n", Delta: 1}, troupe.Key(fmt.Sprint(writer, "/", i)))
				cancel()
				if open = err != nil; !open {
					added.Add(1)
					i++
				}
			}
		})
	}
	return func() {
		t.Helper()
		finish()
		equal(t, "some writes were acknowledged", added.Load() > 0, true)
		for _, node := range c.Nodes() {
			equal(t, "sum on "+node.ID(), get(t, node, "n"), strconv.FormatInt(added.Load(), 10))
		}
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func members(t *testing.T, node *troupe.Node, name string) groups.GroupMembers {
	t.Helper()
	all, err := node.Admin().Members(t.Context(), name)
	succeeds(t, err)
	return all[0]
}

// awaitMembers waits for the catalogue and Raft to agree on kv's members.
func awaitMembers(t *testing.T, c *testenv.Cluster, want ...string) {
	t.Helper()
	const name = "kv"
	testenv.Eventually(t, func() error {
		planned, actual := members(t, c.Nodes()[0], name), group(c.Leader(name), name).Members
		if planned.Moving || !slices.Equal(actual, want) {
			return fmt.Errorf("the plan is %+v, and Raft has %v; want %v", planned, actual, want)
		}
		return nil
	})
}

func TestClusterGrowsShrinksAndOutlivesItsFounder(t *testing.T) {
	t.Parallel()
	shards := processors.Define("tally", func() *counter { return &counter{} }, processors.Shards(5))
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(kv.Definition, shards), Configure: smallLogs})
	check := keepWriting(t, c)
	c.Join()
	c.Join()
	awaitMembers(t, c, "n1", "n2", "n3")
	for range 4 {
		c.Join()
	}
	c.Settle()
	testenv.Eventually(t, func() error {
		nodes, err := c.Node("n7").Admin().Nodes(t.Context())
		if len(nodes) != 7 || slices.ContainsFunc(nodes, func(n groups.NodeStatus) bool { return n.Voting != 3 || n.Leading > 2 }) {
			return errors.Join(err, fmt.Errorf("seven groups are not spread evenly: %+v", nodes))
		}
		return nil
	})
	c.Settle()
	for _, node := range c.Nodes() {
		get(t, node, "n") // Four of them have no replica.
		get(t, node, "n", troupe.Stale)
	}

	fails(t, c.Node("n7").Admin().Transfer(t.Context(), "tally", "n7"), processors.NotFound, "such as tally-0")

	succeeds(t, c.Node("n7").Admin().Remove(within(t, time.Minute), "n1", "n2", "n3", "n4"))
	awaitError(c, "_catalogue", "n1", "has been removed")
	_, err := troupe.Write(within(t, 100*time.Millisecond), c.Node("n1"), kv.Put, kv.PutRequest{Key: "late", Value: []byte("1")})
	fails(t, err, processors.Unavailable, "removed")
	for _, id := range []string{"n1", "n2", "n3", "n4"} {
		c.Stop(id)
	}
	awaitMembers(t, c, "n5", "n6", "n7")
	check()
}

func TestMaintenance(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.Learner = c.ID == "n5" }})
	check, ctx := keepWriting(t, c), within(t, 2*time.Minute)
	admin := c.Node("n1").Admin()
	c.Join()
	c.Join()
	c.Settle()
	equal(t, "read replicas", fmt.Sprint(members(t, c.Node("n1"), "kv").Learners), "[n5]")

	succeeds(t, admin.SetMembers(ctx, "kv", []string{"n4"}, []string{"n2"}))
	awaitMembers(t, c, "n2", "n4")
	testenv.Eventually(t, func() error {
		if _, err := os.Stat(filepath.Join(c.Dir("n3"), "snapshots", "kv")); err == nil {
			return errors.New("n3 keeps the data of a group that it has left")
		}
		return nil
	})
	succeeds(t, admin.SetMembers(ctx, "kv", []string{"n1", "n2", "n3"}, nil))
	awaitMembers(t, c, "n1", "n2", "n3")
	for _, id := range []string{"n1", "n2", "n3"} {
		succeeds(t, admin.Transfer(ctx, "kv", id))
		equal(t, "leader", c.Leader("kv").ID(), id)
	}
	reports, err := admin.Snapshot(ctx, "kv")
	if err != nil || len(reports) != 3 || slices.ContainsFunc(reports, func(r groups.SnapshotReport) bool { return r.Index == 0 }) {
		t.Fatalf("snapshots: %+v, %v", reports, err)
	}

	fails(t, admin.Transfer(ctx, "kv", "n5"), processors.Invalid, "does not vote")
	fails(t, admin.SetMembers(ctx, "kv", []string{"n5"}, nil), processors.Invalid, "learner")
	fails(t, admin.SetMembers(ctx, "nope", []string{"n1"}, nil), processors.NotFound, "nope")
	fails(t, admin.Remove(ctx, "n9"), processors.NotFound, "n9")
	fails(t, c.Node("n5").Admin().Remove(ctx, "n1", "n2", "n3", "n4"), processors.Rejected, "no node would be left")

	succeeds(t, admin.Drain(ctx, "n3"))
	awaitMembers(t, c, "n1", "n2", "n4")
	succeeds(t, admin.Activate(ctx, "n3"))
	c.Stop("n2")
	fails(t, admin.SetMembers(ctx, "kv", []string{"n1", "n2"}, nil), processors.Rejected, "would lose its quorum")
	succeeds(t, admin.Replace(ctx, "n2", "n3"))
	awaitMembers(t, c, "n1", "n3", "n4")
	check()

	// A node that was removed while it was down learns so, and disturbs no one.
	term := group(c.Leader("kv"), "kv").Term
	c.Start("n2")
	awaitError(c, "_catalogue", "n2", "has been removed")
	for _, e := range c.Events() {
		if e.Group == "kv" && e.Node == "n2" && e.Term > term {
			t.Fatalf("the removed node took part: %+v", e)
		}
	}
}

func TestChangeGoesOnWhenItsLeadersDie(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 6, Definitions: defs(kv.Definition)})
	c.Settle()
	check, old := keepWriting(t, c), members(t, c.Node("n1"), "kv").Voters
	others := slices.DeleteFunc(c.IDs(), func(id string) bool { return slices.Contains(old, id) })
	giveUp := begin(t, func(ctx context.Context) (int, error) {
		return 0, c.Node(others[0]).Admin().SetMembers(ctx, "kv", others, nil)
	})
	c.Event(func(e events.RaftEvent) bool { return e.Group == "kv" && len(e.Members) > 3 })
	_ = giveUp() // It may have finished.
	c.Restart(c.Leader("kv").ID())
	c.Restart(c.Leader("_catalogue").ID())
	awaitMembers(t, c, others...)
	check()
}

func TestGroupServesAndRestartsWithoutTheCatalogue(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 4, Definitions: defs(kv.Definition)})
	c.Settle()
	admin := c.Node("n2").Admin()
	succeeds(t, admin.SetMembers(t.Context(), "kv", []string{"n2", "n3", "n4"}, nil))
	succeeds(t, admin.SetMembers(t.Context(), "_catalogue", []string{"n1"}, nil))
	testenv.Eventually(t, func() error {
		for _, node := range c.Nodes() {
			if _, err := node.Admin().Members(t.Context(), ""); err != nil {
				return err
			}
		}
		return nil
	})
	for _, id := range c.IDs() {
		c.Stop(id)
	}
	c.Start("n2")
	equal(t, "sum", add(t, c.Start("n3"), 1), 1)
}

func TestResigningNodeHandsOverWithoutAnElectionTimeout(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.ElectionTimeout = 20 * time.Second }})
	add(t, c.Node("n1"), 1)
	old := c.Leader("kv")
	for _, node := range c.Nodes() {
		get(t, node, "n", troupe.Lease)
	}
	succeeds(t, old.Resign(within(t, 30*time.Second)))
	c.Stop(old.ID())
	_, err := troupe.Write(within(t, 30*time.Second), c.Nodes()[0], kv.Add, kv.AddRequest{Key: "n", Delta: 1})
	succeeds(t, err)
}

func TestSecondNodeWithTheSameIDIsRefused(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
		if c.ID == "n4" {
			c.ID = "n2"
		}
	}})
	c.Join()
	awaitError(c, "_catalogue", "n2", "is running already")
}

func TestRepeatedRemovalStillWaitsAndCanBeCalledOff(t *testing.T) {
	t.Parallel()
	f := newFragile(func(string) {})
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition, f)})
	succeeds(t, c.Node("n1").Admin().SetMembers(t.Context(), "fragile", c.IDs(), nil))
	c.Join(kv.Definition) // Without the definition, it can never take over that group.
	testenv.Eventually(t, func() error { return c.Node("n4").Ready() })
	admin := c.Node("n1").Admin()
	testenv.Eventually(t, func() error {
		if err := admin.Remove(within(t, time.Second), "n3"); !errors.Is(err, processors.Unknown) || members(t, c.Node("n1"), "_catalogue").Moving {
			return fmt.Errorf("the catalogue has not let n3 go: %w", err)
		}
		return nil
	})
	if err := admin.Remove(within(t, time.Second), "n3"); err == nil {
		t.Fatal("the removal is said to be over while a group is moving")
	}
	testenv.Eventually(t, func() error {
		_ = admin.Activate(within(t, time.Second), "n3") // It waits for that group as well, so only what follows shows that it is recorded.
		return admin.SetMembers(within(t, time.Minute), "", []string{"n1", "n2", "n3"}, nil)
	})
	equal(t, "count", write(t, c.Node("n3"), f.bump, ""), 1)
}

func TestVoterThatMissedAChangeStillVotes(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 4, Definitions: defs(kv.Definition)})
	admin, ctx := c.Node("n4").Admin(), within(t, time.Minute)
	succeeds(t, admin.SetMembers(ctx, "kv", []string{"n1", "n2", "n3"}, nil))
	add(t, c.Node("n1"), 1)
	awaitReplica(t, c.Node("n1"), "1")
	c.Stop("n1")
	testenv.Eventually(t, func() error { return admin.SetMembers(ctx, "kv", []string{"n1", "n3", "n4"}, nil) })
	c.Stop("n3")
	equal(t, "sum", add(t, c.Start("n1"), 1), 2)
}

func TestANodeWithNoReplicaReadsStaleWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 5, Definitions: defs(kv.Definition)})
	succeeds(t, c.Node("n1").Admin().SetMembers(t.Context(), "kv", []string{"n1", "n2", "n5"}, nil))
	c.Settle()
	add(t, c.Node("n1"), 7)
	awaitReplica(t, c.Node("n5"), "7")
	c.Crash("n1", "n2")
	testenv.Eventually(t, func() error {
		if group(c.Node("n5"), "kv").Leader != "" {
			return errors.New("kv still has a leader")
		}
		return nil
	})
	equal(t, "n", get(t, c.Node("n3"), "n", troupe.Stale), "7")
}
