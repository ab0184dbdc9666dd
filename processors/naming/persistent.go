package naming

import (
	"cmp"
	"fmt"

	"github.com/troupe/troupe/processors"
)

// InstanceRequest is the payload of [AddInstance] and [ChangeInstance].
type InstanceRequest struct {
	Service  Service  `json:"service"`
	Instance Instance `json:"instance"`
}

// Validate checks both parts.
func (r InstanceRequest) Validate() error { return cmp.Or(r.Service.Validate(), r.Instance.Validate()) }

func (r InstanceRequest) name() InstanceName { return InstanceName{r.Service, r.Instance.Address} }

// HealthRequest is the payload of [SetHealth].
type HealthRequest struct {
	InstanceName
	Healthy bool `json:"healthy"`
	// Revision, unless it is 0, is that of the registration which was checked.
	Revision uint64 `json:"revision,omitzero"`
}

type persistentState struct {
	Instances roster[Registration] `json:"instances"`
	// Revision is the highest that was ever given to an instance.
	Revision uint64 `json:"revision"`
}

func (s *persistentState) store(e processors.Entry, key string, instance Instance) Outcome {
	s.Revision++
	return Outcome{show(e, &s.Instances, key, Registration{Instance: instance.normal(), Revision: s.Revision})}
}

func (s *persistentState) existing(name InstanceName) (Registration, error) {
	r, exists := s.Instances.Rows.Get(name.Key())
	if !exists {
		return r, fmt.Errorf("%w: %v", ErrNoInstance, name)
	}
	return r, nil
}

func (s *persistentState) add(e processors.Entry, r InstanceRequest) (Outcome, error) {
	key := r.name().Key()
	if err := s.Instances.admit("instances", key); err != nil {
		return Outcome{}, err
	}
	return s.store(e, key, r.Instance), nil
}

func (s *persistentState) change(e processors.Entry, r InstanceRequest) (Outcome, error) {
	if _, err := s.existing(r.name()); err != nil {
		return Outcome{}, err
	}
	return s.add(e, r)
}

func (s *persistentState) delete(e processors.Entry, name InstanceName) (Outcome, error) {
	return Outcome{s.Instances.delete(e, name.Key())}, nil
}

func (s *persistentState) setHealth(e processors.Entry, r HealthRequest) (Outcome, error) {
	stored, err := s.existing(r.InstanceName)
	if err != nil {
		return Outcome{}, err
	}
	if r.Revision != 0 && r.Revision != stored.Revision {
		return Outcome{}, fmt.Errorf("%w: %v is at revision %d, not %d", ErrSuperseded, r.InstanceName, stored.Revision, r.Revision)
	}
	stored.Healthy = r.Healthy
	return s.store(e, r.Key(), stored.Instance), nil
}

func (s *persistentState) get(name InstanceName) (Found[Registration], error) {
	return found(s.Instances.Rows.Get(name.Key())), nil
}

func (s *persistentState) list(r ListRequest) (Page[Registration], error) {
	return s.Instances.list(r), nil
}

func (s *persistentState) services(r ServicesRequest) (Page[Service], error) {
	return listServices(&s.Instances.Counts, r)
}
