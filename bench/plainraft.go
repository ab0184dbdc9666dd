package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// raftReplica is hashicorp/raft on raft-boltdb, with a file and a port to itself.
type raftReplica struct {
	*raft.Raft
	*machine
}

func startPlainRaft(dir string, l load) (c cluster, err error) {
	groups := make([][replicas]raftReplica, l.groups)
	for node := range c {
		c[node] = tableSchema.encoded(
			func(_ context.Context, group int, data []byte) ([]byte, error) {
				return groups[group][node].write(data)
			},
			func(_ context.Context, group int, data []byte) ([]byte, error) { return groups[group][node].read(data) })
	}
	return c, together(l.groups, func(group int) error {
		var members raft.Configuration
		for node := range replicas {
			replica, server, err := openRaftReplica(filepath.Join(dir, nodeID(node), strconv.Itoa(group)), nodeID(node), l)
			if err != nil {
				return err
			}
			groups[group][node], members.Servers = replica, append(members.Servers, server)
		}
		return groups[group][leaderOf(group)].lead(members)
	})
}

func openRaftReplica(dir, id string, l load) (r raftReplica, _ raft.Server, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return r, raft.Server{}, err
	}
	store, storeErr := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
	cache, cacheErr := raft.NewLogCache(4096, store)
	snapshots, snapshotsErr := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	transport, transportErr := raft.NewTCPTransport(anyPort, nil, 3, callTimeout, io.Discard)
	r.machine, err = newMachine()
	if err := errors.Join(storeErr, cacheErr, snapshotsErr, transportErr, err); err != nil {
		return r, raft.Server{}, err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.LogLevel, config.NoLegacyTelemetry = raft.ServerID(id), io.Discard, "off", true
	config.MaxAppendEntries, config.BatchApplyCh = 1024, true
	config.SnapshotThreshold, config.TrailingLogs = l.snapshotPolicy()
	config.SnapshotInterval, config.LeaderLeaseTimeout = time.Second, config.HeartbeatTimeout
	r.Raft, err = raft.NewRaft(config, raftMachine{r.machine}, cache, store, snapshots, transport)
	return r, raft.Server{ID: config.LocalID, Address: transport.LocalAddr()}, err
}

// lead founds the group. No other replica knows the members, so none stands against this one.
func (r raftReplica) lead(members raft.Configuration) error {
	if err := r.BootstrapCluster(members).Error(); err != nil {
		return err
	}
	return await(func() error { return r.Barrier(0).Error() })
}

func (r raftReplica) write(data []byte) ([]byte, error) {
	future := r.Apply(data, 0)
	if err := future.Error(); err != nil {
		return nil, err
	}
	if err, failed := future.Response().(error); failed {
		return nil, err
	}
	return future.Response().([]byte), nil
}

// read works on the leader only.
func (r raftReplica) read(data []byte) ([]byte, error) {
	if err := r.VerifyLeader().Error(); err != nil {
		return nil, err
	}
	return r.query(data)
}

type raftMachine struct{ *machine }

func (m raftMachine) Apply(log *raft.Log) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	result, err := m.apply(log.Index, log.Data)
	if err != nil {
		return err
	}
	return result
}

func (m raftMachine) Snapshot() (raft.FSMSnapshot, error)  { return raftSnapshot{m.capture()}, nil }
func (m raftMachine) Restore(snapshot io.ReadCloser) error { return m.restore(snapshot) }

type raftSnapshot struct{ table }

func (s raftSnapshot) Persist(sink raft.SnapshotSink) error { return s.save(sink) }
func (raftSnapshot) Release()                               {}
