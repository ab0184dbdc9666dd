package kv

import "github.com/google/btree"

const treeDegree = 32

// items finds a key by hash, lists keys in order, and is frozen in constant time.
type items struct {
	byKey   map[string]*cell
	ordered *btree.BTreeG[*cell]
	// generation rises with each freeze. A cell of an earlier one is shared with
	// a snapshot, and is replaced, not changed.
	generation uint64
}

// cell's Value is never changed in place: watchers share it.
type cell struct {
	Item
	generation uint64
}

func newItems() items {
	return items{byKey: map[string]*cell{}, ordered: btree.NewG(treeDegree, func(a, b *cell) bool { return a.Key < b.Key })}
}

func (t *items) get(key string) (item Item, found bool) {
	if c := t.byKey[key]; c != nil {
		return c.Item, true
	}
	return Item{}, false
}

func (t *items) set(item Item) {
	if c := t.byKey[item.Key]; c != nil && c.generation == t.generation {
		c.Value, c.Version = item.Value, item.Version
		return
	}
	c := &cell{item, t.generation}
	t.byKey[item.Key] = c
	t.ordered.ReplaceOrInsert(c)
}

func (t *items) delete(key string) bool {
	c, found := t.byKey[key]
	if found {
		delete(t.byKey, key)
		t.ordered.Delete(c)
	}
	return found
}

// from visits the items from key on, until visit returns false.
func (t *items) from(key string, visit func(Item) bool) {
	t.ordered.AscendGreaterOrEqual(&cell{Item: Item{Key: key}}, func(c *cell) bool { return visit(c.Item) })
}

func (t *items) freeze() *btree.BTreeG[*cell] {
	t.generation++
	return t.ordered.Clone()
}
