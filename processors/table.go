package processors

import (
	"errors"
	"iter"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/btree"
)

const treeDegree = 32

// Table is an ordered map for large states. As a field of a state, or of a struct
// in one, it is captured for the default snapshot in constant time.
//
// The zero Table is empty. Keys must be UTF-8. A snapshot may share a value, so
// never change a map, slice or pointer inside one: Set a new value.
type Table[V any] struct {
	byKey   map[string]*cell[V]
	ordered *btree.BTreeG[*cell[V]]
	// generation rises with each Freeze. A cell of an earlier one is replaced, not changed.
	generation uint64
}

type cell[V any] struct {
	key        string
	value      V
	generation uint64
}

// Len is the number of keys.
func (t *Table[V]) Len() int { return len(t.byKey) }

// Get returns a key's value.
func (t *Table[V]) Get(key string) (value V, found bool) {
	if c := t.byKey[key]; c != nil {
		return c.value, true
	}
	return value, false
}

// Set gives a key a value.
func (t *Table[V]) Set(key string, value V) {
	if c := t.byKey[key]; c != nil && c.generation == t.generation {
		c.value = value
		return
	}
	if t.byKey == nil {
		t.byKey, t.ordered = map[string]*cell[V]{}, btree.NewG(treeDegree, func(a, b *cell[V]) bool { return a.key < b.key })
	}
	c := &cell[V]{key, value, t.generation}
	t.byKey[key] = c
	t.ordered.ReplaceOrInsert(c)
}

// Delete removes a key, and reports whether it was there.
func (t *Table[V]) Delete(key string) bool {
	c, found := t.byKey[key]
	if found {
		delete(t.byKey, key)
		t.ordered.Delete(c)
	}
	return found
}

// All yields every key, in byte order. The table must not change meanwhile.
func (t *Table[V]) All() iter.Seq2[string, V] { return t.Range("", "") }

// Range is All for the keys that start with prefix, from a key on.
func (t *Table[V]) Range(prefix, from string) iter.Seq2[string, V] {
	return ascend(t.ordered, prefix, from)
}

// First returns the lowest key that starts with prefix.
func (t *Table[V]) First(prefix string) (key string, value V, found bool) {
	for key, value := range t.Range(prefix, "") {
		return key, value, true
	}
	return "", value, false
}

// Freeze returns All as it is now, for use beside later changes. It takes constant time.
func (t *Table[V]) Freeze() iter.Seq2[string, V] {
	if t.ordered == nil {
		return t.All()
	}
	t.generation++
	return ascend(t.ordered.Clone(), "", "")
}

func ascend[V any](tree *btree.BTreeG[*cell[V]], prefix, from string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if tree != nil {
			tree.AscendGreaterOrEqual(&cell[V]{key: max(prefix, from)}, func(c *cell[V]) bool {
				return strings.HasPrefix(c.key, prefix) && yield(c.key, c.value)
			})
		}
	}
}

// MarshalJSONTo writes the table as an object.
func (t *Table[V]) MarshalJSONTo(enc *jsontext.Encoder) error {
	return rows[V](t.All()).MarshalJSONTo(enc)
}

// UnmarshalJSONFrom reverses MarshalJSONTo.
func (t *Table[V]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*t = Table[V]{}
	return readRows(dec, t.Set)
}

func (t *Table[V]) frozen() json.MarshalerTo { return rows[V](t.Freeze()) }
func (*Table[V]) element() reflect.Type      { return reflect.TypeFor[V]() }

type rows[V any] iter.Seq2[string, V]

func (all rows[V]) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for key, value := range all {
		if err := enc.WriteToken(jsontext.String(key)); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, &value); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

func readRows[V any](dec *jsontext.Decoder, set func(string, V)) error {
	if token, err := dec.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errors.New("it must be an object")
	}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		key, value := token.String(), new(V)
		if err := json.UnmarshalDecode(dec, value); err != nil {
			return err
		}
		set(key, *value)
	}
}

// freezer is a part of a state that the default snapshot encodes beside later commands.
type freezer interface {
	frozen() json.MarshalerTo
	element() reflect.Type
}

// asFreezer is false for a struct that only embeds one.
func asFreezer(t reflect.Type) (freezer, bool) {
	f, ok := reflect.TypeAssert[freezer](reflect.New(t))
	return f, ok && t.PkgPath() == reflect.TypeFor[Leases]().PkgPath()
}
