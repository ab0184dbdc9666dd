package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/troupe/troupe/processors/kv"
)

// plainRaft is three replicas of a map on hashicorp/raft and raft-boltdb, at
// their defaults. Its commands are the JSON that Troupe's are.
type plainRaft struct {
	replicas []*raft.Raft
	stores   []*raftboltdb.BoltStore
	leader   *raft.Raft
}

func startPlainRaft(dir string) (*plainRaft, error) {
	p := &plainRaft{}
	var members raft.Configuration
	for i := range replicas {
		id := fmt.Sprint("n", i+1)
		address, err := p.add(raft.ServerID(id), filepath.Join(dir, id))
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: address})
	}
	if err := p.replicas[0].BootstrapCluster(members).Error(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if i := slices.IndexFunc(p.replicas, func(r *raft.Raft) bool { return r.State() == raft.Leader }); i >= 0 {
			p.leader = p.replicas[i]
			return p, nil
		}
	}
	return nil, errors.Join(errors.New("no leader was elected"), p.Close())
}

func (p *plainRaft) add(id raft.ServerID, dir string) (raft.ServerAddress, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	store, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
	if err != nil {
		return "", err
	}
	p.stores = append(p.stores, store)
	snapshots, err := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	if err != nil {
		return "", err
	}
	transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 3, 10*time.Second, io.Discard)
	if err != nil {
		return "", err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.LogLevel = id, io.Discard, "off"
	replica, err := raft.NewRaft(config, table{}, store, store, snapshots, transport)
	if err != nil {
		return "", errors.Join(err, transport.Close())
	}
	p.replicas = append(p.replicas, replica)
	return transport.LocalAddr(), nil
}

func (p *plainRaft) write(_ context.Context, key string, value []byte) error {
	command, err := json.Marshal(kv.PutRequest{Key: key, Value: value})
	if err != nil {
		return err
	}
	future := p.leader.Apply(command, 0)
	if err := future.Error(); err != nil {
		return err
	}
	err, _ = future.Response().(error)
	return err
}

func (p *plainRaft) Close() (err error) {
	for _, replica := range p.replicas {
		err = errors.Join(err, replica.Shutdown().Error())
	}
	for _, store := range p.stores {
		err = errors.Join(err, store.Close())
	}
	return err
}

// These make table a raft.FSM, and its clone a raft.FSMSnapshot.

func (t table) Apply(log *raft.Log) any {
	var put kv.PutRequest
	if err := json.Unmarshal(log.Data, &put); err != nil {
		return err
	}
	t[put.Key] = put.Value
	return nil
}

func (t table) Snapshot() (raft.FSMSnapshot, error) { return maps.Clone(t), nil }

func (t table) Restore(snapshot io.ReadCloser) error {
	clear(t)
	return json.UnmarshalRead(snapshot, &t)
}

func (t table) Persist(sink raft.SnapshotSink) error { return json.MarshalWrite(sink, t) }

func (table) Release() {}
