package groups

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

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
		s.must(wal.ErrClosed) // Raft would vote as if it had never logged anything.
	}
	return last, nil
}

// GetLog implements raft.LogStore.
func (s logStore) GetLog(index uint64, log *raft.Log) error {
	e, err := s.log.Get(index)
	if errors.Is(err, wal.ErrNotFound) {
		return raft.ErrLogNotFound
	}
	s.must(err)
	*log = raft.Log{Index: e.Index, Term: e.Term, Type: raft.LogType(e.Kind), Data: e.Data}
	return nil
}

// StoreLog implements raft.LogStore.
func (s logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs returns before the entries are durable, so that the leader's fsync
// runs beside its followers'. Raft then counts the leader's copy too early, which
// is safe because nothing commits without an acknowledgement, and both
// serveAppend and AppendEntries hold those back until their own log is durable.
// Where the leader's copy is a majority, or is about to be, it waits here.
func (s logStore) StoreLogs(logs []*raft.Log) error {
	entries := make([]wal.Entry, len(logs))
	for i, log := range logs {
		entries[i] = wal.Entry{Index: log.Index, Term: log.Term, Kind: uint8(log.Type), Data: log.Data}
	}
	s.must(s.log.Append(entries))
	if len(s.voters()) <= 1 || slices.ContainsFunc(logs, func(l *raft.Log) bool { return l.Type == raft.LogConfiguration }) {
		s.must(s.log.Sync())
	}
	return nil
}

// DeleteRange is only ever asked to drop a conflicting suffix, since Raft's own
// compaction is switched off.
func (s logStore) DeleteRange(from, _ uint64) error {
	if applied := s.applied.Load(); from <= applied {
		s.must(fmt.Errorf("refusing to drop entry %d, since entries up to %d are applied", from, applied))
	}
	s.must(s.log.DropFrom(from))
	return nil
}

// firstTerm is the term of the bootstrap entry, and of a group that has stored none.
const firstTerm = 1

// ballot is a group's term and vote. It is one stored value: see trap 5.
type ballot struct {
	Term      uint64 `json:"term"`
	VoteTerm  uint64 `json:"voteTerm"`
	Candidate string `json:"candidate"`
}

// stableStore is the replica's share of the bolt file, as Raft's StableStore.
type stableStore struct {
	replica *Replica

	mu       sync.Mutex // held across a write, so that close waits for it
	stored   ballot
	voteTerm uint64 // of the vote whose candidate comes next
	closed   bool
}

func openStableStore(r *Replica) (*stableStore, error) {
	s := &stableStore{replica: r}
	var err error
	s.stored, _, err = loadValue[ballot](r.engine.bolt, s.key())
	s.stored.Term = max(s.stored.Term, firstTerm)
	return s, err
}

func (s *stableStore) key() string { return "ballot/" + s.replica.group }

func (s *stableStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *stableStore) read() ballot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored
}

func (s *stableStore) write(b ballot) {
	r := s.replica
	// No election may begin before the observer is in place to see it.
	select {
	case <-r.started:
	case <-r.ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		r.must(ErrClosed)
	}
	r.must(storeValue(r.engine.bolt, s.key(), b))
	s.stored = b
}

// The keys that Raft uses.
const (
	keyTerm      = "CurrentTerm"
	keyVoteTerm  = "LastVoteTerm"
	keyCandidate = "LastVoteCand"
)

func unknownKey(key []byte) error { return fmt.Errorf("unknown stable key %q", key) }

// GetUint64 implements raft.StableStore.
func (s *stableStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case keyTerm:
		return s.read().Term, nil
	case keyVoteTerm:
		return s.read().VoteTerm, nil
	}
	return 0, unknownKey(key)
}

// Get implements raft.StableStore.
func (s *stableStore) Get(key []byte) ([]byte, error) {
	if string(key) != keyCandidate {
		return nil, unknownKey(key)
	}
	if candidate := s.read().Candidate; candidate != "" {
		return []byte(candidate), nil
	}
	return nil, nil
}

// SetUint64 implements raft.StableStore.
func (s *stableStore) SetUint64(key []byte, value uint64) error {
	switch b := s.read(); string(key) {
	case keyTerm:
		if b.Term != value {
			b.Term = value
			s.write(b)
		}
	case keyVoteTerm:
		s.voteTerm = value
	default:
		return unknownKey(key)
	}
	return nil
}

// Set implements raft.StableStore.
func (s *stableStore) Set(key, value []byte) error {
	if string(key) != keyCandidate {
		return unknownKey(key)
	}
	s.write(ballot{Term: s.read().Term, VoteTerm: s.voteTerm, Candidate: string(value)})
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
	s.replica.must(err)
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
