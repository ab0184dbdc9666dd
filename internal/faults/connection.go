package faults

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// connection relays between a dialer and the socket that leads to its peer.
type connection struct {
	route
	network *Network
	ctx     context.Context
	reset   context.CancelFunc
}

// packet is one write on its way.
type packet struct {
	data []byte
	due  time.Time
}

const (
	maxPacket = 256 << 10
	// window is how many packets may be on their way before their sender waits.
	window = 256
)

func (n *Network) connect(r route, socket net.Conn) net.Conn {
	dialers, ours := net.Pipe()
	c := &connection{route: r, network: n}
	c.ctx, c.reset = context.WithCancel(context.Background())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.connections[c] = struct{}{}
	go func() {
		var relays sync.WaitGroup
		relays.Go(func() { c.relay(socket, ours, r) })
		relays.Go(func() { c.relay(ours, socket, route{r.to, r.from}) })
		<-c.ctx.Done()
		_, _ = socket.Close(), ours.Close()
		relays.Wait()
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.connections, c)
	}()
	return dialers
}

// relay carries one direction. Its sender's hanging up travels like its bytes.
func (c *connection) relay(to io.Writer, from io.Reader, r route) {
	packets := make(chan packet, window)
	go c.send(packets, from, r)
	for p := range packets {
		select {
		case <-time.After(time.Until(p.due)):
		case <-c.ctx.Done():
		}
		if c.network.pass(c.ctx, r) == nil {
			_, _ = to.Write(p.data) // If the receiver has hung up, the other direction will say so.
		}
	}
	_ = c.network.pass(c.ctx, r)
	c.reset()
}

func (c *connection) send(packets chan<- packet, from io.Reader, r route) {
	defer close(packets)
	buffer := make([]byte, 4<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		link, _ := c.network.link(r)
		p := packet{bytes.Clone(buffer[:n]), time.Now().Add(link.Delay + rand.N(link.Jitter+1))}
		copies := 1
		if luck := rand.Float64(); luck < link.Loss {
			copies = 0
		} else if luck < link.Loss+link.Duplication {
			copies = 2
		}
		if copies != 1 || link.Delay+link.Jitter > 0 {
			c.network.fired.Add(1)
		}
		for range copies {
			packets <- p
		}
		if n == len(buffer) && n < maxPacket {
			buffer = make([]byte, 4*n)
		}
	}
}
