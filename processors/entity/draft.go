package entity

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// A decision's changes are a list of these, each with two fields of bytes.
const (
	putChange    = iota + 1 // key, and value or nothing
	pushChange              // queue, item
	appendChange            // id and version, event
)

// draft is a decision in the making.
type draft[S any] struct {
	*live[S]
	turn *processors.Turn

	changes wire.Writer
	events  []event
	records []record
}

// record has no value if it is deleted.
type record struct {
	key   string
	value []byte
}

// cause is why a handler runs.
type cause struct {
	sender                 Address
	causation, correlation string
}

// unreadable is the journal's failure, which is no reason to reject a command.
type unreadable struct{ error }

// attempt runs a handler and carries out its effect. If either fails, the
// decision has their error, and the draft is as it was.
func (d *draft[S]) attempt(why cause, decide func(Context) (verdict, error)) (decision processors.Decision, _ error) {
	before := *d
	at := Context{ID: d.id, Version: d.now.version, Time: d.turn.Time, Sender: why.sender, Correlation: why.correlation}
	if at.Time.Before(d.now.time) {
		at.Time = d.now.time
	}
	declined := false // by the handler, which leaves the state alone
	err := recovering(func() error {
		v, err := decide(at)
		if declined = err != nil; declined {
			return err
		}
		decision.Result, err = d.carryOut(v, why, at.Time)
		return err
	})
	if err == nil {
		return decision, nil
	}
	*d = before
	d.awake = declined // Or else the state may hold a part of the effect, and is replayed.
	if _, ok := errors.AsType[unreadable](err); ok {
		return processors.Decision{}, err
	}
	if bad, ok := errors.AsType[malformed](err); ok {
		return processors.Decision{Err: processors.AsError(bad.error, processors.Invalid)}, nil
	}
	return processors.Decision{Err: processors.Reject(err)}, nil
}

func (d *draft[S]) carryOut(v verdict, why cause, now time.Time) (result []byte, err error) {
	if v.effect.err != nil {
		return nil, v.effect.err
	}
	size := 0
	for _, s := range v.effect.steps() {
		if size += len(s.data) + stepOverhead; size > MaxEffect {
			return nil, fmt.Errorf("its effect is over the limit of %d bytes", MaxEffect)
		}
		if err := d.take(s, why, now); err != nil {
			return nil, fmt.Errorf("%v: %w", s, err)
		}
	}
	if d.now.wantsCaching() {
		d.cacheState()
	}
	if len(v.reply) > processors.MaxPayload {
		return nil, fmt.Errorf("its reply has %d bytes; the limit is %d", len(v.reply), processors.MaxPayload)
	} else if v.reply != nil {
		return v.reply, nil
	}
	return processors.Marshal(Receipt{d.now.version})
}

// stepOverhead is what each step counts for beside its payload.
const stepOverhead = 64

func (d *draft[S]) take(s step, why cause, now time.Time) error {
	if err := s.checkOwner(d.shard.def.name); err != nil {
		return err
	}
	e := event{version: d.now.version + 1, time: now, name: s.name, causation: why.causation, correlation: why.correlation, data: s.data}
	switch s.kind {
	case emitting:
		return d.append(e)
	case deleting:
		e.form, e.data = tombstone, binary.AppendUvarint(nil, d.now.deleted)
		err := d.append(e)
		d.cacheState() // The old one must go.
		return errors.Join(err, d.disarm(func(timer) bool { return true }))
	case sending:
		self := d.mailbox()
		causation := self.String() + "@" + strconv.FormatUint(d.now.version, 10)
		d.send(message{from: self, to: s.to, op: s.name, causation: causation, correlation: why.correlation, data: s.data})
		return nil
	case cancelling:
		return d.disarm(func(t timer) bool { return t.name == s.timer })
	}
	if s.due.IsZero() {
		s.due = now.Add(s.delay)
	}
	// Rounding up keeps a timer from firing early.
	return d.arm(timer{s.timer, dueAt(s.due.Add(time.Microsecond - 1)), s.name, why.correlation, s.data})
}

func (d *draft[S]) mailbox() mailbox { return mailbox{Address{d.shard.def.name, d.id}, d.shard.group} }

// append folds the event's bytes, as every replay will.
func (d *draft[S]) append(e event) error {
	place := make(wire.Writer, 0, len(d.id)+12)
	place.Text(d.id)
	place.Uint(e.version)
	d.change(appendChange, place, e.encode())
	d.events = append(d.events, e)
	return d.shard.def.advance(&d.now, e)
}

// cacheState drops the cache if the state cannot be kept in it.
func (d *draft[S]) cacheState() {
	now := &d.now
	state, err := processors.MarshalState(&now.state)
	var value []byte
	if err == nil && len(state) <= maxCachedState {
		value = cachedState{d.shard.def.shape, now.version, now.deleted, now.time, state}.encode()
	}
	if now.version%milestoneEvery < uint64(now.uncached) {
		d.change(putChange, milestoneKey(d.id, now.version), value)
	}
	now.uncached, now.uncachedBytes, now.cachedBytes = 0, 0, len(state)
	d.change(putChange, recordKey(d.id, cacheRecord, ""), value)
}

func (d *draft[S]) send(m message) { d.push(outboxQueues+m.destination().group, m.encode()) }

func (d *draft[S]) timers() ([]timer, error) {
	stored, err := d.get(recordKey(d.id, timersRecord, ""))
	if err != nil {
		return nil, err
	}
	return decodeTimers(stored)
}

func (d *draft[S]) arm(t timer) error {
	if err := d.disarm(func(other timer) bool { return other.name == t.name }); err != nil {
		return err
	}
	timers, err := d.timers()
	if err != nil {
		return err
	}
	stored := encodeTimers(append(timers, t))
	if len(timers) >= MaxTimers || len(stored) > MaxEffect {
		return fmt.Errorf("an entity may have %d timers, of %d bytes in all", MaxTimers, MaxEffect)
	}
	d.change(putChange, t.indexKey(d.id), []byte{1})
	d.put(recordKey(d.id, timersRecord, ""), stored)
	return nil
}

func (d *draft[S]) disarm(unwanted func(timer) bool) error {
	timers, err := d.timers()
	count := len(timers)
	timers = slices.DeleteFunc(timers, func(t timer) bool {
		if unwanted(t) {
			d.change(putChange, t.indexKey(d.id), nil)
		}
		return unwanted(t)
	})
	if len(timers) < count {
		d.put(recordKey(d.id, timersRecord, ""), encodeTimers(timers))
	}
	return err
}

// get reads one of the entity's own records.
func (d *draft[S]) get(key []byte) ([]byte, error) {
	for _, r := range slices.Backward(d.records) {
		if r.key == string(key) {
			return r.value, nil
		}
	}
	if r, ok := d.live.records[string(key)]; ok {
		return r.value, nil
	}
	value, err := d.shard.journal.Get(key)
	if err != nil {
		return nil, unreadable{err}
	}
	return value, nil
}

// put writes a record that get may be asked for. Only its last value is logged.
func (d *draft[S]) put(key, value []byte) {
	d.records = slices.DeleteFunc(slices.Clone(d.records), func(r record) bool { return r.key == string(key) })
	d.records = append(d.records, record{string(key), value})
}

func (d *draft[S]) push(queue string, item []byte) { d.change(pushChange, []byte(queue), item) }

func (d *draft[S]) change(kind byte, where, what []byte) {
	d.changes = slices.Grow(d.changes, len(where)+len(what)+8)
	d.changes.Byte(kind)
	d.changes.Bytes(where)
	d.changes.Bytes(what)
}

// finish returns all the changes.
func (d *draft[S]) finish() []byte {
	for _, r := range d.records {
		d.change(putChange, []byte(r.key), r.value)
	}
	return d.changes
}
