package kv

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
)

type store struct {
	items processors.Table[stored]
	// version is the highest that was ever given to a key.
	version uint64
}

type stored struct {
	value   jsontext.Value
	version uint64
}

func newStore() *store { return &store{} }

func (s *store) set(e processors.Entry, key string, value jsontext.Value) PutResult {
	s.version++
	s.items.Set(key, stored{value, s.version})
	e.Record(key, value)
	return PutResult{Version: s.version}
}

func (s *store) put(e processors.Entry, r PutRequest) (PutResult, error) {
	return s.set(e, r.Key, r.Value), nil
}

func (s *store) delete(e processors.Entry, r DeleteRequest) (DeleteResult, error) {
	found := s.items.Delete(r.Key)
	if found {
		e.Record(r.Key, nil)
	}
	return DeleteResult{Found: found}, nil
}

func (s *store) compareAndSet(e processors.Entry, r CASRequest) (PutResult, error) {
	if err := s.expect(r.Key, r.Version); err != nil {
		return PutResult{}, err
	}
	return s.set(e, r.Key, r.Value), nil
}

func (s *store) expect(key string, version uint64) error {
	if item, _ := s.items.Get(key); item.version != version {
		return fmt.Errorf("%w: key %.80q is at version %d, not %d", ErrVersionMismatch, key, item.version, version)
	}
	return nil
}

func (s *store) add(e processors.Entry, r AddRequest) (AddResult, error) {
	old, err := s.integer(r.Key)
	sum := old + r.Delta
	if err == nil && (sum < old) != (r.Delta < 0) {
		err = ErrOverflow
	}
	if err != nil {
		return AddResult{}, fmt.Errorf("add %d to key %.80q: %w", r.Delta, r.Key, err)
	}
	s.set(e, r.Key, strconv.AppendInt(nil, sum, 10))
	return AddResult{Value: sum}, nil
}

func (s *store) integer(key string) (int64, error) {
	item, found := s.items.Get(key)
	if !found {
		return 0, nil
	}
	n, err := strconv.ParseInt(string(item.value), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, ErrOverflow
	case err != nil:
		return 0, ErrNotInteger
	}
	return n, nil
}

func (s *store) get(r GetRequest) (GetResult, error) {
	item, found := s.items.Get(r.Key)
	return GetResult{Found: found, Value: item.value, Version: item.version}, nil
}

func (s *store) list(r ListRequest) (ListResult, error) {
	page := ListResult{Items: []Item{}}
	room := processors.MaxAnswer - len(`{"items":[],"more":false}`)
	for key, found := range s.items.Range(r.Prefix, r.After) {
		if key == r.After {
			continue
		}
		item := Item{key, found.value, found.version}
		room -= item.sizeBound()
		if page.More = room < 0 || r.Limit > 0 && len(page.Items) == r.Limit; page.More {
			break
		}
		page.Items = append(page.Items, item)
	}
	return page, nil
}

// sizeBound is the most bytes that the item can take in an answer. Key and value
// came in one payload, so a page has room for at least one item.
func (i Item) sizeBound() int {
	return len(`{"key":"","value":,"version":18446744073709551615},`) + len(`\u0000`)*len(i.Key) + len(i.Value)
}
