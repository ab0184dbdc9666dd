package processors

import (
	"cmp"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/btree"
)

const (
	// maxExpiries bounds the work of one entry. The others expire with the next.
	maxExpiries = 256
	// maxGrace keeps daily restarts from keeping a long lease alive for ever.
	maxGrace = 30 * time.Second
)

// Leases is a part of a state: ids that expire unless they are kept alive. Like a
// [Table] it is captured in constant time, and its zero value is empty. A state
// that has one is a [Waker], with NextWake and Expire.
//
// A lease lasts at least its time to live after each Keep, on any clock that keeps
// time. One that falls due under another leader than kept it gets that time again, up
// to 30 s. So neither an election nor a lost quorum ends a lease that is being kept,
// if it lives for three election timeouts or more.
type Leases struct {
	byID  Table[lease]
	byDue *btree.BTreeG[expiry]
}

type lease struct {
	TTL  time.Duration `json:"ttl"`
	Due  time.Duration `json:"due"` // in elapsed time
	Term uint64        `json:"term"`
}

type expiry struct {
	due time.Duration
	id  string
}

// Len is the number of leases.
func (l *Leases) Len() int { return l.byID.Len() }

// TTL returns a lease's time to live, if there is such a lease.
func (l *Leases) TTL(id string) (ttl time.Duration, alive bool) {
	found, alive := l.byID.Get(id)
	return found.TTL, alive
}

// Keep starts or renews a lease. ttl must be positive.
func (l *Leases) Keep(e Entry, id string, ttl time.Duration) {
	l.set(id, lease{ttl, e.Elapsed + ttl, e.Term})
}

func (l *Leases) set(id string, next lease) {
	if l.byDue == nil {
		l.byDue = btree.NewG(treeDegree, func(a, b expiry) bool { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) < 0 })
	}
	if earlier, alive := l.byID.Get(id); alive {
		l.byDue.Delete(expiry{earlier.Due, id})
	}
	l.byID.Set(id, next)
	l.byDue.ReplaceOrInsert(expiry{next.Due, id})
}

// End removes a lease, and reports whether it was there.
func (l *Leases) End(id string) bool {
	if found, alive := l.byID.Get(id); alive {
		l.byDue.Delete(expiry{found.Due, id})
	}
	return l.byID.Delete(id)
}

// NextWake is when Expire next has work to do.
func (l *Leases) NextWake() (at time.Duration, ok bool) {
	if l.byDue == nil {
		return 0, false
	}
	first, ok := l.byDue.Min()
	return first.due, ok
}

// Expire ends leases whose time is up, and returns their ids.
func (l *Leases) Expire(e Entry) (ended []string) {
	for range min(l.Len(), maxExpiries) {
		first, _ := l.byDue.Min()
		switch found, _ := l.byID.Get(first.id); {
		case first.due > e.Elapsed:
			return ended
		case found.Term != e.Term:
			l.set(first.id, lease{found.TTL, e.Elapsed + min(found.TTL, maxGrace), e.Term})
		default:
			l.End(first.id)
			ended = append(ended, first.id)
		}
	}
	return ended
}

// MarshalJSONTo writes the leases as an object.
func (l *Leases) MarshalJSONTo(enc *jsontext.Encoder) error { return l.byID.MarshalJSONTo(enc) }

// UnmarshalJSONFrom reverses MarshalJSONTo.
func (l *Leases) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*l = Leases{}
	return readRows(dec, l.set)
}

func (l *Leases) frozen() json.MarshalerTo { return l.byID.frozen() }
func (l *Leases) element() reflect.Type    { return l.byID.element() }
