package naming

import (
	"cmp"
	"fmt"
	"time"

	"github.com/troupe/troupe/processors"
)

const (
	// mourning is how long the id of an ended lease is refused: far longer than a call is in flight.
	mourning = 5 * time.Minute
	// maxReleases bounds the work of one Wake or Revoke. Later Wakes do the rest.
	maxReleases = 1024
)

type ephemeralState struct {
	Claims claims            `json:"claims"`
	Alive  processors.Leases `json:"alive"`
	// Ending has the leases that are over, and may still have claims.
	Ending processors.Table[struct{}] `json:"ending"`
	// Ended keeps a late command from starting a lease again, as the youngest.
	Ended processors.Leases `json:"ended"`
}

func (s *ephemeralState) register(e processors.Entry, r RegisterRequest) (Outcome, error) {
	ttl, alive := s.Alive.TTL(r.Lease)
	if !alive && (r.TTL == 0 || s.hasEnded(r.Lease)) {
		return Outcome{}, fmt.Errorf("%w: %s", ErrLeaseGone, r.Lease)
	}
	keys, wanted := make([]string, len(r.Instances)), make(map[string]Instance, len(r.Instances))
	for i, instance := range r.Instances {
		keys[i] = InstanceName{r.Service, instance.Address}.Key()
		wanted[keys[i]] = instance.normal() // Of two at one address, the last counts.
	}
	var unwanted []string
	if r.Replace {
		for key := range s.Claims.of(r.Lease, r.Service.Prefix()) {
			if _, stays := wanted[key]; !stays {
				unwanted = append(unwanted, key)
			}
		}
	}
	if err := s.Claims.admit(r.Lease, wanted, len(unwanted)); err != nil {
		return Outcome{}, err
	}
	s.Alive.Keep(e, r.Lease, cmp.Or(r.TTL, ttl))
	s.Claims.enrol(r.Lease)
	changed := s.Claims.release(e, r.Lease, unwanted...)
	for _, key := range keys {
		changed = s.Claims.stake(e, key, Registration{Instance: wanted[key], Lease: r.Lease}) || changed
	}
	return Outcome{changed}, nil
}

func (s *ephemeralState) hasEnded(lease string) bool {
	_, ending := s.Ending.Get(lease)
	_, ended := s.Ended.TTL(lease)
	return ending || ended
}

func (s *ephemeralState) deregister(e processors.Entry, r DeregisterRequest) (Outcome, error) {
	keys := make([]string, len(r.Addresses))
	for i, address := range r.Addresses {
		keys[i] = InstanceName{r.Service, address}.Key()
	}
	return Outcome{s.Claims.release(e, r.Lease, keys...)}, nil
}

func (s *ephemeralState) renew(e processors.Entry, r RenewRequest) (result RenewResult, _ error) {
	for _, lease := range r.Leases {
		if ttl, alive := s.Alive.TTL(lease); alive {
			s.Alive.Keep(e, lease, ttl)
		} else {
			result.Gone = append(result.Gone, lease)
		}
	}
	return result, nil
}

func (s *ephemeralState) revoke(e processors.Entry, r RevokeRequest) (RevokeResult, error) {
	alive := s.Alive.End(r.Lease)
	s.mourn(e, r.Lease)
	if alive {
		s.windUp(e, r.Lease, maxReleases)
	}
	return RevokeResult{Found: alive}, nil
}

// NextWake implements processors.Waker.
func (s *ephemeralState) NextWake() (at time.Duration, ok bool) {
	if s.Ending.Len() > 0 {
		return 0, true
	}
	return s.Alive.NextWake()
}

// Wake implements processors.Waker.
func (s *ephemeralState) Wake(e processors.Entry) error {
	expired := s.Alive.Expire(e)
	s.mourn(e, expired...)
	for _, lease := range expired {
		s.Ending.Set(lease, struct{}{})
	}
	for budget := maxReleases; budget > 0 && s.Ending.Len() > 0; {
		lease, _, _ := s.Ending.First("")
		budget -= max(1, s.windUp(e, lease, budget))
	}
	return nil
}

// mourn forgets old ids as it takes in new ones, which spares an idle group a Wake.
func (s *ephemeralState) mourn(e processors.Entry, leases ...string) {
	s.Ended.Expire(e)
	for _, lease := range leases {
		if s.Ended.Len() < MaxRows {
			s.Ended.Keep(e, lease, mourning)
		}
	}
}

// windUp releases up to budget claims of a lease that is over, and says how many.
func (s *ephemeralState) windUp(e processors.Entry, lease string, budget int) int {
	released, done := s.Claims.dismiss(e, lease, budget)
	if done {
		s.Ending.Delete(lease)
	} else {
		s.Ending.Set(lease, struct{}{})
	}
	return released
}

func (s *ephemeralState) get(name InstanceName) (Found[Registration], error) {
	return found(s.Claims.Shown.Rows.Get(name.Key())), nil
}

func (s *ephemeralState) list(r ListRequest) (Page[Registration], error) {
	return s.Claims.Shown.list(r), nil
}

func (s *ephemeralState) services(r ServicesRequest) (Page[Service], error) {
	return listServices(&s.Claims.Shown.Counts, r)
}
