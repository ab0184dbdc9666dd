package groups

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshots"
)

// What a data directory holds.
const (
	boltFile     = "raft.db"
	walDir       = "wal"
	snapshotsDir = "snapshots"
	stateDir     = "state"
	damagedDir   = "damaged"
)

const (
	// boltFormat covers every value in the bolt file.
	boltFormat   = 1
	formatKey    = "format"
	identityKey  = "identity"
	directoryKey = "directory"

	// defaultNode is the id of a new node that was given none.
	defaultNode = "n1"
	// DefaultCluster is the name of a new cluster that was given none.
	DefaultCluster = "default"
)

// boltKeys are all in the file from its creation, so that none can go missing unseen.
var boltKeys = []string{formatKey, identityKey, directoryKey, ballotsKey, recoveryKey}

// identity says whose a data directory is.
type identity struct {
	Member  member `json:"member"`
	Cluster string `json:"cluster"`
	// Charter is nil until the cluster is founded.
	Charter *charter `json:"charter"`
	// Readmit says that it was in a cluster, and has set its data aside as damaged.
	Readmit bool `json:"readmit,omitzero"`
	// Unfinished is set while a restore or a recovery rewrites the directory.
	Unfinished overhaul `json:"unfinished,omitzero"`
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
		return id, fmt.Errorf("it belongs to node %s, not %s", id.Member.Node, c.Node)
	case c.Cluster != "" && c.Cluster != id.Cluster:
		return id, fmt.Errorf("it belongs to cluster %q, not %q", id.Cluster, c.Cluster)
	}
	return id, nil
}

func newToken() string { return rand.Text()[:12] }

func newMember(node string) member { return member{node, newToken()} }

func newIdentity(b boltStore, c Config) (identity, error) {
	entries, err := c.Host.FS.ReadDir(c.Dir)
	if err != nil {
		return identity{}, err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == walDir || e.Name() == snapshotsDir }) {
		return identity{}, fmt.Errorf("it holds a log or snapshots, but %s, which says whose they are, is missing or empty", boltFile)
	}
	id := identity{
		Member:  newMember(cmp.Or(c.Node, defaultNode)),
		Cluster: cmp.Or(c.Cluster, DefaultCluster),
	}
	if err := storeValue(b, formatKey, boltFormat); err != nil {
		return identity{}, err
	}
	return id, storeValue(b, identityKey, id)
}

func (c Config) openSnapshots(group string) (*snapshots.Store, error) {
	return snapshots.OpenStore(c.Host.FS, filepath.Join(c.Dir, snapshotsDir, group))
}

// dropSnapshotDrafts frees what it can; opening a store removes its drafts.
func (c Config) dropSnapshotDrafts() {
	groups, _ := c.Host.FS.ReadDir(filepath.Join(c.Dir, snapshotsDir))
	for _, group := range groups {
		if store, err := c.openSnapshots(group.Name()); err == nil {
			_ = store.Close()
		}
	}
}
