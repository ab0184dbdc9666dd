package locks

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/troupe/troupe/processors"
)

// epochShift gives each millisecond of an epoch 1,024 numbers, which is more than
// a group can hand out in one. A restored group thus starts above all that it has lost.
const epochShift = 10

type registry struct {
	// Last is the highest number that was given to a lease, a ticket or a token.
	Last    uint64
	Leases  processors.Leases
	Holders processors.Table[Holder] // by name
	Queues  processors.Table[Holder] // by name and ticket; they have no token yet
	// Claims has, for each lease, its key in Queues under each name. For a lock that it holds, that is empty.
	Claims processors.Table[map[string]string]
}

func (r *registry) next(e processors.Entry) uint64 {
	r.Last = max(r.Last, (e.Epoch-min(e.Epoch, 1))<<epochShift) + 1
	return r.Last
}

func (id LeaseID) key() string { return strconv.FormatUint(uint64(id), 10) }

func (r *registry) grant(e processors.Entry, c GrantRequest) (Lease, error) {
	if r.Leases.Len() >= MaxLeases {
		return Lease{}, fmt.Errorf("%w: there are %d leases", ErrTooMany, MaxLeases)
	}
	id := LeaseID(r.next(e))
	r.Leases.Keep(e, id.key(), time.Duration(c.TTL))
	return Lease{id, c.TTL}, nil
}

func (r *registry) ttl(id LeaseID) (time.Duration, error) {
	ttl, alive := r.Leases.TTL(id.key())
	if !alive {
		return 0, fmt.Errorf("%w: %d", ErrNoLease, id)
	}
	return ttl, nil
}

func (r *registry) renew(e processors.Entry, c LeaseRequest) (Lease, error) {
	ttl, err := r.ttl(c.Lease)
	if err == nil {
		r.Leases.Keep(e, c.Lease.key(), ttl)
	}
	return Lease{c.Lease, TTL(ttl)}, err
}

func (r *registry) revoke(e processors.Entry, c LeaseRequest) (Ended, error) {
	r.dropClaims(e, c.Lease.key())
	return Ended{r.Leases.End(c.Lease.key())}, nil
}

// NextWake implements processors.Waker.
func (r *registry) NextWake() (time.Duration, bool) { return r.Leases.NextWake() }

// Wake implements processors.Waker.
func (r *registry) Wake(e processors.Entry) error {
	for _, lease := range r.Leases.Expire(e) {
		r.dropClaims(e, lease)
	}
	return nil
}

func (r *registry) dropClaims(e processors.Entry, lease string) {
	claims, _ := r.Claims.Get(lease)
	r.Claims.Delete(lease)
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		r.withdraw(e, name, claims[name])
	}
}

// editClaims works on a copy, since a snapshot may share the map.
func (r *registry) editClaims(lease LeaseID, edit func(map[string]string)) {
	earlier, _ := r.Claims.Get(lease.key())
	claims := map[string]string{}
	maps.Copy(claims, earlier)
	edit(claims)
	r.Claims.Set(lease.key(), claims)
}

func (r *registry) acquire(e processors.Entry, c AcquireRequest) (Acquired, error) {
	if _, err := r.ttl(c.Lease); err != nil {
		return Acquired{}, err
	}
	claims, _ := r.Claims.Get(c.Lease.key())
	place, claimed := claims[c.Name]
	holder, taken := r.Holders.Get(c.Name)
	claimant := Holder{Name: c.Name, Lease: c.Lease, Value: c.Value}
	switch {
	case !claimed && len(claims) >= MaxClaims:
		return Acquired{}, fmt.Errorf("%w: lease %d holds or waits for %d", ErrTooMany, c.Lease, MaxClaims)
	case !taken:
		return Acquired{true, r.seat(e, claimant)}, nil
	case holder.Lease == c.Lease:
		if claimant.Token = holder.Token; claimant != holder {
			r.show(e, claimant)
		}
		return Acquired{true, claimant}, nil
	case !c.Wait:
		return Acquired{}, fmt.Errorf("%w: %q, with token %d", ErrHeld, c.Name, holder.Token)
	case !claimed:
		place = fmt.Sprintf("%s%016x", queueOf(c.Name), r.next(e))
		r.editClaims(c.Lease, func(claims map[string]string) { claims[c.Name] = place })
	}
	r.Queues.Set(place, claimant)
	return Acquired{false, holder}, nil
}

// queueOf is the prefix of a lock's queue. No name has a control character.
func queueOf(name string) string { return name + "\n" }

func (r *registry) seat(e processors.Entry, h Holder) Holder {
	h.Token = Token(r.next(e))
	r.editClaims(h.Lease, func(claims map[string]string) { claims[h.Name] = "" })
	r.show(e, h)
	return h
}

func (r *registry) show(e processors.Entry, h Holder) {
	r.Holders.Set(h.Name, h)
	processors.Record(e, h.Name, h)
}

func (r *registry) release(e processors.Entry, c ReleaseRequest) (Ended, error) {
	claims, _ := r.Claims.Get(c.Lease.key())
	place, claimed := claims[c.Name]
	if claimed {
		r.editClaims(c.Lease, func(claims map[string]string) { delete(claims, c.Name) })
		r.withdraw(e, c.Name, place)
	}
	return Ended{claimed}, nil
}

// withdraw gives up a place in a lock's queue or, with none, the lock.
func (r *registry) withdraw(e processors.Entry, name, place string) {
	if place != "" {
		r.Queues.Delete(place)
		return
	}
	if place, heir, waiting := r.Queues.First(queueOf(name)); waiting {
		r.Queues.Delete(place)
		r.seat(e, heir)
		return
	}
	r.Holders.Delete(name)
	e.Record(name, nil)
}

func (r *registry) get(q GetRequest) (Holder, error) {
	holder, _ := r.Holders.Get(q.Name)
	holder.Name = q.Name
	return holder, nil
}

func (r *registry) list(q ListRequest) (ListResult, error) {
	page := ListResult{Locks: []Holder{}}
	for name, holder := range r.Holders.Range(q.Prefix, q.After) {
		if page.More = len(page.Locks) == MaxPage; page.More {
			break
		}
		if name != q.After {
			page.Locks = append(page.Locks, holder)
		}
	}
	return page, nil
}
