package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"

	"github.com/cockroachdb/pebble/v2"

	"github.com/troupe/troupe/internal/wire"
)

// Get returns a key's value, or nil if it has none. Values are never empty.
func (j *Journal) Get(key []byte) (value []byte, err error) {
	err = j.use(func(db *pebble.DB) error {
		value, err = get(db, key)
		return err
	})
	return value, err
}

func get(db *pebble.DB, key []byte) ([]byte, error) {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

// Pair is a key and its value.
type Pair struct{ Key, Value []byte }

// Limit ends a scan once either of its numbers is reached.
type Limit struct{ Count, Bytes int }

// Scan returns the first pairs from key from on, and before key to.
func (j *Journal) Scan(from, to []byte, limit Limit) (pairs []Pair, err error) {
	err = j.use(func(db *pebble.DB) error {
		pairs, err = scan(db, from, to, limit)
		return err
	})
	return pairs, err
}

func scan(db *pebble.DB, from, to []byte, limit Limit) (pairs []Pair, err error) {
	if bytes.Compare(from, to) >= 0 {
		return nil, nil
	}
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return nil, err
	}
	for more := it.First(); more && len(pairs) < limit.Count && limit.Bytes > 0; more = it.Next() {
		key, value := it.Key(), it.Value()
		both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
		pairs = append(pairs, Pair{both[:len(key):len(key)], both[len(key):]})
		limit.Bytes -= len(both)
	}
	return pairs, it.Close()
}

// Bounds places a queue: its items are numbered from Popped+1 to Pushed.
type Bounds struct{ Popped, Pushed uint64 }

// Item is a value in a queue.
type Item struct {
	Number uint64
	// Epoch is the cluster's when the item was pushed. A restored cluster gives
	// the numbers of the items that it has lost to others.
	Epoch uint64
	Value []byte
}

// Bounds is zero for a queue that was never pushed to.
func (j *Journal) Bounds(queue string) Bounds {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.queues[queue]
}

// Queues returns the bounds of every queue.
func (j *Journal) Queues() map[string]Bounds {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.queues)
}

// Items returns a queue's first items whose numbers are above after.
func (j *Journal) Items(queue string, after uint64, limit Limit) ([]Item, error) {
	bounds := j.Bounds(queue)
	if after >= bounds.Pushed {
		return nil, nil
	}
	// Starting past the popped items spares Pebble a walk over their tombstones.
	pairs, err := j.Scan(itemKey(nil, queue, max(after, bounds.Popped)+1), itemKey(nil, queue, bounds.Pushed+1), limit)
	items := make([]Item, len(pairs))
	for i, pair := range pairs {
		r := wire.Read(pair.Value)
		items[i] = Item{binary.BigEndian.Uint64(pair.Key[len(pair.Key)-8:]), r.Uint(), r.Rest()}
	}
	return items, err
}
