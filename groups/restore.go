package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/processors"
)

// Restore makes a cluster of one from a backup. The root package's Restore explains it.
func Restore(ctx context.Context, config Config, r io.Reader, progress func(Progress)) (BackupInfo, error) {
	bolt, err := config.reserveForRestore()
	if err != nil {
		return BackupInfo{}, fmt.Errorf("data directory %s: %w", config.Dir, err)
	}
	defer bolt.Close()
	backup, err := openBackup(interruptible{ctx, r}, progress)
	if err != nil {
		return BackupInfo{}, err
	}
	h := backup.header
	birth, err := config.newRebirth(cmp.Or(config.Node, defaultNode), cmp.Or(config.Cluster, h.Cluster), h.Epoch, cmp.Or(config.Replication, h.Replication), h.Definitions)
	if err != nil {
		return BackupInfo{}, err
	}
	logs, err := wal.Open(config.Host.FS, filepath.Join(config.Dir, walDir), wal.Options{})
	if err != nil {
		return BackupInfo{}, err
	}
	defer logs.Close()
	for _, g := range h.Groups {
		if err := config.restoreGroup(g, backup, birth, logs.Log(g.Name)); err != nil {
			return BackupInfo{}, fmt.Errorf("restore %s: %w", g.Name, err)
		}
	}
	info, err := backup.end()
	if err != nil {
		return BackupInfo{}, err
	}
	return info, birth.commit(bolt, logs)
}

// reserveForRestore locks a directory that is empty or holds an unfinished
// restore, and leaves it empty and marked.
func (c Config) reserveForRestore() (bolt boltStore, err error) {
	entries, err := c.Host.FS.ReadDir(c.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bolt, err
	}
	errNotEmpty := processors.Invalid.Errorf("it is not empty; a backup is restored only into a new directory")
	hasBolt := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == boltFile })
	hasData := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), boltFile) && e.Name() != "lost+found" })
	if hasData && !hasBolt {
		return bolt, errNotEmpty
	}
	if bolt, err = openBolt(c.Host.FS, c.Dir); err != nil {
		return bolt, err
	}
	id, found, err := loadValue[identity](bolt, identityKey)
	if err == nil && (found || hasData) && id.Unfinished != restoring {
		err = errNotEmpty
	}
	if err == nil {
		err = c.beginRestore(bolt)
	}
	if err != nil {
		_ = bolt.Close()
	}
	return bolt, err
}

func (c Config) beginRestore(bolt boltStore) error {
	if err := storeValue(bolt, formatKey, boltFormat); err != nil {
		return err
	}
	if err := storeValue(bolt, identityKey, identity{Unfinished: restoring}); err != nil {
		return err
	}
	fsys := c.Host.FS
	return errors.Join(fsys.RemoveAll(filepath.Join(c.Dir, walDir)), fsys.RemoveAll(filepath.Join(c.Dir, snapshotsDir)), fsys.SyncDir(c.Dir))
}

// restoreGroup starts the log at the snapshot, as alignLog would. So a node that
// joins is always sent the snapshot, and its own first entry counts for nothing.
func (c Config) restoreGroup(g BackupGroup, backup *backupReader, birth rebirth, log *wal.Log) error {
	store, err := c.openSnapshots(g.Name)
	if err != nil {
		return err
	}
	defer store.Close()
	spool, err := store.Receive()
	if err != nil {
		return err
	}
	defer spool.Abort()
	if err := backup.copyGroup(spool); err != nil {
		return err
	}
	info, err := spool.Commit()
	if err != nil {
		return err
	}
	if info.Index != g.Index || info.Term != g.Term {
		return backup.damaged("a snapshot is not the one that the header lists")
	}
	if err := log.Reset(wal.Entry{Index: g.Index, Term: g.Term, Kind: uint8(raft.LogNoop)}); err != nil {
		return err
	}
	return birth.takeOver(g.Name, log, g.Index, g.Term)
}

// interruptible is a reader that fails once its context has ended.
type interruptible struct {
	ctx context.Context
	in  io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}
