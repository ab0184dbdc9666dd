//go:build unix

package app_test

import (
	"bytes"
	"io"
	"net"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/troupe/troupe/internal/cli/local"
)

// network is a proxy before each node's peer port. As on a real network, a cut
// tells no connection: its bytes wait, and arrive late.
type network struct {
	t      *testing.T
	hidden map[string]string // where each node listens, by id

	mu   sync.Mutex
	ids  map[string]string // by advertised address
	cuts []partition
}

type partition struct {
	from, to []string
	healed   chan struct{}
}

func newNetwork(t *testing.T) *network {
	return &network{t: t, hidden: map[string]string{}, ids: map[string]string{}}
}

// behind returns the address to which a node's advertised one leads.
func (n *network) behind(id, advertised string) string {
	if n.hidden[id] != "" {
		return n.hidden[id]
	}
	hidden, err := local.ReserveAddress()
	check(n.t, err)
	listener, err := net.Listen("tcp", advertised)
	check(n.t, err)
	n.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.relay(caller, id, hidden)
		}
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hidden[id], n.ids[advertised] = hidden, id
	return hidden
}

// The first address in a connection's greeting is the caller's.
var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

func (n *network) relay(caller net.Conn, to, hidden string) {
	defer caller.Close()
	greeting := make([]byte, 4096)
	size, err := caller.Read(greeting)
	if err != nil {
		return
	}
	n.mu.Lock()
	from := n.ids[string(loopbackAddress.Find(greeting[:size]))]
	n.mu.Unlock()
	callee, err := net.Dial("tcp", hidden)
	if err != nil {
		return
	}
	go n.carry(to, from, caller, callee)
	n.carry(from, to, callee, io.MultiReader(bytes.NewReader(greeting[:size]), caller))
}

func (n *network) carry(from, to string, dst io.WriteCloser, src io.Reader) {
	defer dst.Close()
	for buffer := make([]byte, 32<<10); ; {
		size, readErr := src.Read(buffer)
		n.mu.Lock()
		cuts := n.cuts
		n.mu.Unlock()
		for _, cut := range cuts {
			if slices.Contains(cut.from, from) && slices.Contains(cut.to, to) {
				<-cut.healed
			}
		}
		if _, err := dst.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

// cut stops the bytes that go one way.
func (n *network) cut(from, to []string) (heal func()) {
	healed := make(chan struct{})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts = append(n.cuts, partition{from, to, healed})
	return func() { close(healed) }
}

// sever stops the bytes that go either way.
func (n *network) sever(side, other []string) (heal func()) {
	there, back := n.cut(side, other), n.cut(other, side)
	return func() { there(); back() }
}
