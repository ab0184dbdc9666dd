package discovery

import (
	"slices"

	"github.com/troupe/troupe/processors/naming"
)

// View is a service as a client sees it.
type View struct {
	Service naming.Service
	// Instances has the persistent ones and then the ephemeral, each in the order of their keys.
	Instances []Instance
	// Metadata is nil if the service has none.
	Metadata *naming.ServiceMetadata
	// Protected says that so few instances are healthy that all are shown as healthy.
	Protected bool
	// Stale says that no quorum confirmed the view, which may lack any number of writes.
	Stale bool
}

// Instance is a registration with its overlay applied.
type Instance struct {
	naming.Instance
	Ephemeral bool
}

// Filter chooses among a service's instances. Its zero value takes all.
type Filter struct {
	// Clusters, unless it is empty, lists those to take.
	Clusters                 []string
	HealthyOnly, EnabledOnly bool
	// Unprotected ignores the protect threshold, to show health as it is stored.
	Unprotected bool
}

// Select filters a view that was looked up with only Unprotected set, so that one
// lookup can serve many filters. The two views share their maps.
func (v View) Select(f Filter) View {
	v.Instances = slices.DeleteFunc(slices.Clone(v.Instances), func(i Instance) bool {
		return f.EnabledOnly && !i.Enabled || len(f.Clusters) > 0 && !slices.Contains(f.Clusters, i.Cluster)
	})
	if v.Protected = !f.Unprotected && v.needsProtection(); v.Protected {
		for i := range v.Instances {
			v.Instances[i].Healthy = true
		}
	}
	if f.HealthyOnly {
		v.Instances = slices.DeleteFunc(v.Instances, func(i Instance) bool { return !i.Healthy })
	}
	return v
}

// needsProtection decides as Nacos does: never for a service without metadata, and
// in single precision.
func (v View) needsProtection() bool {
	if v.Metadata == nil || len(v.Instances) == 0 {
		return false
	}
	healthy := 0
	for _, instance := range v.Instances {
		if instance.Healthy {
			healthy++
		}
	}
	return float32(healthy)/float32(len(v.Instances)) <= float32(v.Metadata.ProtectThreshold)
}
