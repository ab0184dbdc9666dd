package main

import (
	"context"
	"io"
	"maps"
	"sync"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

// This file is all that encodes or decodes a call, so that every side pays alike.

// schema is a definition with a put and a get.
type schema[Ack any] struct {
	definition processors.Definition
	groups     int
	put        *processors.CommandOp[kv.PutRequest, Ack]
	get        *processors.QueryOp[kv.GetRequest, kv.GetResult]
}

var (
	tableSchema = defineTable(1, newTable)
	kvSchema    = schema[kv.PutResult]{kv.Definition, 1, kv.Put, kv.Get}
)

func (it *item) putRequest() kv.PutRequest { return kv.PutRequest{Key: it.key, Value: it.value} }
func (it *item) getRequest() kv.GetRequest { return kv.GetRequest{Key: it.key} }

func (it *item) checkResult(got kv.GetResult, err error) error {
	if err != nil {
		return err
	}
	return it.check(got.Value)
}

// typed calls a node through Troupe's typed API.
func (s schema[Ack]) typed(node *troupe.Node) client {
	return client{
		write: func(ctx context.Context, it *item) (err error) {
			if s.groups > 1 {
				_, err = troupe.Write(ctx, node, s.put, it.putRequest(), troupe.ShardKey(it.key))
			} else {
				_, err = troupe.Write(ctx, node, s.put, it.putRequest())
			}
			return err
		},
		read: func(ctx context.Context, it *item) error {
			if s.groups > 1 {
				return it.checkResult(troupe.Read(ctx, node, s.get, it.getRequest(), troupe.ShardKey(it.key)))
			}
			return it.checkResult(troupe.Read(ctx, node, s.get, it.getRequest()))
		},
	}
}

func (s schema[Ack]) readStale(ctx context.Context, node *troupe.Node, it *item) error {
	return it.checkResult(troupe.Read(ctx, node, s.get, it.getRequest(), troupe.Stale))
}

func (s schema[Ack]) encodePut(it *item) ([]byte, error) { return s.put.Encode(it.putRequest()) }

func (s schema[Ack]) acknowledged(result []byte, err error) error {
	if err == nil {
		_, err = s.put.Decode(result)
	}
	return err
}

// exchange sends a group an encoded call, and returns its encoded result.
type exchange func(ctx context.Context, group int, data []byte) ([]byte, error)

// encoded does around a byte-level call what the typed API does.
func (s schema[Ack]) encoded(write, read exchange) client {
	return client{
		write: func(ctx context.Context, it *item) error {
			data, err := s.encodePut(it)
			if err != nil {
				return err
			}
			return s.acknowledged(write(ctx, it.group, data))
		},
		read: func(ctx context.Context, it *item) error {
			data, err := s.get.Encode(it.getRequest())
			if err == nil {
				data, err = read(ctx, it.group, data)
			}
			if err != nil {
				return err
			}
			return it.checkResult(s.get.Decode(data))
		},
	}
}

// machine is the table's own processor, as a peer's state machine.
type machine struct {
	mu        sync.RWMutex
	state     *table
	processor processors.Processor
}

func newMachine() (m *machine, err error) {
	m = &machine{state: newTable()}
	m.processor, err = defineTable(1, func() *table { return m.state }).definition.New(processors.Replica{})
	return m, err
}

// apply needs mu, which its caller holds for a whole batch.
func (m *machine) apply(index uint64, data []byte) ([]byte, error) {
	return m.processor.Apply(processors.Entry{Index: index}, tableSchema.put.Name(), data)
}

func (m *machine) query(data []byte) ([]byte, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.processor.Query(tableSchema.get.Name(), data)
}

func (m *machine) capture() table {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(*m.state)
}

func (m *machine) restore(snapshot io.Reader) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(*m.state)
	return m.state.load(snapshot)
}
