package naming

import "github.com/troupe/troupe/processors"

// roster holds a value for each of some instances, and knows their services.
type roster[V sized] struct {
	// Rows are by InstanceName.Key.
	Rows processors.Table[V] `json:"rows"`
	// Counts are of rows, by Service.Prefix. None is 0.
	Counts processors.Table[int] `json:"counts"`
}

// admit refuses a new key if the roster is full.
func (r *roster[V]) admit(what, key string) error {
	if _, exists := r.Rows.Get(key); exists {
		return nil
	}
	return checkRoom(what, r.Rows.Len(), 1)
}

func (r *roster[V]) set(key string, value V) (old V, existed bool) {
	if old, existed = r.Rows.Get(key); !existed {
		r.count(key, +1)
	}
	r.Rows.Set(key, value)
	return old, existed
}

// delete tells watchers, if there was such a row.
func (r *roster[V]) delete(e processors.Entry, key string) (existed bool) {
	if existed = r.Rows.Delete(key); existed {
		r.count(key, -1)
		e.Record(key, nil)
	}
	return existed
}

func (r *roster[V]) count(key string, delta int) {
	prefix := prefixOf(key)
	if n, _ := r.Counts.Get(prefix); n+delta > 0 {
		r.Counts.Set(prefix, n+delta)
	} else {
		r.Counts.Delete(prefix)
	}
}

func (r *roster[V]) list(q ListRequest) Page[V] {
	prefix := q.Service.Prefix()
	page := fill(r.Rows.Range(prefix, q.From), q.Limit)
	page.Count, _ = r.Counts.Get(prefix)
	return page
}
