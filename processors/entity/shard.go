package entity

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/journal"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// shard is one replica's processor. Applying a decision runs no user's code, and reads nothing.
type shard[S any] struct {
	def       *Def[S]
	group     string
	journal   *journal.Journal
	consumers atomic.Pointer[[]Consumer] // sorted by name, and never changed in place
	agenda    agenda
	replays   longReplays[S]
	setbacks  setbacks

	// These hold what the entry under way has done.
	draft    *journal.Draft
	news     news
	unparked map[uint64]bool
	scratch  []byte
}

var _ interface {
	processors.Host
	processors.Durable
	processors.Committer
} = (*shard[struct{}])(nil)

// New implements processors.Definition.
func (d *Def[S]) New(replica processors.Replica) (processors.Processor, error) {
	s := &shard[S]{def: d, group: replica.Group, agenda: newAgenda(), news: noNews(), unparked: map[uint64]bool{}}
	s.replays.byID, s.setbacks.spans = map[string]*longReplay[S]{}, map[chance]span{}
	var opened atomic.Bool
	j, err := journal.Open(host.Host{FS: replica.FS}.OrReal().FS, replica.Dir, func(err error) {
		if replica.Fail != nil && opened.Load() {
			replica.Fail(asDamage(err))
		}
	})
	if err != nil {
		return nil, asDamage(err)
	}
	opened.Store(true)
	s.journal, s.draft = j, j.NewDraft()
	if err := s.readConsumers(); err != nil {
		return nil, errors.Join(asDamage(err), j.Close())
	}
	return s, nil
}

// asDamage has a damaged journal refilled from the replica's peers.
func asDamage(err error) error {
	if errors.Is(err, journal.ErrDamaged) {
		return fmt.Errorf("%w: %w", snapshots.ErrDamaged, err)
	}
	return err
}

// Apply implements processors.Processor.
func (s *shard[S]) Apply(e processors.Entry, op string, data []byte) (result []byte, err error) {
	chore, known := s.def.chores[op]
	switch {
	case e.Replayed:
	case op == processors.DecisionOp:
		err = s.applyChanges(e, data)
	case known:
		err = chore(s, e, data)
	default:
		err = fmt.Errorf("this build of %q has no command %q", s.def.name, op)
	}
	if err != nil {
		return nil, processors.Halt(err)
	}
	return done, nil
}

// done is the result of every chore. None depends on the state, since a replay could not repeat it.
var done = []byte("{}")

func (s *shard[S]) applyChanges(e processors.Entry, changes []byte) error {
	r := wire.Read(changes)
	for r.Len() > 0 {
		switch kind, where, what := r.Byte(), r.Bytes(), r.Bytes(); {
		case r.Err() != nil:
		case kind == putChange && len(what) == 0:
			s.draft.Delete(where)
		case kind == putChange:
			s.draft.Put(where, what)
			if bytes.HasPrefix(where, []byte{duePrefix}) {
				s.news.due = min(s.news.due, dueTime(binary.BigEndian.Uint64(where[1:])))
			}
		case kind == pushChange:
			s.push(string(where), e.Epoch, what)
		case kind == appendChange && len(what) > 0:
			s.append(e, where, what)
		default:
			return fmt.Errorf("a decision has a change of kind %d, which this binary does not know: run a newer Troupe", kind)
		}
	}
	return r.End()
}

func (s *shard[S]) push(queue string, epoch uint64, item []byte) {
	s.draft.Push(queue, epoch, item)
	if strings.HasPrefix(queue, outboxQueues) {
		s.news.outboxes[queue] = true
	}
}

func (s *shard[S]) append(e processors.Entry, place, stored []byte) {
	r := wire.Read(place)
	id, version := r.Text(), r.Uint()
	s.draft.Put(eventKey(id, version), stored)
	s.scratch = binary.AppendUvarint(append(s.scratch[:0], place...), e.Term)
	offset := s.draft.Push(feedQueue, e.Epoch, s.scratch)
	if form(stored[0]) != tombstone {
		s.scratch = append(strconv.AppendUint(append(s.scratch[:0], `{"version":`...), version, 10), '}')
		e.Record(id, s.scratch)
		return
	}
	deletion, _ := decodeEvent(version, stored)
	s.draft.Push(erasureQueue, e.Epoch, erasure{offset, id, wire.Read(deletion.data).Uint(), version}.encode())
	e.Record(id, nil)
}

// Commit implements processors.Committer.
func (s *shard[S]) Commit(index uint64) error {
	if err := s.draft.Commit(index); err != nil {
		return err
	}
	s.agenda.add(&s.news)
	clear(s.unparked)
	return nil
}

// Query implements processors.Processor.
func (s *shard[S]) Query(op string, data []byte) ([]byte, error) {
	answer, known := s.def.queries[op]
	if !known {
		return nil, processors.NotFound.Errorf("%q has no query %.80q", s.def.name, op)
	}
	if !s.def.spec.Queries[op].ForEntity {
		return answer(s, "", data)
	}
	envelope, err := processors.DecodeEnvelope(data)
	if err != nil {
		return nil, processors.Invalid.Errorf("%s: %v", op, err)
	}
	return answer(s, envelope.Entity, envelope.Payload)
}

// Applied implements processors.Durable.
func (s *shard[S]) Applied() uint64 { return s.journal.Applied() }

// Flush implements processors.Durable.
func (s *shard[S]) Flush() error { return s.journal.Flush() }

// Close implements io.Closer.
func (s *shard[S]) Close() error { return s.journal.Close() }

// Snapshots implements processors.Processor.
func (s *shard[S]) Snapshots() []snapshots.Operation {
	return []snapshots.Operation{
		{Name: "journal", Capture: s.captureJournal, Load: s.loadJournal},
		// Replicas lay their tables out differently, so they compare what was written to them.
		{Name: "digest", Canonical: true, Capture: s.captureDigest, Load: func(*snapshots.Reader) error { return nil }},
	}
}

func (s *shard[S]) captureJournal() (snapshots.Save, error) {
	checkpoint, err := s.journal.Checkpoint()
	return func(w *snapshots.Writer) (err error) {
		for _, path := range checkpoint.Paths {
			if err == nil {
				err = w.Link(filepath.Base(path), path, nil)
			}
		}
		return errors.Join(err, checkpoint.Release())
	}, err
}

func (s *shard[S]) loadJournal(r *snapshots.Reader) error {
	var names []string
	for _, file := range r.Files() {
		names = append(names, file.Name)
	}
	if err := s.journal.Replace(names, r.Open); err != nil {
		return asDamage(err)
	}
	return s.readConsumers()
}

func (s *shard[S]) captureDigest() (snapshots.Save, error) { //nolint:unparam // It is an Operation's Capture.
	digest := s.journal.Digest()
	return func(w *snapshots.Writer) error {
		file, err := w.Create("digest", nil)
		if err == nil {
			_, err = fmt.Fprintln(file, digest)
		}
		return err
	}, nil
}
