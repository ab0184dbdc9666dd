// Package testenv runs real Troupe clusters inside a test: each node has its own
// directory and loopback port, and can be stopped, restarted and cut off.
//
// Its functions fail the test on an error, so call them from the test's goroutine.
package testenv

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
)

// Config describes a Cluster.
type Config struct {
	// Nodes is how many there are, named n1, n2 and so on. Zero means three.
	Nodes       int
	Definitions []processors.Definition
	// Configure, if set, may change a node's configuration before each start.
	Configure func(*troupe.Config)
}

// Cluster is a set of nodes that is closed when its test ends. If the test has
// failed, the nodes' log is printed.
type Cluster struct {
	t       testing.TB
	config  Config
	dir     string
	network *network
	log     logTail

	recording sync.WaitGroup
	mu        sync.Mutex
	ids       []string                // the founders, and then those that joined
	sponsors  map[string]string       // through whom each of the latter joined
	nodes     map[string]*troupe.Node // those that run
	events    []events.RaftEvent
}

// Start starts a cluster, and waits until every node is ready.
func Start(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := New(t, config)
	for _, id := range c.ids {
		c.Start(id)
	}
	c.WaitReady()
	return c
}

// New returns a cluster none of whose nodes has been started.
func New(t testing.TB, config Config) *Cluster {
	c := &Cluster{t: t, config: config, dir: t.TempDir(), network: newNetwork(), sponsors: map[string]string{}, nodes: map[string]*troupe.Node{}}
	for i := range cmp.Or(config.Nodes, 3) {
		c.ids = append(c.ids, fmt.Sprint("n", i+1))
	}
	t.Cleanup(func() {
		for _, id := range c.ids {
			c.Stop(id)
		}
		c.recording.Wait()
		if t.Failed() {
			t.Logf("the nodes logged:\n%s", c.log.String())
		}
	})
	return c
}

// IDs lists the nodes, running or not.
func (c *Cluster) IDs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ids)
}

// Join starts one more node, which joins through a running one. It takes definitions as
// Start does, and does not wait.
func (c *Cluster) Join(definitions ...processors.Definition) *troupe.Node {
	c.t.Helper()
	sponsor := c.Nodes()[0].ID()
	c.mu.Lock()
	id := fmt.Sprint("n", len(c.ids)+1)
	c.ids, c.sponsors[id] = append(c.ids, id), sponsor
	c.mu.Unlock()
	return c.Start(id, definitions...)
}

// Dir is a node's data directory.
func (c *Cluster) Dir(id string) string { return filepath.Join(c.dir, id) }

// Start starts a node that is not running, on a new port. It hosts the given
// definitions or, without any, the cluster's.
func (c *Cluster) Start(id string, definitions ...processors.Definition) *troupe.Node {
	c.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		c.t.Fatalf("start %s: %v", id, err)
	}
	config := troupe.Config{
		ID: id, Dir: c.Dir(id), Listener: listener, Peers: map[string]string{},
		Logger: slog.New(slog.NewTextHandler(&c.log, nil)),
	}
	if sponsor, joins := c.sponsors[id]; joins {
		config.Join, config.Advertise = nameOf(sponsor), nameOf(id)
	} else {
		for _, peer := range c.ids[:len(c.ids)-len(c.sponsors)] {
			config.Peers[peer] = nameOf(peer)
		}
	}
	config.Host.Dial = c.network.dialer(id)
	if c.config.Configure != nil {
		c.config.Configure(&config)
	}
	if len(definitions) == 0 {
		definitions = c.config.Definitions
	}
	c.network.attach(id, listener.Addr().String())
	node, err := troupe.Open(context.Background(), config, definitions...)
	if err != nil {
		c.t.Fatalf("start %s: %v", id, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[id] = node
	stream := node.Subscribe(context.Background())
	c.recording.Go(func() { c.record(stream) })
	return node
}

// Stop closes a node, if it is running. Its directory stays.
func (c *Cluster) Stop(id string) {
	c.t.Helper()
	c.mu.Lock()
	node := c.nodes[id]
	delete(c.nodes, id)
	c.mu.Unlock()
	if node == nil {
		return
	}
	c.network.detach(id)
	if err := node.Close(); err != nil {
		c.t.Errorf("stop %s: %v", id, err)
	}
}

// Restart stops a node and starts it again.
func (c *Cluster) Restart(id string) *troupe.Node {
	c.t.Helper()
	c.Stop(id)
	return c.Start(id)
}

// Node returns a node, or nil if it is not running. Any goroutine may call it.
func (c *Cluster) Node(id string) *troupe.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[id]
}

// Nodes returns the running nodes, by id. Any goroutine may call it.
func (c *Cluster) Nodes() []*troupe.Node {
	var running []*troupe.Node
	for _, id := range c.IDs() {
		if node := c.Node(id); node != nil {
			running = append(running, node)
		}
	}
	return running
}

// Partition cuts the given nodes off from the others, in addition to earlier
// cuts. As on a real network, traffic just stops: no connection is told.
func (c *Cluster) Partition(side ...string) {
	for _, inside := range side {
		for _, outside := range c.ids {
			if !slices.Contains(side, outside) {
				c.network.cut(inside, outside)
			}
		}
	}
}

// Heal ends all partitions.
func (c *Cluster) Heal() { c.network.heal() }

func (c *Cluster) record(stream <-chan events.RaftEvent) {
	for e := range stream {
		c.mu.Lock()
		c.events = append(c.events, e)
		c.mu.Unlock()
	}
}

// Events returns the RaftEvents of all nodes so far.
func (c *Cluster) Events() []events.RaftEvent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}
