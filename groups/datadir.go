package groups

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/wire"
)

// What a data directory holds.
const (
	boltFile     = "raft.db"
	walDir       = "wal"
	snapshotsDir = "snapshots"
	stateDir     = "state"
)

const (
	// boltFormat covers every value in the bolt file.
	boltFormat  = 1
	formatKey   = "format"
	identityKey = "identity"

	// DefaultNode is the id of a new node that was given none.
	DefaultNode = "n1"
	// DefaultCluster is the name of a new cluster that was given none.
	DefaultCluster = "default"
)

// identity says whose a data directory is.
type identity struct {
	Member  member `json:"member"`
	Cluster string `json:"cluster"`
	// Charter is nil until the cluster is founded.
	Charter *charter `json:"charter"`
}

// boltStore keeps small values. Its file lock is the data directory's.
type boltStore struct{ *raftboltdb.BoltStore }

func openBolt(fsys host.FS, dir string) (boltStore, error) {
	if err := host.MakeDir(fsys, dir); err != nil {
		return boltStore{}, fmt.Errorf("cannot create it: %w", err)
	}
	store, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, boltFile),
		BoltOptions: &bbolt.Options{Timeout: 200 * time.Millisecond}, // or it waits for the lock for ever
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return boltStore{}, errors.New("it is locked: another node is using it")
	}
	if err != nil {
		return boltStore{}, fmt.Errorf("cannot open %s: %w", boltFile, err)
	}
	if err := fsys.SyncDir(dir); err != nil {
		return boltStore{}, errors.Join(err, store.Close())
	}
	return boltStore{store}, nil
}

func loadValue[T any](b boltStore, key string) (value T, found bool, err error) {
	data, err := b.Get([]byte(key))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return value, false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &value, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return value, false, fmt.Errorf("read %s from %s: %w", key, boltFile, err)
	}
	return value, true, nil
}

func storeValue[T any](b boltStore, key string, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = b.Set([]byte(key), data)
	}
	if err != nil {
		return fmt.Errorf("write %s to %s: %w", key, boltFile, err)
	}
	return nil
}

// claim returns the directory's identity, which it makes on first use, and
// refuses a directory that is someone else's.
func claim(b boltStore, c Config) (identity, error) {
	format, found, err := loadValue[uint64](b, formatKey)
	if found {
		err = wire.CheckVersion(boltFile, format, boltFormat)
	}
	if err != nil {
		return identity{}, err
	}
	id, found, err := loadValue[identity](b, identityKey)
	switch {
	case err != nil:
		return identity{}, err
	case !found:
		return newIdentity(b, c)
	case c.Node != "" && c.Node != id.Member.Node:
		return identity{}, fmt.Errorf("it belongs to node %s, not %s", id.Member.Node, c.Node)
	case c.Cluster != "" && c.Cluster != id.Cluster:
		return identity{}, fmt.Errorf("it belongs to cluster %q, not %q", id.Cluster, c.Cluster)
	}
	return id, nil
}

func newIdentity(b boltStore, c Config) (identity, error) {
	entries, err := c.Host.FS.ReadDir(c.Dir)
	if err != nil {
		return identity{}, err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == walDir || e.Name() == snapshotsDir }) {
		return identity{}, fmt.Errorf("it holds a log or snapshots, but %s, which says whose they are, is missing or empty", boltFile)
	}
	id := identity{
		Member:  member{Node: cmp.Or(c.Node, DefaultNode), Incarnation: rand.Text()[:12]},
		Cluster: cmp.Or(c.Cluster, DefaultCluster),
	}
	if err := storeValue(b, formatKey, boltFormat); err != nil {
		return identity{}, err
	}
	return id, storeValue(b, identityKey, id)
}
