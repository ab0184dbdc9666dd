package naming

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/troupe/troupe/processors"
)

// ServiceMetadata is what an operator says of a service. It is also the value of
// the watch key that is the service's Prefix.
type ServiceMetadata struct {
	// ProtectThreshold is from 0 to 1. If the share of healthy instances is no more
	// than this, clients are told that all are healthy, so as not to crush the few.
	ProtectThreshold float64            `json:"protectThreshold,omitzero"`
	Selector         Selector           `json:"selector,omitzero"`
	Metadata         map[string]string  `json:"metadata,omitzero"`
	Clusters         map[string]Cluster `json:"clusters,omitzero"`
}

// Selector is kept for clients. Troupe does not evaluate it.
type Selector struct {
	Type       string `json:"type,omitzero"`
	Expression string `json:"expression,omitzero"`
}

// Validate holds each field to its limit.
func (m ServiceMetadata) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(m.Clusters)) {
		if err := cmp.Or(checkRequired("name", name, MaxCluster), m.Clusters[name].Validate()); err != nil {
			return fmt.Errorf("cluster %.80q: %w", name, err)
		}
	}
	return cmp.Or(checkRange("protectThreshold", m.ProtectThreshold, 0, 1), checkMap("metadata", m.Metadata),
		checkLength("type", m.Selector.Type, MaxText), checkLength("expression", m.Selector.Expression, MaxText))
}

func (m ServiceMetadata) normal() ServiceMetadata {
	clusters := make(map[string]Cluster, len(m.Clusters))
	for name, cluster := range m.Clusters {
		clusters[name] = cluster.normal()
	}
	m.Metadata, m.Clusters = nilIfEmpty(m.Metadata), nilIfEmpty(clusters)
	return m
}

// ServiceRequest is the payload of [AddService] and [ChangeService].
type ServiceRequest struct {
	Service Service `json:"service"`
	ServiceMetadata
}

// Validate checks both parts.
func (r ServiceRequest) Validate() error {
	return cmp.Or(r.Service.Validate(), r.ServiceMetadata.Validate())
}

type servicesState struct {
	// Services are by Service.Prefix.
	Services processors.Table[ServiceMetadata] `json:"services"`
}

func (s *servicesState) add(e processors.Entry, r ServiceRequest) (Outcome, error) {
	old, exists := s.Services.Get(r.Service.Prefix())
	if !exists {
		return s.store(e, r.Service, r.ServiceMetadata)
	}
	clusters := map[string]Cluster{}
	maps.Copy(clusters, old.Clusters)
	maps.Copy(clusters, r.Clusters)
	old.Clusters = clusters
	return s.store(e, r.Service, old)
}

func (s *servicesState) change(e processors.Entry, r ServiceRequest) (Outcome, error) {
	if old, exists := s.Services.Get(r.Service.Prefix()); exists {
		r.Clusters = old.Clusters
	}
	return s.store(e, r.Service, r.ServiceMetadata)
}

func (s *servicesState) store(e processors.Entry, service Service, m ServiceMetadata) (Outcome, error) {
	key, m := service.Prefix(), m.normal()
	old, exists := s.Services.Get(key)
	if exists && reflect.DeepEqual(old, m) {
		return Outcome{}, nil
	}
	if err := checkRoom("services", s.Services.Len(), 1); err != nil && !exists {
		return Outcome{}, err
	}
	encoded, err := processors.Marshal(m)
	if err != nil {
		return Outcome{}, err
	}
	if len(encoded) > MaxServiceBytes {
		return Outcome{}, fmt.Errorf("%w: the metadata of %v would have %d bytes; the limit is %d", ErrFull, service, len(encoded), MaxServiceBytes)
	}
	s.Services.Set(key, m)
	e.Record(key, encoded)
	return Outcome{Changed: true}, nil
}

func (s *servicesState) delete(e processors.Entry, service Service) (Outcome, error) {
	existed := s.Services.Delete(service.Prefix())
	if existed {
		e.Record(service.Prefix(), nil)
	}
	return Outcome{existed}, nil
}

func (s *servicesState) get(service Service) (Found[ServiceMetadata], error) {
	return found(s.Services.Get(service.Prefix())), nil
}

func (s *servicesState) services(r ServicesRequest) (Page[Service], error) {
	return listServices(&s.Services, r)
}
