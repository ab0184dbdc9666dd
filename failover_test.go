package troupe_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// timelessCluster is one in which no election comes from a timeout.
func timelessCluster(t *testing.T, nodes int) *testenv.Cluster {
	return testenv.Start(t, testenv.Config{Nodes: nodes, Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
		c.ElectionTimeout, c.Replication = time.Hour, nodes
	}})
}

func TestLeaderWhoseProcessDiesIsReplacedWithoutATimeout(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{3, 5} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			c := timelessCluster(t, nodes)
			leader, follower := c.Leader("kv"), c.Follower("kv")
			add(t, follower, 1)
			for _, node := range c.Nodes() {
				get(t, node, "n")
			}
			c.Crash(leader.ID())
			equal(t, "sum", add(t, follower, 1), 2)
		})
	}
}

func TestFollowerThatAloneLosesItsLeaderDeposesNoOne(t *testing.T) {
	t.Parallel()
	c := timelessCluster(t, 3)
	leader, follower := c.Leader("kv"), c.Follower("kv")
	add(t, follower, 1)
	c.Cut(follower.ID(), leader.ID())
	c.ResetConnections(follower.ID())
	testenv.Eventually(t, func() error {
		if !c.Logged(fmt.Sprintf(`"no connection to peer" node=%s peer=%s`, follower.ID(), leader.ID())) {
			return fmt.Errorf("%s has not given up on %s", follower.ID(), leader.ID())
		}
		return nil
	})
	c.Heal()
	equal(t, "sum", add(t, follower, 1), 2)
	equal(t, "leaders so far", countEvents(c, func(e events.RaftEvent) bool { return e.Kind == events.LeaderStart && e.Group == "kv" }), 1)
}

func TestWritesOnASlowLinkDoNotWaitForEarlierOnes(t *testing.T) {
	t.Parallel()
	tap := newWiretap()
	c := testenv.New(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
		c.ElectionTimeout = steady
		tap.attach(c)
	}})
	for _, from := range c.IDs() {
		for _, to := range c.IDs() {
			c.Delay(from, to, 5*time.Millisecond, 0)
		}
		c.Start(from)
	}
	leader, follower := c.Leader("kv"), c.Follower("kv")
	add(t, leader, 1)
	get(t, follower, "n")
	for _, id := range c.IDs() {
		c.StallDisk(id)
	}
	tap.take(follower.ID(), transport.Append)
	for range 4 {
		begin(t, func(ctx context.Context) (kv.AddResult, error) {
			return troupe.Write(ctx, leader, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
		})
		testenv.Eventually(t, func() error {
			if tap.take(follower.ID(), transport.Append) == 0 {
				return fmt.Errorf("the write has not been sent to %s", follower.ID())
			}
			return nil
		})
	}
}
