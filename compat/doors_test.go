package compat

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/testenv"
)

// door relays one client's gRPC to a node, and so shows whether the client is on it.
type door struct {
	node     *local.Node
	listener net.Listener
	open     atomic.Int32
}

type doors []*door

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", loopback+":0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func doorsTo(t *testing.T, nodes []*local.Node) (all doors) {
	for _, node := range nodes {
		d := &door{node: node, listener: listen(t)}
		all = append(all, d)
		go func() {
			for client, err := d.listener.Accept(); err == nil; client, err = d.listener.Accept() {
				go d.relay(client)
			}
		}()
	}
	return all
}

func (d *door) relay(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", fmt.Sprint(loopback, ":", portOf(d.node.Nacos)+1000))
	if err != nil {
		return
	}
	d.open.Add(1)
	defer d.open.Add(-1)
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

func (all doors) servers() (to servers) {
	for _, d := range all {
		server := serversOf(d.node)[0]
		server.GrpcPort = portOf(d.listener.Addr().String())
		to = append(to, server)
	}
	return to
}

func (all doors) inUse() (used doors) {
	for _, d := range all {
		if d.open.Load() > 0 {
			used = append(used, d)
		}
	}
	return used
}

// awaitOnly returns the one door that the client is connected through.
func (all doors) awaitOnly(t *testing.T) (only *door) {
	t.Helper()
	testenv.Eventually(t, func() error {
		used := all.inUse()
		if len(used) != 1 {
			return fmt.Errorf("the client is on %d nodes", len(used))
		}
		only = used[0]
		return nil
	})
	return only
}
