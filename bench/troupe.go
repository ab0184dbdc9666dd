package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

// cluster is three Troupe nodes with default settings, hosting one group.
type cluster struct {
	nodes            []*troupe.Node
	leader, follower *troupe.Node
}

var quiet = slog.New(slog.DiscardHandler)

func startTable(dir string) (*cluster, error) { return startCluster(dir, "table", tableDefinition) }
func startKV(dir string) (*cluster, error)    { return startCluster(dir, "kv", kv.Definition) }

func startCluster(dir, group string, definition processors.Definition) (*cluster, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	peers, listeners := map[string]string{}, map[string]net.Listener{}
	for i := range replicas {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		id := fmt.Sprint("n", i+1)
		peers[id], listeners[id] = listener.Addr().String(), listener
	}
	c := &cluster{}
	for id, listener := range listeners {
		node, err := troupe.Open(ctx, troupe.Config{ID: id, Dir: filepath.Join(dir, id), Peers: peers, Listener: listener, Logger: quiet}, definition)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.nodes = append(c.nodes, node)
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if i := slices.IndexFunc(c.nodes, func(n *troupe.Node) bool { return n.IsLeader(group) }); i >= 0 {
			c.leader, c.follower = c.nodes[i], c.nodes[(i+1)%replicas]
			return c, nil
		}
	}
	return nil, errors.Join(errors.New("no leader was elected"), c.Close())
}

func (c *cluster) Close() (err error) {
	for _, node := range c.nodes {
		err = errors.Join(err, node.Close())
	}
	return err
}

func typedWrite[Result any](node *troupe.Node, put *processors.CommandOp[kv.PutRequest, Result]) operation {
	return func(ctx context.Context, key string, value []byte) error {
		_, err := troupe.Write(ctx, node, put, kv.PutRequest{Key: key, Value: value})
		return err
	}
}

func typedRead(node *troupe.Node) operation {
	return func(ctx context.Context, key string, value []byte) error {
		got, err := troupe.Read(ctx, node, kv.Get, kv.GetRequest{Key: key})
		if err == nil && len(got.Value) != len(value) {
			err = fmt.Errorf("read %d bytes, want %d", len(got.Value), len(value))
		}
		return err
	}
}
