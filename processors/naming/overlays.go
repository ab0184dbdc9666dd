package naming

import (
	"cmp"
	"maps"
	"reflect"

	"github.com/troupe/troupe/processors"
)

// Overlay is Nacos' instance metadata: what it sets takes the place of what the
// instance at its address registered. It is also the value of its watch key.
type Overlay struct {
	Address
	Weight  *float64 `json:"weight,omitzero"`
	Enabled *bool    `json:"enabled,omitzero"`
	// Metadata is laid over the instance's, key by key.
	Metadata map[string]string `json:"metadata,omitzero"`
}

// Validate holds each field to its limit.
func (o Overlay) Validate() error { return o.Apply(Instance{Address: o.Address}).Validate() }

// Apply returns an instance as the overlay makes it. It changes neither.
func (o Overlay) Apply(i Instance) Instance {
	if o.Weight != nil {
		i.Weight = *o.Weight
	}
	if o.Enabled != nil {
		i.Enabled = *o.Enabled
	}
	if len(o.Metadata) > 0 {
		merged := map[string]string{}
		maps.Copy(merged, i.Metadata)
		maps.Copy(merged, o.Metadata)
		i.Metadata = merged
	}
	return i
}

func (o Overlay) sizeBound() int { return sizeBound(o.Metadata, o.IP, o.Cluster) }

// OverlayRequest is the payload of [PutOverlay].
type OverlayRequest struct {
	Service Service `json:"service"`
	Overlay Overlay `json:"overlay"`
}

// Validate checks both parts.
func (r OverlayRequest) Validate() error { return cmp.Or(r.Service.Validate(), r.Overlay.Validate()) }

type overlaysState struct {
	Overlays roster[Overlay] `json:"overlays"`
}

func (s *overlaysState) put(e processors.Entry, r OverlayRequest) (Outcome, error) {
	o := r.Overlay
	o.Address, o.Metadata = o.WithDefaults(), nilIfEmpty(o.Metadata)
	key := InstanceName{r.Service, o.Address}.Key()
	if err := s.Overlays.admit("overlays", key); err != nil {
		return Outcome{}, err
	}
	if old, _ := s.Overlays.set(key, o); reflect.DeepEqual(old, o) {
		return Outcome{}, nil
	}
	processors.Record(e, key, o)
	return Outcome{Changed: true}, nil
}

func (s *overlaysState) delete(e processors.Entry, name InstanceName) (Outcome, error) {
	return Outcome{s.Overlays.delete(e, name.Key())}, nil
}

func (s *overlaysState) get(name InstanceName) (Found[Overlay], error) {
	return found(s.Overlays.Rows.Get(name.Key())), nil
}

func (s *overlaysState) list(r ListRequest) (Page[Overlay], error) { return s.Overlays.list(r), nil }
