package entity

import (
	"fmt"
	"math"
	"strings"

	"github.com/troupe/troupe/internal/journal"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// maxPageBytes leaves room under processors.MaxAnswer for one more record.
const maxPageBytes = 2 << 20

func (d *Def[S]) declareReads() {
	var errs [5]error
	d.State, errs[0] = addQuery(d, "_state", (*shard[S]).state, true)
	d.History, errs[1] = addQuery(d, "_history", (*shard[S]).history, true)
	d.Feed, errs[2] = addQuery(d, "_feed", (*shard[S]).feed, false)
	d.Status, errs[3] = addQuery(d, "_status", (*shard[S]).status, false)
	d.Parked, errs[4] = addQuery(d, "_parked", (*shard[S]).parked, false)
	for _, err := range errs {
		if len(d.mistakes) == 0 { // It would only repeat what is wrong with S.
			d.note(err)
		}
	}
}

func (s *shard[S]) state(id string, asOf AsOf) (Snapshot[S], error) {
	then, err := s.def.recall(s.journal, id, asOf)
	return Snapshot[S]{then.version, then.time, then.state}, err
}

func (s *shard[S]) history(id string, request HistoryRequest) (History, error) {
	events, more, err := readEvents(s.journal, id, request.After, math.MaxUint64, journal.Limit{Count: request.Limit.count(), Bytes: maxPageBytes})
	history := History{Records: make([]Record, len(events))}
	for i := 0; i < len(events) && err == nil; i++ {
		history.Records[i], err = s.record(id, events[i])
	}
	if more && err == nil {
		var next []byte
		next, err = s.journal.Get(eventKey(id, events[len(events)-1].version+1))
		history.More = next != nil
	}
	return history, trouble(err)
}

// trouble marks an error as this replica's own.
func trouble(err error) error {
	if err != nil {
		return processors.Halt(err)
	}
	return nil
}

func (s *shard[S]) record(id string, stored event) (Record, error) {
	e, err := s.def.modernize(stored)
	r := Record{ // A causation may hold an idempotency key, which may be any bytes.
		Entity: id, Version: e.version, Event: e.name, Deleted: e.form == tombstone, Erased: e.form == erased,
		Time: e.time, Causation: strings.ToValidUTF8(e.causation, "\uFFFD"), Correlation: e.correlation,
	}
	if e.form == whole {
		r.Data = e.data
	}
	return r, err
}

func (s *shard[S]) feed(_ string, request FeedRequest) (Page, error) {
	after, err := s.locate(request)
	if err != nil {
		return Page{}, err
	}
	page := Page{Records: []Record{}, Next: after, End: s.journal.Bounds(feedQueue).Pushed}
	items, err := s.journal.Items(feedQueue, after.Offset, journal.Limit{Count: request.Limit.count(), Bytes: maxPageBytes})
	for size := 0; len(items) > 0 && size < maxPageBytes && err == nil; items = items[1:] {
		var record Record
		record, err = s.recordAt(items[0])
		page.Records, page.Next, size = append(page.Records, record), record.Position, size+len(record.Data)
	}
	return page, trouble(err)
}

// locate returns the position that a request goes on from, if the feed has it.
func (s *shard[S]) locate(request FeedRequest) (Position, error) {
	p := request.After
	if p.Offset == 0 {
		return Position{}, nil
	}
	items, err := s.journal.Items(feedQueue, p.Offset-1, journal.Limit{Count: 1, Bytes: 1})
	switch {
	case err != nil:
		return p, trouble(err)
	case len(items) == 0:
		return p, fmt.Errorf("%w: %s has not reached offset %d; was the cluster restored?", ErrLostPosition, s.group, p.Offset)
	}
	_, _, found := readFeedItem(items[0])
	if (found.Epoch != p.Epoch || p.Term != 0 && found.Term != p.Term) && !request.AnyEpoch {
		return p, fmt.Errorf("%w: offset %d of %s is from epoch %d and term %d, not %d and %d; was the cluster restored?",
			ErrLostPosition, p.Offset, s.group, found.Epoch, found.Term, p.Epoch, p.Term)
	}
	return found, nil
}

func readFeedItem(item journal.Item) (id string, version uint64, p Position) {
	r := wire.Read(item.Value)
	return r.Text(), r.Uint(), Position{item.Epoch, r.Uint(), item.Number}
}

func (s *shard[S]) recordAt(item journal.Item) (Record, error) {
	id, version, position := readFeedItem(item)
	stored, err := s.journal.Get(eventKey(id, version))
	if err != nil {
		return Record{}, err
	}
	e, err := decodeEvent(version, stored)
	if err != nil {
		return Record{}, err
	}
	if _, known := s.def.events[e.name]; e.form == whole && !known { // A projection would pass over it in silence.
		return Record{}, fmt.Errorf("version %d of %q: %w", version, id, unknownEvent(e.name))
	}
	record, err := s.record(id, e)
	record.Position = position
	return record, err
}

func (s *shard[S]) status(string, struct{}) (Status, error) {
	status := Status{End: s.journal.Bounds(feedQueue).Pushed, Consumers: *s.consumers.Load(), Outbox: map[string]uint64{}}
	for queue, bounds := range s.journal.Queues() {
		if group, isOutbox := strings.CutPrefix(queue, outboxQueues); isOutbox && bounds.Pushed > bounds.Popped {
			status.Outbox[group] = bounds.Pushed - bounds.Popped
		}
	}
	return status, nil
}

func (s *shard[S]) parked(_ string, request ParkedRequest) ([]Parked, error) {
	items, err := s.journal.Items(parkedQueue, request.After, journal.Limit{Count: request.Limit.count(), Bytes: maxPageBytes})
	all := make([]Parked, len(items))
	for i, item := range items {
		m := readMessage(wire.Read(item.Value))
		all[i] = Parked{item.Number, m.from.Address, m.to.Address, m.op, m.data, m.rejection.Message}
	}
	return all, trouble(err)
}
