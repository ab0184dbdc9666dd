package entity

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/internal/journal"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// chore is a command for a shard itself. It runs on every replica, and reads the
// journal as it was before its entry. Its error halts the replica.
type chore[S any] func(*shard[S], processors.Entry, []byte) error

// The chores that a leader asks of its own shard.
const (
	deliveredOp = "_delivered"
	sweepOp     = "_sweep"
)

// delivered says that an outbox is done with up to a number.
type delivered struct {
	Queue   string
	Through uint64
}

// sweepLimit bounds the work of one sweep.
var sweepLimit = journal.Limit{Count: 2048, Bytes: 4 << 20}

func (d *Def[S]) declareChores() {
	d.Consume = addChore(d, "_consume", (*shard[S]).consume)
	d.Rewind = addChore(d, "_rewind", (*shard[S]).rewind)
	d.Forget = addChore(d, "_forget", (*shard[S]).forget)
	d.Retry = addChore(d, "_retry", (*shard[S]).retry)
	d.Discard = addChore(d, "_discard", (*shard[S]).discard)
	addChore(d, deliveredOp, (*shard[S]).delivered, Internal())
	addChore(d, sweepOp, (*shard[S]).sweep, Internal())
	for _, op := range []string{deliverOp, fireOp} {
		d.spec.Commands[op] = processors.Operation{ForEntity: true, Internal: true}
	}
}

func addChore[S, C any](d *Def[S], op string, apply func(*shard[S], processors.Entry, C) error, options ...processors.CommandOption) *processors.CommandOp[C, struct{}] {
	handle, err := processors.DeclareCommand[C, struct{}](d, &d.spec, op, false, options...)
	d.note(err)
	d.chores[op] = func(s *shard[S], e processors.Entry, data []byte) error {
		command, err := processors.UnmarshalPayload[C](data)
		if err != nil {
			return err
		}
		return apply(s, e, command)
	}
	return handle
}

func (s *shard[S]) readConsumers() error {
	consumers := []Consumer{}
	stored, err := s.journal.Get([]byte{consumersPrefix})
	for r := wire.Read(stored); r.Len() > 0; {
		consumers = append(consumers, Consumer{r.Text(), r.Uint(), Position{r.Uint(), r.Uint(), r.Uint()}})
	}
	s.consumers.Store(&consumers)
	return err
}

// editConsumer gives edit the list, and the place of the named consumer in it.
func (s *shard[S]) editConsumer(name string, edit func(all []Consumer, i int, found bool) []Consumer) error {
	all := slices.Clone(*s.consumers.Load())
	i, found := slices.BinarySearchFunc(all, name, func(c Consumer, name string) int { return strings.Compare(c.Name, name) })
	all = edit(all, i, found)
	s.consumers.Store(&all)
	var w wire.Writer
	for _, c := range all {
		w.Text(c.Name)
		w.Uint(c.Generation)
		w.Uint(c.Position.Epoch)
		w.Uint(c.Position.Term)
		w.Uint(c.Position.Offset)
	}
	if len(all) == 0 {
		s.draft.Delete([]byte{consumersPrefix})
	} else {
		s.draft.Put([]byte{consumersPrefix}, w)
	}
	return nil
}

func (s *shard[S]) consume(_ processors.Entry, c Consumer) error {
	return s.editConsumer(c.Name, func(all []Consumer, i int, found bool) []Consumer {
		switch {
		case c.Position.Offset > s.journal.Bounds(feedQueue).Pushed:
		case !found && len(all) < MaxConsumers:
			return slices.Insert(all, i, c)
		case found && all[i].Generation == c.Generation && all[i].Position.Offset < c.Position.Offset:
			all[i] = c
		}
		return all
	})
}

func (s *shard[S]) rewind(_ processors.Entry, c ConsumerName) error {
	return s.editConsumer(c.Name, func(all []Consumer, i int, found bool) []Consumer {
		if found {
			all[i] = Consumer{Name: c.Name, Generation: all[i].Generation + 1}
		}
		return all
	})
}

func (s *shard[S]) forget(_ processors.Entry, c ConsumerName) error {
	return s.editConsumer(c.Name, func(all []Consumer, i int, found bool) []Consumer {
		if found {
			return slices.Delete(all, i, i+1)
		}
		return all
	})
}

func (s *shard[S]) delivered(_ processors.Entry, d delivered) error {
	s.draft.Pop(d.Queue, d.Through)
	return nil
}

func (s *shard[S]) discard(_ processors.Entry, p ParkedNumber) error {
	if p.Number <= s.journal.Bounds(parkedQueue).Pushed {
		s.unparked[p.Number] = true
		s.draft.Remove(parkedQueue, p.Number)
	}
	return nil
}

func (s *shard[S]) retry(e processors.Entry, p ParkedNumber) error {
	items, err := s.journal.Items(parkedQueue, p.Number-1, journal.Limit{Count: 1, Bytes: 1})
	if len(items) == 0 || items[0].Number != p.Number || s.unparked[p.Number] {
		return err
	}
	m := readMessage(wire.Read(items[0].Value))
	m.rejection = nil
	s.push(outboxQueues+m.to.group, e.Epoch, m.encode())
	return s.discard(e, p)
}

// sweep forgets the keys that have expired, and erases what every consumer has passed.
func (s *shard[S]) sweep(e processors.Entry, _ struct{}) error {
	keys, err := s.journal.Items(keysQueue, s.draft.Bounds(keysQueue).Popped, sweepLimit)
	if err != nil {
		return err
	}
	for ; len(keys) > 0 && expired(keys[0], e.Elapsed); keys = keys[1:] {
		r := wire.Read(keys[0].Value)
		r.Int()
		s.draft.Delete(r.Rest())
		s.draft.Pop(keysQueue, keys[0].Number)
	}
	erasures, err := s.journal.Items(erasureQueue, s.draft.Bounds(erasureQueue).Popped, sweepLimit)
	if err != nil {
		return err
	}
	left := sweepLimit
	for _, item := range erasures {
		if !s.consumed(item) || left.Count <= 0 || left.Bytes <= 0 {
			break
		}
		if finished, err := s.erase(item, &left); !finished {
			return err
		}
		s.draft.Pop(erasureQueue, item.Number)
	}
	return nil
}

func expired(key journal.Item, elapsed time.Duration) bool {
	return time.Duration(wire.Read(key.Value).Int()) < elapsed
}

func (s *shard[S]) consumed(item journal.Item) bool {
	slowest := uint64(math.MaxUint64)
	for _, c := range *s.consumers.Load() {
		slowest = min(slowest, c.Position.Offset)
	}
	return decodeErasure(item.Value).offset <= slowest
}

// erase leaves what it has no room for to a later sweep.
func (s *shard[S]) erase(item journal.Item, left *journal.Limit) (finished bool, _ error) {
	job := decodeErasure(item.Value)
	events, more, err := readEvents(s.journal, job.id, job.after, job.before, *left)
	if len(events) == 0 || err != nil {
		return err == nil, err
	}
	// There is no more than one of these for thousands of events.
	milestones, err := s.journal.Scan(milestoneKey(job.id, events[len(events)-1].version), milestoneKey(job.id, job.after), sweepLimit)
	if err != nil {
		return false, err
	}
	for _, milestone := range milestones {
		s.draft.Delete(milestone.Key)
	}
	for _, e := range events {
		if e.form == whole {
			s.draft.Put(eventKey(job.id, e.version), event{form: erased, time: e.time, name: e.name}.encode())
		}
		job.after, left.Count, left.Bytes = e.version, left.Count-1, left.Bytes-len(e.data)
	}
	s.draft.Purge(recordKey(job.id, 0, ""), recordKey(job.id, 0xFF, ""))
	if more {
		item.Value = job.encode()
		s.draft.Rewrite(erasureQueue, item)
	}
	return !more, nil
}
