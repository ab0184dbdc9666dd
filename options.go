package troupe

import (
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

type settings struct {
	key, shardKey       string
	shard               *int
	entity, correlation string
	expected            *uint64
	consistency         groups.Consistency
	err                 error
}

// group names what a call goes to: a group, or the type of an entity.
func (s *settings) group(op addressee) (string, error) {
	switch entityType := op.EntityType(); {
	case entityType != "" && (s.entity == "" || s.shardKey != "" || s.shard != nil):
		return "", processors.Invalid.Errorf("a call to an entity of type %s takes troupe.Entity, and no shard", entityType)
	case entityType != "":
		return entityType, nil
	case s.entity != "":
		return "", processors.Invalid.Errorf("troupe.Entity is given, but the operation is not for an entity")
	case s.shard != nil && s.shardKey != "":
		return "", processors.Invalid.Errorf("both a shard and a shard key are given")
	case s.shard != nil:
		return op.Shard(*s.shard)
	}
	return op.Group(s.shardKey)
}

// WriteOption is a [Key], [ShardKey], [Shard], [Entity], [Expect] or [Correlation].
type WriteOption interface{ onWrite(settings) settings }

// ReadOption is [Lease], [Stale], a [ShardKey], a [Shard] or an [Entity].
type ReadOption interface{ onRead(settings) settings }

// Key is an idempotency key. For the definition's key window, a repeat of the
// command under it gets the first result, from any caller on any node.
type Key string

func (k Key) onWrite(s settings) settings {
	if s.key = string(k); k == "" {
		s.err = processors.Invalid.Errorf("the idempotency key is empty, and would protect nothing")
	}
	return s
}

// ShardKey chooses the group of a sharded definition. Equal keys go to the same one.
type ShardKey string

func (k ShardKey) onRead(s settings) settings { return k.onWrite(s) }

func (k ShardKey) onWrite(s settings) settings {
	s.shardKey = string(k)
	return s
}

// Shard chooses the group of a sharded definition by its number, from 0.
type Shard int

func (n Shard) onRead(s settings) settings { return n.onWrite(s) }

func (n Shard) onWrite(s settings) settings {
	s.shard = new(int(n))
	return s
}

// Entity is the id of the entity that a call is for.
type Entity string

func (id Entity) onRead(s settings) settings { return id.onWrite(s) }

func (id Entity) onWrite(s settings) settings {
	s.entity = string(id)
	return s
}

// Expect rejects a command unless its entity is at this version. A new one is at 0.
type Expect uint64

func (version Expect) onWrite(s settings) settings {
	s.expected = new(uint64(version))
	return s
}

// Correlation is an id that is stored with the events of an entity's command, and
// with those of the messages and timers that come of it.
type Correlation string

func (id Correlation) onWrite(s settings) settings {
	s.correlation = string(id)
	return s
}

// Consistency weakens a read.
type Consistency groups.Consistency

const (
	// Lease saves a round trip by trusting the nodes' monotonic clocks.
	Lease = Consistency(groups.Lease)
	// Stale reads whatever this node has applied. It needs no leader.
	Stale = Consistency(groups.Stale)
)

func (c Consistency) onRead(s settings) settings {
	s.consistency = groups.Consistency(c)
	return s
}
