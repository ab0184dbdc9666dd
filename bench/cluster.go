package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/cli/local"
)

const (
	replicas     = 3
	anyPort      = "127.0.0.1:0"
	startTimeout = 2 * time.Minute
	callTimeout  = troupe.DefaultCallTimeout
)

var errNoLeader = errors.New("there is no leader")

// client calls one node. A read is linearizable, and fails unless it returns the item's value.
type client struct{ write, read operation }

// cluster is a client for each node. Every system has its leaders where leaderOf says.
type cluster [replicas]client

func leaderOf(group int) int { return group % replicas }

func nodeID(node int) string { return fmt.Sprint("n", node+1) }

func (c cluster) leaders() client   { return c.routed(0) }
func (c cluster) followers() client { return c.routed(1) }

func (c cluster) routed(pastLeader int) client {
	nodeFor := func(it *item) *client { return &c[(leaderOf(it.group)+pastLeader)%replicas] }
	return client{
		write: func(ctx context.Context, it *item) error { return nodeFor(it).write(ctx, it) },
		read:  func(ctx context.Context, it *item) error { return nodeFor(it).read(ctx, it) },
	}
}

func reserveAddresses() (addresses [replicas]string, err error) {
	for i := 0; i < replicas && err == nil; i++ {
		addresses[i], err = local.ReserveAddress()
	}
	return addresses, err
}

// await polls until check passes.
func await(check func() error) (err error) {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if err = check(); err == nil {
			break
		}
	}
	return err
}

func awaitListener(address string) error {
	return await(func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// snapshotPolicy is Troupe's default, counted in commands for a peer: how many
// a group logs between snapshots, and how many it then keeps.
func (l load) snapshotPolicy() (between, kept uint64) {
	const framing = 32
	command := keySize + l.valueSize + framing
	logBytes := max(troupe.DefaultSnapshotLogBytes, 2*command*l.keys/l.groups)
	return uint64(logBytes / command), uint64(troupe.DefaultSnapshotLogBytes / 4 / command)
}
