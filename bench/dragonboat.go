package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/lni/dragonboat/v4"
	sessions "github.com/lni/dragonboat/v4/client"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/logger"
	"github.com/lni/dragonboat/v4/plugin/tan"
	"github.com/lni/dragonboat/v4/statemachine"

	"github.com/troupe/troupe"
)

const (
	// Troupe replaces a silent leader within three timeouts, and Dragonboat within
	// two, so this gives them the same failover time.
	dragonboatElectionTimeout = troupe.DefaultElectionTimeout * 3 / 2
	// A heartbeat goes out each tick, and Dragonboat wants ten to a timeout.
	electionTicks = 10
)

// dragonboatHosts is a cluster in this process. Group and node numbers start at 1.
type dragonboatHosts [replicas]*dragonboat.NodeHost

// logStore is one of Dragonboat's.
type logStore struct {
	name    string
	factory config.LogDBFactory
	sizes   config.LogDBConfig
}

var (
	pebble = logStore{"Pebble", nil, config.GetDefaultLogDBConfig()}
	// Small buffers take less memory, but slow it under load.
	smallPebble = logStore{"Pebble with 4 MB buffers", nil, config.GetTinyMemLogDBConfig()}
	// Tan claims 64 MB of disk for each replica, so it is not for hundreds of groups.
	tanLog = logStore{"Tan", tan.Factory, config.GetTinyMemLogDBConfig()}
)

func (store logStore) start(dir string, l load) (c cluster, err error) {
	hosts, err := store.open(dir, l, func(replica *config.Config) {
		// The chosen leader times out first. The others wait out any stall under load.
		if replica.ElectionRTT *= 10; leaderOf(int(replica.ShardID-1)) == int(replica.ReplicaID-1) {
			replica.ElectionRTT = 3
		}
	})
	if err != nil {
		return c, err
	}
	for i, host := range hosts {
		c[i] = dragonboatClient(host, l.groups)
	}
	return c, together(l.groups, func(group int) error { return await(func() error { return hosts.placeLeader(group) }) })
}

func (store logStore) open(dir string, l load, adjust func(*config.Config)) (hosts dragonboatHosts, err error) {
	for _, part := range []string{"config", "dragonboat", "logdb", "pebblekv", "raft", "raftpb", "rsm", "tan", "transport"} {
		logger.GetLogger(part).SetLevel(logger.ERROR)
	}
	addresses, err := reserveAddresses()
	if err != nil {
		return hosts, err
	}
	members := map[uint64]dragonboat.Target{}
	for i, address := range addresses {
		members[uint64(i+1)] = address
	}
	// With its default of 16 shards of each kind it is many times slower on few cores.
	expert := config.ExpertConfig{LogDBFactory: store.factory, Engine: config.GetDefaultEngineConfig(), LogDB: store.sizes}
	expert.Engine.ExecShards, expert.Engine.CommitShards, expert.Engine.ApplyShards, expert.LogDB.Shards = 1, 1, 1, 1
	err = together(replicas, func(node int) (err error) {
		hosts[node], err = dragonboat.NewNodeHost(config.NodeHostConfig{
			NodeHostDir: filepath.Join(dir, nodeID(node)), RaftAddress: addresses[node], Expert: expert,
			RTTMillisecond: uint64(dragonboatElectionTimeout / electionTicks / time.Millisecond),
		})
		return err
	})
	if err != nil {
		return hosts, err
	}
	between, kept := l.snapshotPolicy()
	for group := 0; group < l.groups && err == nil; group++ {
		err = together(replicas, func(node int) error {
			replica := config.Config{
				ShardID: uint64(group + 1), ReplicaID: uint64(node + 1), PreVote: true,
				ElectionRTT: electionTicks, HeartbeatRTT: 1, SnapshotEntries: between, CompactionOverhead: kept,
			}
			adjust(&replica)
			m, err := newMachine()
			if err != nil {
				return err
			}
			create := func(_, _ uint64) statemachine.IConcurrentStateMachine { return dragonboatMachine{m} }
			return hosts[node].StartConcurrentReplica(members, false, create, replica)
		})
	}
	return hosts, err
}

// placeLeader fails until the group is led from the right node, and serves on all.
func (hosts dragonboatHosts) placeLeader(group int) error {
	shard, want := uint64(group+1), uint64(leaderOf(group)+1)
	if leader, _, known, _ := hosts[0].GetLeaderID(shard); leader != want {
		if known {
			_ = hosts[leader-1].RequestLeaderTransfer(shard, want)
		}
		return fmt.Errorf("group %d is led by node %d", shard, leader)
	}
	return hosts.serving(group)
}

func (hosts dragonboatHosts) serving(group int) error {
	return together(replicas, func(node int) error {
		request, err := hosts[node].ReadIndex(uint64(group+1), time.Second)
		if err == nil {
			_, err = outcome(request)
		}
		return err
	})
}

// dragonboatClient uses the quickest calls that there are, which do not deduplicate.
func dragonboatClient(host *dragonboat.NodeHost, groups int) client {
	noOp := make([]*sessions.Session, groups)
	for group := range noOp {
		noOp[group] = host.GetNoOPSession(uint64(group + 1))
	}
	return tableSchema.encoded(func(_ context.Context, group int, data []byte) ([]byte, error) {
		request, err := host.Propose(noOp[group], data, callTimeout)
		if err != nil {
			return nil, err
		}
		defer request.Release()
		return outcome(request)
	}, func(_ context.Context, group int, data []byte) ([]byte, error) {
		request, err := host.ReadIndex(uint64(group+1), callTimeout)
		if err != nil {
			return nil, err
		}
		defer request.Release()
		if _, err := outcome(request); err != nil {
			return nil, err
		}
		return host.NAReadLocalNode(request, data)
	})
}

func outcome(request *dragonboat.RequestState) ([]byte, error) {
	result := <-request.AppliedC()
	if !result.Completed() {
		return nil, fmt.Errorf("the request failed (timed out: %t, dropped: %t)", result.Timeout(), result.Dropped())
	}
	return result.GetResult().Data, nil
}

// dragonboatMachine is of the concurrent kind, so that saving a snapshot holds up no write.
type dragonboatMachine struct{ *machine }

func (m dragonboatMachine) Update(entries []statemachine.Entry) (_ []statemachine.Entry, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := 0; i < len(entries) && err == nil; i++ {
		entries[i].Result.Data, err = m.apply(entries[i].Index, entries[i].Cmd)
	}
	return entries, err
}

func (m dragonboatMachine) NALookup(query []byte) ([]byte, error) { return m.query(query) }
func (m dragonboatMachine) Lookup(query any) (any, error)         { return m.query(query.([]byte)) }
func (m dragonboatMachine) PrepareSnapshot() (any, error)         { return m.capture(), nil }
func (dragonboatMachine) Close() error                            { return nil }

func (dragonboatMachine) SaveSnapshot(frozen any, w io.Writer, _ statemachine.ISnapshotFileCollection, _ <-chan struct{}) error {
	return frozen.(table).save(w)
}

func (m dragonboatMachine) RecoverFromSnapshot(r io.Reader, _ []statemachine.SnapshotFile, _ <-chan struct{}) error {
	return m.restore(r)
}
