package entity

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
)

// MaxPage is the most records that one read returns. Large ones make a page shorter.
const MaxPage = 1024

// Journal is the operations that every type of entity has. History is for an
// entity; the others are for a shard, which the option troupe.Shard names.
type Journal struct {
	// History reads an entity's events, oldest first.
	History *processors.QueryOp[HistoryRequest, History]
	// Feed reads all of a shard's events, in the order in which they were committed.
	Feed *processors.QueryOp[FeedRequest, Page]
	// Status says how far the feed, its consumers and the shard's messages have come.
	Status *processors.QueryOp[struct{}, Status]

	// Consume registers a consumer of the feed, or moves it on. It does nothing to
	// one that is further on, or in another generation.
	Consume *processors.CommandOp[Consumer, struct{}]
	// Rewind takes a consumer back to the start, in a new generation. Forget removes it.
	Rewind, Forget *processors.CommandOp[ConsumerName, struct{}]

	// Parked lists the messages and timers that were rejected, and that no one has dealt with.
	Parked *processors.QueryOp[ParkedRequest, []Parked]
	// Retry sends a parked message again, and Discard drops it. Neither minds if it is gone.
	Retry, Discard *processors.CommandOp[ParkedNumber, struct{}]

	name   string
	shards int
}

// Name is the name of the type of entity.
func (j *Journal) Name() string { return j.name }

// Shards is the number of its shards.
func (j *Journal) Shards() int { return j.shards }

// Record is an event as it is read back.
type Record struct {
	// Position is zero in a history.
	Position Position `json:"position,omitzero"`
	Entity   string   `json:"entity"`
	Version  uint64   `json:"version"`
	// Event is the name of its kind. A tombstone has none, and is Deleted.
	Event   string         `json:"event,omitzero"`
	Data    jsontext.Value `json:"data,omitzero"`
	Deleted bool           `json:"deleted,omitzero"`
	// Erased says that the entity was deleted later, and that Data and the ids below are gone.
	Erased bool      `json:"erased,omitzero"`
	Time   time.Time `json:"time"`
	// Causation is "key:KEY" for a call with an idempotency key, "TYPE/ID@VERSION" for
	// a message, "return:TYPE/ID" for one that came back, and "timer:NAME".
	Causation   string `json:"causation,omitzero"`
	Correlation string `json:"correlation,omitzero"`
}

// Position is a place in a shard's feed. The zero Position is before the first event.
type Position struct {
	Epoch uint64 `json:"epoch"`
	// Term tells an event from one that a deposed leader had logged in its place,
	// which a forced recovery may bring back. A reader that does not know it leaves it zero.
	Term uint64 `json:"term"`
	// Offset counts the shard's events, from 1.
	Offset uint64 `json:"offset"`
}

// ErrLostPosition rejects a position that this feed has not reached, or that a
// restore or a forced recovery has undone.
var ErrLostPosition = errors.New("the feed has no such position")

// AsOf picks an entity's state: the last that is within both bounds, where zero is no bound.
type AsOf struct {
	Version uint64    `json:"version,omitzero"`
	Time    time.Time `json:"time,omitzero"`
}

// Snapshot is an entity's state after one of its events.
type Snapshot[S any] struct {
	Version uint64    `json:"version"`
	Time    time.Time `json:"time,omitzero"`
	State   S         `json:"state"`
}

// Limit is the most records that are wanted: up to MaxPage, which zero stands for.
type Limit int

func (l Limit) check() error {
	if l < 0 || l > MaxPage {
		return fmt.Errorf("the limit is %d; it must be from 1 to %d", l, MaxPage)
	}
	return nil
}

func (l Limit) count() int { return cmp.Or(int(l), MaxPage) }

// HistoryRequest asks for the events after a version.
type HistoryRequest struct {
	After uint64 `json:"after,omitzero"`
	Limit Limit  `json:"limit,omitzero"`
}

// Validate checks the limit.
func (r HistoryRequest) Validate() error { return r.Limit.check() }

// History is some of an entity's events.
type History struct {
	Records []Record `json:"records"`
	More    bool     `json:"more"`
}

// FeedRequest asks for the events after a position.
type FeedRequest struct {
	After Position `json:"after,omitzero"`
	Limit Limit    `json:"limit,omitzero"`
	// AnyEpoch is for a reader that knows only its offset, and so cannot be told of a restore.
	AnyEpoch bool `json:"any_epoch,omitzero"`
}

// Validate checks the limit.
func (r FeedRequest) Validate() error { return r.Limit.check() }

// Page is a part of a feed.
type Page struct {
	Records []Record `json:"records"`
	// Next is the position to go on from, and End the offset of the shard's last event.
	Next Position `json:"next"`
	End  uint64   `json:"end"`
}

// Status describes a shard.
type Status struct {
	// End is the offset of its last event.
	End       uint64     `json:"end"`
	Consumers []Consumer `json:"consumers"`
	// Outbox counts the messages that have yet to be delivered, by the group that they are for.
	Outbox map[string]uint64 `json:"outbox"`
}

// MaxConsumers is the most consumers that a shard registers.
const MaxConsumers = 256

// Consumer is a reader of the feed, for which the payloads of deleted entities are kept.
type Consumer struct {
	Name       string   `json:"name"`
	Generation uint64   `json:"generation,omitzero"`
	Position   Position `json:"position,omitzero"`
}

// Validate checks the name.
func (c Consumer) Validate() error { return ConsumerName{c.Name}.Validate() }

// ConsumerName names a Consumer.
type ConsumerName struct {
	Name string `json:"name"`
}

// Validate checks the name.
func (c ConsumerName) Validate() error { return processors.CheckName("consumer", c.Name) }

// ParkedRequest asks for the parked messages after a number.
type ParkedRequest struct {
	After uint64 `json:"after,omitzero"`
	Limit Limit  `json:"limit,omitzero"`
}

// Validate checks the limit.
func (r ParkedRequest) Validate() error { return r.Limit.check() }

// ParkedNumber names a Parked message.
type ParkedNumber struct {
	Number uint64 `json:"number"`
}

// Parked is a rejected message. That of a timer is from its entity to itself.
type Parked struct {
	Number uint64         `json:"number"`
	From   Address        `json:"from"`
	To     Address        `json:"to"`
	Op     string         `json:"op"`
	Data   jsontext.Value `json:"data"`
	Reason string         `json:"reason"`
}
