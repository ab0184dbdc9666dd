package groups

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/snapshots"
)

// logStore is the replica's share of the write-ahead log, as Raft's LogStore.
// The log is never empty, and starts at or before the latest snapshot.
type logStore struct{ *Replica }

// FirstIndex implements raft.LogStore.
func (s logStore) FirstIndex() (uint64, error) {
	first, _ := s.log.Bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s logStore) LastIndex() (uint64, error) {
	_, last := s.log.Bounds()
	if last == 0 {
		s.exitOn(wal.ErrClosed) // Raft would vote as if it had never logged anything.
	}
	return last, nil
}

// GetLog implements raft.LogStore.
func (s logStore) GetLog(index uint64, log *raft.Log) error {
	e, err := s.log.Get(index)
	if errors.Is(err, wal.ErrNotFound) {
		return raft.ErrLogNotFound
	}
	s.exitOn(err)
	*log = raft.Log{Index: e.Index, Term: e.Term, Type: raft.LogType(e.Kind), Data: e.Data}
	return nil
}

// StoreLog implements raft.LogStore.
func (s logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs returns before the entries are durable, so that the leader's fsync
// runs beside its followers'. Raft then counts the leader's copy too early, which
// is safe because nothing commits without an acknowledgement, and both
// serveAppend and the leader hold those back until their own log is durable.
// Where the leader's copy is a majority, or is about to be, it waits here.
func (s logStore) StoreLogs(logs []*raft.Log) error {
	entries := make([]wal.Entry, len(logs))
	for i, log := range logs {
		entries[i] = wal.Entry{Index: log.Index, Term: log.Term, Kind: uint8(log.Type), Data: log.Data}
	}
	s.exitOn(s.log.Append(entries))
	if l := s.leading.Load(); l != nil {
		l.growth.send()
	}
	if len(s.voters()) <= 1 || slices.ContainsFunc(logs, func(l *raft.Log) bool { return l.Type == raft.LogConfiguration }) {
		s.exitOn(s.log.Sync())
	}
	return nil
}

// DeleteRange is only ever asked to drop a conflicting suffix, since Raft's own
// compaction is switched off.
func (s logStore) DeleteRange(from, _ uint64) error {
	if applied := s.applied.Load(); from <= applied {
		s.exitOn(fmt.Errorf("refusing to drop entry %d, since entries up to %d are applied", from, applied))
	}
	s.exitOn(s.log.DropFrom(from))
	return nil
}

// snapshotStore lets Raft learn of the snapshot that the replica started from,
// and open the latest to send it.
type snapshotStore struct {
	replica *Replica
	initial *raft.SnapshotMeta
}

func snapshotMeta(info snapshots.Info, members membership) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, Index: info.Index, Term: info.Term, Size: info.Size,
		Configuration: members.Configuration, ConfigurationIndex: members.index,
	}
}

// List implements raft.SnapshotStore. Once started, Raft only wants something to Open.
func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	switch {
	case isClosed(s.replica.started):
		return []*raft.SnapshotMeta{{}}, nil
	case s.initial != nil:
		return []*raft.SnapshotMeta{s.initial}, nil
	}
	return nil, nil
}

// Open implements raft.SnapshotStore.
func (s snapshotStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	snapshot, err := s.replica.store.Latest()
	s.replica.exitOn(err)
	if snapshot == nil {
		return nil, nil, errors.New("there is no snapshot")
	}
	return snapshotMeta(snapshot.Info(), membership{}), outgoingSnapshot{snapshot}, nil
}

// Create implements raft.SnapshotStore.
func (snapshotStore) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errNotByRaft
}

// outgoingSnapshot passes through Raft to our InstallSnapshot, where io.Copy
// finds its WriteTo.
type outgoingSnapshot struct{ *snapshots.Snapshot }

func (outgoingSnapshot) Read([]byte) (int, error) { return 0, errNotByRaft }
