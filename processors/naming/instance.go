package naming

import (
	"cmp"
	"maps"

	"github.com/troupe/troupe/processors"
)

// Instance is one provider of a service. It is also the value of its watch key.
// Start from [NewInstance]: the zero value is neither healthy nor enabled.
type Instance struct {
	Address
	// ID is an optional label. It is the address that identifies an instance.
	ID       string            `json:"id,omitzero"`
	Weight   float64           `json:"weight"`
	Healthy  bool              `json:"healthy"`
	Enabled  bool              `json:"enabled"`
	Metadata map[string]string `json:"metadata,omitzero"`
}

// NewInstance returns a healthy, enabled instance of weight 1, in the default cluster.
func NewInstance(ip string, port int) Instance {
	return Instance{Address: Address{ip, port, DefaultCluster}, Weight: 1, Healthy: true, Enabled: true}
}

// Validate holds each field to its limit.
func (i Instance) Validate() error {
	return cmp.Or(i.Address.Validate(), checkLength("id", i.ID, MaxText), checkRange("weight", i.Weight, 0, MaxWeight), checkMap("metadata", i.Metadata))
}

// Equal reports whether two instances mean the same.
func (i Instance) Equal(other Instance) bool {
	return i.WithDefaults() == other.WithDefaults() && i.ID == other.ID && i.Weight == other.Weight &&
		i.Healthy == other.Healthy && i.Enabled == other.Enabled && maps.Equal(i.Metadata, other.Metadata)
}

func (i Instance) normal() Instance {
	i.Address, i.Metadata = i.WithDefaults(), nilIfEmpty(i.Metadata)
	return i
}

// Registration is an instance as it is stored.
type Registration struct {
	Instance
	// Revision, of a persistent instance, rises with each write to it and never returns.
	Revision uint64 `json:"revision,omitzero"`
	// Lease is the one that an ephemeral instance is bound to.
	Lease string `json:"lease,omitzero"`
}

func (r Registration) sizeBound() int {
	return sizeBound(r.Metadata, r.IP, r.Cluster, r.ID, r.Lease)
}

// show stores a registration, and tells watchers if its instance is any different.
func show(e processors.Entry, shown *roster[Registration], key string, r Registration) (changed bool) {
	old, existed := shown.set(key, r)
	if changed = !existed || !old.Equal(r.Instance); changed {
		processors.Record(e, key, r.Instance)
	}
	return changed
}

// nilIfEmpty leaves one way to have no entries.
func nilIfEmpty[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return m
}
