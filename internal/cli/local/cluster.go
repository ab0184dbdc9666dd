package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/events"
)

// Cluster is the nodes n1, n2 and so on. It is not safe for concurrent use.
type Cluster struct {
	dir   string
	flags []string
	peers []string // ID=HOST:PORT
	nodes []*Node  // nil until started
}

// NewCluster plans a cluster whose data directories are in dir, and whose nodes
// are all given flags.
func NewCluster(dir string, size int, flags ...string) (*Cluster, error) {
	c := &Cluster{dir: dir, flags: flags, nodes: make([]*Node, size)}
	for i := range size {
		address, err := ReserveAddress()
		if err != nil {
			return nil, fmt.Errorf("reserve a port: %w", err)
		}
		c.peers = append(c.peers, idOf(i)+"="+address)
	}
	return c, nil
}

func idOf(i int) string { return fmt.Sprint("n", i+1) }

// Start starts each node that is not running, and waits until all are ready.
func (c *Cluster) Start(ctx context.Context) (err error) {
	for i, node := range c.nodes {
		if node != nil && node.running() {
			continue
		}
		id := idOf(i)
		own := []string{"--id=" + id, "--data=" + filepath.Join(c.dir, id), "--peers=" + strings.Join(c.peers, ",")}
		c.nodes[i], err = Serve(ctx, append(own, c.flags...)...)
		if err != nil {
			return fmt.Errorf("start %s: %w", id, err)
		}
	}
	for _, node := range c.nodes {
		if err := await(ctx, func() error { return node.Client.Ready(ctx) }); err != nil {
			return fmt.Errorf("wait for %s: %w", node.ID, err)
		}
	}
	return nil
}

// Nodes returns the nodes that are running.
func (c *Cluster) Nodes() []*Node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *Node) bool { return n == nil || !n.running() })
}

// Leader waits until the running nodes agree that one of them leads a group.
func (c *Cluster) Leader(ctx context.Context, group string) (leader *Node, followers []*Node, err error) {
	err = await(ctx, func() error {
		leader, followers = nil, nil
		named := map[string]bool{}
		for _, node := range c.Nodes() {
			id, err := node.leaderOf(ctx, group)
			if err != nil {
				return err
			}
			if named[id] = true; id == node.ID {
				leader = node
			} else {
				followers = append(followers, node)
			}
		}
		if leader == nil || len(named) > 1 {
			return fmt.Errorf("the nodes agree on no leader of %s", group)
		}
		return nil
	})
	return leader, followers, err
}

func (n *Node) leaderOf(ctx context.Context, group string) (string, error) {
	groups, err := n.Client.Groups(ctx)
	if i := slices.IndexFunc(groups, func(g events.Group) bool { return g.Group == group }); i >= 0 {
		return groups[i].Leader, err
	}
	return "", err
}

// Kill ends all the nodes at once, as a crash would, and waits for them.
func (c *Cluster) Kill() {
	nodes := c.Nodes()
	for _, node := range nodes {
		node.Signal(os.Kill)
	}
	for _, node := range nodes {
		<-node.exited
	}
}

func await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
