package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/troupe/troupe/processors"
)

const (
	keySize        = 16
	usualKeys      = 1 << 16
	usualValueSize = 128
)

// load is the size of a case. Each client makes one call after another, on random keys.
type load struct{ groups, clients, keys, valueSize int }

func usualLoad(groups, clients int) load { return load{groups, clients, usualKeys, usualValueSize} }

func (l load) withKeys(keys int) load {
	l.keys = keys
	return l
}

// withValues keeps the state within 64 MiB.
func (l load) withValues(size int) load {
	l.keys, l.valueSize = min(l.keys, (64<<20)/size), size
	return l
}

// item is a key and its value: a JSON string that starts with the key, so that
// any read can be checked. A client reuses its item.
type item struct {
	key   string
	group int
	value []byte
}

// operation is one call.
type operation func(context.Context, *item) error

// workload is a load with its keys made.
type workload struct {
	load
	allKeys string // one string gives the collector nothing to scan
	spec    processors.Spec
	items   []*item // by client
}

func (l load) prepare() *workload {
	var keys strings.Builder
	for i := range l.keys {
		fmt.Fprintf(&keys, "key-%012d", i)
	}
	w := &workload{load: l, allKeys: keys.String(), spec: processors.Spec{Shards: l.groups}}
	for range l.clients {
		w.items = append(w.items, w.newItem())
	}
	return w
}

func (w *workload) newItem() *item {
	return &item{value: fmt.Appendf(nil, `"%s"`, bytes.Repeat([]byte("v"), w.valueSize))}
}

func (w *workload) set(it *item, index int) *item {
	it.key = w.allKeys[index*keySize:][:keySize]
	it.group = w.spec.ShardOf(it.key)
	copy(it.value[1:], it.key)
	return it
}

func (w *workload) draw(it *item) *item { return w.set(it, rand.IntN(w.keys)) }

// fill writes every key once.
func (w *workload) fill(write operation) error {
	writers := min(1024, (8<<20)/w.valueSize)
	return together(writers, func(writer int) (err error) {
		it := w.newItem()
		for i := writer; i < w.keys && err == nil; i += writers {
			err = write(context.Background(), w.set(it, i))
		}
		return err
	})
}

// closedLoop has each client call op as soon as its last call ends.
func (w *workload) closedLoop(op operation) driver {
	return func(m *meter) error {
		return together(w.clients, func(client int) error {
			for began := m.now(); began < m.until; began = m.record(began) {
				if err := op(context.Background(), w.draw(w.items[client])); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// readBack checks the last write of each client.
func (w *workload) readBack(read operation) error {
	return together(w.clients, func(client int) error {
		if w.items[client].key == "" {
			return nil
		}
		return read(context.Background(), w.items[client])
	})
}

// check compares what a read returned with what was written.
func (it *item) check(got []byte) error {
	if !bytes.Equal(got, it.value) {
		return fmt.Errorf("%s reads as %.40q, but was written as %.40q", it.key, got, it.value)
	}
	return nil
}

// together runs work n times at once, and returns the first error.
func together(n int, work func(i int) error) error {
	var running errgroup.Group
	for i := range n {
		running.Go(func() error { return work(i) })
	}
	return running.Wait()
}
