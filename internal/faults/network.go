package faults

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/host"
)

// Link is what happens to the bytes that one node sends to another. Two nodes
// have a Link each way, and the zero Link is sound.
type Link struct {
	// Cut holds the bytes back, and tells no one. They arrive once it ends, as they
	// would by TCP, even if their sender has hung up meanwhile.
	Cut bool
	// Each write is late by Delay, and by up to Jitter more. Their order is kept.
	Delay, Jitter time.Duration
	// Loss and Duplication are the chances that a write vanishes, or arrives twice.
	// TCP itself does neither, but a faulty proxy may.
	Loss, Duplication float64
}

// Network stands between the nodes' real sockets. Peers know one another by
// names that only it resolves, so a restarted node never races for its old port.
type Network struct {
	fired atomic.Int64

	mu          sync.Mutex
	addresses   map[string]string // of the running nodes
	silent      map[string]bool
	links       map[route]Link
	connections map[*connection]struct{}
	changed     chan struct{} // closed, and replaced, when traffic may flow again
}

type route struct{ from, to string }

const nameSuffix = ".invalid:1"

// Name is the address by which peers dial a node.
func Name(id string) string { return id + nameSuffix }

// NewNetwork returns a sound Network with no nodes.
func NewNetwork() *Network {
	return &Network{
		addresses: map[string]string{}, silent: map[string]bool{}, links: map[route]Link{},
		connections: map[*connection]struct{}{}, changed: make(chan struct{}),
	}
}

func (n *Network) change(set func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	set()
	close(n.changed)
	n.changed = make(chan struct{})
}

// Attach tells where a node listens.
func (n *Network) Attach(id, address string) { n.change(func() { n.addresses[id] = address }) }

// Detach has connections to a node refused.
func (n *Network) Detach(id string) { n.change(func() { delete(n.addresses, id) }) }

// Silence cuts all of a node's links, or ends that, apart from any Link's own Cut.
func (n *Network) Silence(id string, silent bool) { n.change(func() { n.silent[id] = silent }) }

// Adjust changes the Link from one node to another.
func (n *Network) Adjust(from, to string, adjust func(*Link)) {
	n.change(func() {
		link := n.links[route{from, to}]
		adjust(&link)
		n.links[route{from, to}] = link
	})
}

// Heal makes every Link sound.
func (n *Network) Heal() { n.change(func() { clear(n.links) }) }

// Link returns the Link from one node to another.
func (n *Network) Link(from, to string) Link {
	link, _ := n.link(route{from, to})
	return link
}

func (n *Network) link(r route) (_ Link, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	link := n.links[r]
	link.Cut = link.Cut || n.silent[r.from] || n.silent[r.to]
	return link, n.changed
}

// pass waits until traffic can flow, and returns an error if ctx ends first.
func (n *Network) pass(ctx context.Context, r route) error {
	for {
		link, changed := n.link(r)
		if !link.Cut {
			return ctx.Err()
		}
		n.fired.Add(1)
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Reset breaks a node's connections, and drops what is on its way through them.
func (n *Network) Reset(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.connections {
		if c.from == id || c.to == id {
			n.fired.Add(1)
			c.reset()
		}
	}
}

// Fired counts the writes and connections that a fault has touched.
func (n *Network) Fired() int { return int(n.fired.Load()) }

// Dialer is how one node reaches the others.
func (n *Network) Dialer(from string) host.Dialer {
	return func(ctx context.Context, name string) (net.Conn, error) {
		to := strings.TrimSuffix(name, nameSuffix)
		for _, r := range []route{{from, to}, {to, from}} {
			if err := n.pass(ctx, r); err != nil {
				return nil, err
			}
		}
		n.mu.Lock()
		address, running := n.addresses[to]
		n.mu.Unlock()
		if !running {
			return nil, fmt.Errorf("%s is not running", to)
		}
		socket, err := host.DialTCP(ctx, address)
		if err != nil {
			return nil, err
		}
		return n.connect(route{from, to}, socket), nil
	}
}
