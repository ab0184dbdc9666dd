package testenv

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/troupe/troupe/internal/host"
)

// network stands between the nodes' real sockets. Peers know one another by
// names that only it resolves, so a restarted node never races for its old port.
type network struct {
	mu        sync.Mutex
	addresses map[string]string // of the running nodes
	cuts      map[[2]string]bool
	healed    chan struct{} // closed, and replaced, when the cuts end
}

const nameSuffix = ".invalid:1"

func nameOf(id string) string { return id + nameSuffix }

func newNetwork() *network {
	return &network{addresses: map[string]string{}, cuts: map[[2]string]bool{}, healed: make(chan struct{})}
}

func (n *network) attach(id, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses[id] = address
}

func (n *network) detach(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.addresses, id)
}

func (n *network) cut(a, b string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[[2]string{a, b}], n.cuts[[2]string{b, a}] = true, true
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	close(n.healed)
	n.healed = make(chan struct{})
}

func (n *network) isCut(from, to string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[[2]string{from, to}]
}

// pass waits until traffic can flow, and returns false if abort comes first.
func (n *network) pass(from, to string, abort <-chan struct{}) bool {
	for {
		n.mu.Lock()
		isCut, healed := n.cuts[[2]string{from, to}], n.healed
		n.mu.Unlock()
		if !isCut {
			return true
		}
		select {
		case <-healed:
		case <-abort:
			return false
		}
	}
}

func (n *network) dialer(from string) host.Dialer {
	return func(ctx context.Context, name string) (net.Conn, error) {
		to := strings.TrimSuffix(name, nameSuffix)
		if !n.pass(from, to, ctx.Done()) {
			return nil, ctx.Err()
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
		c := &conn{Conn: socket, network: n, from: from, to: to}
		c.open, c.close = context.WithCancel(context.Background())
		return c, nil
	}
}

// conn holds bytes back during a cut and lets them go after it, as TCP would.
type conn struct {
	net.Conn
	network  *network
	from, to string
	open     context.Context
	close    context.CancelFunc
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.network.pass(c.to, c.from, c.open.Done()) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if !c.network.pass(c.from, c.to, c.open.Done()) {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.close()
	return c.Conn.Close()
}
