// Package testenv tests processors on real Troupe clusters, inside a Go test.
//
// [Start] gives a cluster whose nodes each have a directory and a loopback port,
// and whose networks, disks, clocks and processes fail on request. [Chaos] runs a
// seeded schedule of such faults under load, and checks Troupe's guarantees.
// [CheckProcessor] checks a processor without a cluster.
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
	"github.com/troupe/troupe/internal/faults"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
)

// Config describes a Cluster.
type Config struct {
	// Nodes is how many there are, named n1, n2 and so on. Zero means three.
	Nodes       int
	Definitions []processors.Definition
	// Configure, if set, may change a node's configuration before each start.
	Configure func(*troupe.Config)
	// Started, if set, is given each node that has started.
	Started func(*troupe.Node)
}

// Cluster is a set of nodes that is closed when its test ends. If the test has
// failed, the end of the nodes' log is printed.
type Cluster struct {
	t       testing.TB
	config  Config
	dir     string
	network *faults.Network
	log     logTail

	recording sync.WaitGroup
	mu        sync.Mutex
	machines  []*machine // the founders, and then those that joined
	events    []events.RaftEvent
}

// machine is what a node runs on.
type machine struct {
	id      string
	sponsor string // through whom it joined, unless it is a founder
	disk    *faults.Disk
	clock   faults.Clock
	node    *troupe.Node // nil unless it runs; under the cluster's mu
	dark    bool         // it has lost power, and its peers have not been told
	rotten  bool         // a bit of it has been flipped since it started
	fired   int          // the disk's faults before it started
}

// Start starts a cluster, and waits until every node is ready.
func Start(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := New(t, config)
	for _, id := range c.IDs() {
		c.Start(id)
	}
	c.WaitReady()
	return c
}

// New returns a cluster none of whose nodes has been started.
func New(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := newCluster(t, config)
	t.Cleanup(func() {
		c.close()
		if t.Failed() {
			t.Logf("the nodes logged:\n%s", c.log.last(printedLines))
		}
	})
	return c
}

func newCluster(t testing.TB, config Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t, config: config, dir: t.TempDir(), network: faults.NewNetwork()}
	for range cmp.Or(config.Nodes, 3) {
		c.addMachine("")
	}
	return c
}

func (c *Cluster) close() {
	c.Heal()
	for _, m := range c.machines {
		c.Stop(m.id)
		c.network.Reset(m.id)
	}
	c.recording.Wait()
}

func (c *Cluster) addMachine(sponsor string) (id string) {
	c.t.Helper()
	id = fmt.Sprint("n", len(c.machines)+1)
	disk, err := faults.NewDisk(filepath.Join(c.dir, id))
	if err != nil {
		c.t.Fatalf("make the disk of %s: %v", id, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines = append(c.machines, &machine{id: id, sponsor: sponsor, disk: disk})
	return id
}

func (c *Cluster) machine(id string) *machine {
	c.t.Helper()
	i := slices.Index(c.IDs(), id)
	if i < 0 {
		c.t.Fatalf("there is no node %q; the cluster has %v", id, c.IDs())
	}
	return c.machines[i]
}

// IDs lists the nodes, running or not. Any goroutine may call it.
func (c *Cluster) IDs() (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		ids = append(ids, m.id)
	}
	return ids
}

// Join starts one more node, which joins through a running one. It takes definitions as
// Start does, and does not wait.
func (c *Cluster) Join(definitions ...processors.Definition) *troupe.Node {
	c.t.Helper()
	return c.Start(c.addMachine(c.Nodes()[0].ID()), definitions...)
}

// Dir is a node's data directory.
func (c *Cluster) Dir(id string) string { return filepath.Join(c.machine(id).disk.Root(), "data") }

// Start starts a node that is not running, on a new port. It hosts the given
// definitions or, without any, the cluster's.
func (c *Cluster) Start(id string, definitions ...processors.Definition) *troupe.Node {
	c.t.Helper()
	node, err := c.TryStart(id, definitions...)
	if err != nil {
		c.t.Fatalf("start %s: %v", id, err)
	}
	return node
}

// TryStart is Start for a node that may refuse to.
func (c *Cluster) TryStart(id string, definitions ...processors.Definition) (*troupe.Node, error) {
	c.t.Helper()
	m := c.machine(id)
	if c.Node(id) != nil {
		c.t.Fatalf("%s is running already", id)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if len(definitions) == 0 {
		definitions = c.config.Definitions
	}
	c.powerOn(m)
	m.rotten, m.fired = false, m.disk.Fired()
	c.network.Attach(id, listener.Addr().String())
	node, err := troupe.Open(context.Background(), c.configOf(m, listener), definitions...)
	if err != nil {
		c.network.Detach(id)
		return nil, err
	}
	if c.config.Started != nil {
		c.config.Started(node)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m.node = node
	stream := node.Subscribe(context.Background())
	c.recording.Go(func() { c.record(stream) })
	return node, nil
}

func (c *Cluster) configOf(m *machine, listener net.Listener) troupe.Config {
	config := troupe.Config{
		ID: m.id, Dir: c.Dir(m.id), Listener: listener, Peers: map[string]string{},
		Logger: slog.New(slog.NewTextHandler(&c.log, nil)),
		Host:   host.Host{FS: m.disk.Mount(), Clock: &m.clock, Dial: c.network.Dialer(m.id)},
	}
	if m.sponsor != "" {
		config.Join, config.Advertise = faults.Name(m.sponsor), faults.Name(m.id)
	} else {
		for _, peer := range c.machines[:cmp.Or(c.config.Nodes, 3)] {
			config.Peers[peer.id] = faults.Name(peer.id)
		}
	}
	if c.config.Configure != nil {
		c.config.Configure(&config)
	}
	return config
}

// Stop closes a node, if it is running, after it has mended the node's disk.
// The directory stays, and the test may change it until the next start.
func (c *Cluster) Stop(id string) {
	c.t.Helper()
	m := c.machine(id)
	node := c.detach(m)
	if node == nil {
		return
	}
	c.pause(m, false)
	m.disk.Mend()
	if err := node.Close(); err != nil && m.disk.Fired() == m.fired && !m.rotten {
		c.t.Errorf("stop %s: %v", id, err)
	}
	m.disk.WriteBack()
}

// detach returns the machine's node, if any, and counts it as stopped.
func (c *Cluster) detach(m *machine) (node *troupe.Node) {
	c.network.Detach(m.id)
	c.mu.Lock()
	defer c.mu.Unlock()
	node, m.node = m.node, nil
	return node
}

// Restart stops a node and starts it again.
func (c *Cluster) Restart(id string) *troupe.Node {
	c.t.Helper()
	c.Stop(id)
	return c.Start(id)
}

// Node returns a node, or nil if it is not running. Any goroutine may call it.
func (c *Cluster) Node(id string) *troupe.Node {
	for _, node := range c.Nodes() {
		if node.ID() == id {
			return node
		}
	}
	return nil
}

// Nodes returns the running nodes, in the order of IDs. Any goroutine may call it.
func (c *Cluster) Nodes() (running []*troupe.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		if m.node != nil {
			running = append(running, m.node)
		}
	}
	return running
}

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
