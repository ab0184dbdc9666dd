package testenv

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
)

// patience is generous, since it is only ever used up by a test that fails.
const patience = 30 * time.Second

// Eventually waits until check returns nil, or fails the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
	}
}

// WaitReady waits until every running node is ready.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	Eventually(c.t, func() error {
		for _, node := range c.Nodes() {
			if err := node.Ready(); err != nil {
				return fmt.Errorf("%s is not ready: %w", node.ID(), err)
			}
		}
		return nil
	})
}

// Leader waits for a leader of the group that a majority follows and can reach.
func (c *Cluster) Leader(group string) (leader *troupe.Node) {
	c.t.Helper()
	Eventually(c.t, func() error {
		for _, leader = range c.Nodes() {
			if leader.IsLeader(group) && len(c.followers(group, leader))+1 > len(metadata(leader, group).Members)/2 {
				return nil
			}
		}
		return fmt.Errorf("%s has no leader", group)
	})
	return leader
}

// Follower waits for a node that follows the group's Leader.
func (c *Cluster) Follower(group string) (follower *troupe.Node) {
	c.t.Helper()
	Eventually(c.t, func() error {
		followers := c.followers(group, c.Leader(group))
		if len(followers) == 0 {
			return fmt.Errorf("%s has no follower", group)
		}
		follower = followers[0]
		return nil
	})
	return follower
}

func (c *Cluster) followers(group string, leader *troupe.Node) []*troupe.Node {
	return slices.DeleteFunc(c.Nodes(), func(node *troupe.Node) bool {
		follows := metadata(node, group).Leader == leader.ID() && slices.Contains(metadata(leader, group).Members, node.ID())
		return node == leader || !follows || c.network.Link(node.ID(), leader.ID()).Cut || c.network.Link(leader.ID(), node.ID()).Cut
	})
}

// Event waits for a RaftEvent, past or future, that matches.
func (c *Cluster) Event(matches func(events.RaftEvent) bool) (found events.RaftEvent) {
	c.t.Helper()
	Eventually(c.t, func() error {
		all := c.Events()
		i := slices.IndexFunc(all, matches)
		if i < 0 {
			return errors.New("no event matches")
		}
		found = all[i]
		return nil
	})
	return found
}

func metadata(node *troupe.Node, group string) events.Group {
	all := node.Groups()
	if i := slices.IndexFunc(all, func(g events.Group) bool { return g.Group == group }); i >= 0 {
		return all[i]
	}
	return events.Group{}
}

// Settle waits until every running node is in the cluster and ready, and no
// group is on the move.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.WaitReady()
	Eventually(c.t, func() error {
		all, err := c.Nodes()[0].Admin().Members(c.t.Context(), "")
		for _, group := range all {
			if group.Moving || group.Leader == "" {
				return fmt.Errorf("%s has not settled: %+v", group.Group, group)
			}
		}
		return err
	})
}
