package entity

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// This file is the layout of a shard's journal; journal.Format is its version.

// The first bytes of keys.
const (
	consumersPrefix = 'c' // one record
	duePrefix       = 'd' // time, id, 0, timer name: an index of all timers
	entityPrefix    = 'e' // id, 0, and one of the kinds below
)

// The kinds of an entity's records.
const (
	cacheRecord     = 'c'
	eventRecord     = 'e' // version
	inboxRecord     = 'i' // group: the stamp of the last message from it
	keyRecord       = 'k' // idempotency key
	milestoneRecord = 'm' // version, newest first: a cached state that is kept
	timersRecord    = 't'
)

// The queues.
const (
	feedQueue    = "feed"     // id, version and term of each event
	keysQueue    = "keys"     // expiry and record of each idempotency key
	erasureQueue = "erasures" // the events that tombstones have left to erase
	parkedQueue  = "parked"
	outboxQueues = "to/" // and a group
)

func recordKey(id string, kind byte, name string) []byte {
	key := make([]byte, 0, len(id)+len(name)+3+8)
	return append(append(append(append(key, entityPrefix), id...), 0, kind), name...)
}

func eventKey(id string, version uint64) []byte {
	return binary.BigEndian.AppendUint64(recordKey(id, eventRecord, ""), version)
}

func milestoneKey(id string, version uint64) []byte {
	return binary.BigEndian.AppendUint64(recordKey(id, milestoneRecord, ""), ^version)
}

// dueTime is in microseconds since 1970.
type dueTime uint64

func dueAt(t time.Time) dueTime { return dueTime(max(0, t.UnixMicro())) }

func (t dueTime) key() []byte { return binary.BigEndian.AppendUint64([]byte{duePrefix}, uint64(t)) }

type form byte

const (
	whole     form = iota
	tombstone      // its data is the version of the one before, if any
	erased
)

type event struct {
	version                      uint64 // in its key
	form                         form
	time                         time.Time
	name, causation, correlation string
	data                         []byte
}

func (e event) encode() []byte {
	w := make(wire.Writer, 0, 16+len(e.name)+len(e.causation)+len(e.correlation)+len(e.data))
	w.Byte(byte(e.form))
	w.Int(e.time.UnixNano())
	w.Text(e.name)
	w.Text(e.causation)
	w.Text(e.correlation)
	return append(w, e.data...)
}

func decodeEvent(version uint64, data []byte) (event, error) {
	r := wire.Read(data)
	return event{version, form(r.Byte()), time.Unix(0, r.Int()).UTC(), r.Text(), r.Text(), r.Text(), r.Rest()}, r.End()
}

// cachedState spares a replay the events up to its version.
type cachedState struct {
	shape, version, deleted uint64
	time                    time.Time
	state                   []byte
}

func (c cachedState) encode() []byte {
	var w wire.Writer
	w.Uint(c.shape)
	w.Uint(c.version)
	w.Uint(c.deleted)
	w.Int(c.time.UnixNano())
	return append(w, c.state...)
}

func decodeCachedState(data []byte) cachedState {
	r := wire.Read(data)
	return cachedState{r.Uint(), r.Uint(), r.Uint(), time.Unix(0, r.Int()).UTC(), r.Rest()}
}

type timer struct {
	name            string
	due             dueTime
	op, correlation string
	data            []byte
}

func (t timer) indexKey(id string) []byte {
	return append(append(append(t.due.key(), id...), 0), t.name...)
}

func encodeTimers(timers []timer) (w wire.Writer) {
	for _, t := range timers {
		w.Text(t.name)
		w.Uint(uint64(t.due))
		w.Text(t.op)
		w.Text(t.correlation)
		w.Bytes(t.data)
	}
	return w
}

func decodeTimers(data []byte) (timers []timer, err error) {
	r := wire.Read(data)
	for r.Len() > 0 {
		timers = append(timers, timer{r.Text(), dueTime(r.Uint()), r.Text(), r.Text(), r.Bytes()})
	}
	return timers, r.End()
}

// mailbox is an entity and the group that holds it.
type mailbox struct {
	Address
	group string
}

func (m mailbox) write(w *wire.Writer) {
	w.Text(m.Type)
	w.Text(m.ID)
	w.Text(m.group)
}

func readMailbox(r *wire.Reader) mailbox { return mailbox{Address{r.Text(), r.Text()}, r.Text()} }

// message is a command on its way to an entity or, once rejected, back.
type message struct {
	from, to                   mailbox
	op, causation, correlation string
	data                       []byte
	rejection                  *processors.Error
}

func (m message) destination() mailbox {
	if m.rejection != nil {
		return m.from
	}
	return m.to
}

func (m message) encode() (w wire.Writer) {
	m.from.write(&w)
	m.to.write(&w)
	w.Text(m.op)
	w.Text(m.causation)
	w.Text(m.correlation)
	w.Bytes(m.data)
	m.rejection.Write(&w)
	return w
}

func readMessage(r *wire.Reader) message {
	return message{readMailbox(r), readMailbox(r), r.Text(), r.Text(), r.Text(), r.Bytes(), processors.ReadError(r)}
}

// stamp orders the messages of one outbox, also across a forced recovery.
type stamp struct{ epoch, number uint64 }

func (s stamp) before(other stamp) bool {
	return cmp.Or(cmp.Compare(s.epoch, other.epoch), cmp.Compare(s.number, other.number)) < 0
}

func (s stamp) write(w *wire.Writer) {
	w.Uint(s.epoch)
	w.Uint(s.number)
}

func readStamp(r *wire.Reader) stamp { return stamp{r.Uint(), r.Uint()} }

// delivery is the payload of deliverOp.
type delivery struct {
	source string // the group whose outbox it is in
	// previous is the message that the receiver must have had first.
	stamp, previous stamp
	message
}

func (d delivery) encode() (w wire.Writer) {
	w.Text(d.source)
	d.stamp.write(&w)
	d.previous.write(&w)
	return append(w, d.message.encode()...)
}

func decodeDelivery(data []byte) (delivery, error) {
	r := wire.Read(data)
	return delivery{r.Text(), readStamp(r), readStamp(r), readMessage(r)}, r.End()
}

// remembered is the record of an idempotency key.
type remembered struct {
	fingerprint [16]byte
	err         *processors.Error
	result      []byte
}

func (k remembered) encode() (w wire.Writer) {
	w.Bytes(k.fingerprint[:])
	k.err.Write(&w)
	return append(w, k.result...)
}

func decodeRemembered(data []byte) (k remembered, err error) {
	r := wire.Read(data)
	copy(k.fingerprint[:], r.Bytes())
	k.err, k.result = processors.ReadError(r), r.Rest()
	return k, r.End()
}

// erasure is the events of an entity, after one version and before another, that a
// tombstone at some offset of the feed has left to erase.
type erasure struct {
	offset        uint64
	id            string
	after, before uint64
}

func (e erasure) encode() (w wire.Writer) {
	w.Uint(e.offset)
	w.Text(e.id)
	w.Uint(e.after)
	w.Uint(e.before)
	return w
}

func decodeErasure(data []byte) erasure {
	r := wire.Read(data)
	return erasure{r.Uint(), r.Text(), r.Uint(), r.Uint()}
}
