package groups

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

// firstTerm is the term of the bootstrap entry, and of a group that has stored none.
const firstTerm = 1

// ballot is a group's term and vote. They are stored together: see trap 5.
type ballot struct {
	// Seat is the incarnation that the ballot and the group's stores belong to.
	Seat      string `json:"seat"`
	Term      uint64 `json:"term"`
	VoteTerm  uint64 `json:"voteTerm"`
	Candidate string `json:"candidate"`
}

const (
	ballotsKey = "ballots"
	// restPerBallot spaces the writes, each of which encodes every ballot. Back to
	// back, they would take the CPU that the elections need.
	restPerBallot = 20 * time.Microsecond
)

// ballotBox keeps the ballots of all groups in one value, so that those which
// change at the same time share a transaction. One each would queue for longer
// than an election lasts when many groups vote at once, and none would finish.
type ballotBox struct {
	write   func(map[string]ballot) error
	writing sync.Mutex
	rested  time.Time // no write begins before it; under writing

	mu      sync.Mutex
	durable map[string]ballot // replaced, never changed
	next    *ballotWrite
}

type ballotWrite struct {
	changes map[string]ballot
	once    sync.Once
	err     error
}

func openBallotBox(b boltStore) (*ballotBox, error) {
	durable, _, err := loadValue[map[string]ballot](b, ballotsKey)
	return &ballotBox{durable: durable, write: func(all map[string]ballot) error { return storeValue(b, ballotsKey, all) }}, err
}

func (box *ballotBox) get(group string) ballot {
	box.mu.Lock()
	defer box.mu.Unlock()
	b := box.durable[group]
	b.Term = max(b.Term, firstTerm)
	return b
}

// put returns once the ballot is durable.
func (box *ballotBox) put(group string, b ballot) error {
	box.mu.Lock()
	if box.next == nil {
		box.next = &ballotWrite{changes: map[string]ballot{}}
	}
	w := box.next
	w.changes[group] = b
	box.mu.Unlock()
	w.once.Do(func() { w.err = box.commit(w) })
	return w.err
}

func (box *ballotBox) commit(w *ballotWrite) error {
	box.writing.Lock()
	defer box.writing.Unlock()
	time.Sleep(time.Until(box.rested))
	box.mu.Lock()
	box.next = nil
	all := make(map[string]ballot, len(box.durable)+len(w.changes))
	maps.Copy(all, box.durable)
	box.mu.Unlock()
	defer func() { box.rested = time.Now().Add(time.Duration(len(all)) * restPerBallot) }()
	maps.Copy(all, w.changes)
	if err := box.write(all); err != nil {
		return err
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	box.durable = all
	return nil
}

// stableStore is one replica's ballot, as Raft's StableStore.
type stableStore struct {
	replica  *Replica
	voteTerm uint64 // of the vote whose candidate comes next

	mu     sync.Mutex // held across a write, so that close waits for it
	closed bool
}

func (s *stableStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *stableStore) read() ballot { return s.replica.engine.ballots.get(s.replica.group) }

func (s *stableStore) write(b ballot) {
	r := s.replica
	r.awaitStart() // No election may begin before the observer is in place to see it.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		r.exitOn(ErrClosed)
	}
	r.exitOn(r.engine.ballots.put(r.group, b))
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
	b := s.read()
	b.VoteTerm, b.Candidate = s.voteTerm, string(value)
	s.write(b)
	return nil
}
