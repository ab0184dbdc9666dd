package workloads

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

// Naming has a workload for each of naming.Definitions, in their order. Its names
// are few, so that calls meet, and its addresses are all loopback.
var Naming = []testenv.Workload{
	{Definition: naming.PersistentDefinition, Next: func(r *rand.Rand) testenv.Call { return namingDraw{r}.persistent() }},
	{Definition: naming.EphemeralDefinition, Next: func(r *rand.Rand) testenv.Call { return namingDraw{r}.ephemeral() }},
	{Definition: naming.ServicesDefinition, Next: func(r *rand.Rand) testenv.Call { return namingDraw{r}.services() }},
	{Definition: naming.OverlaysDefinition, Next: func(r *rand.Rand) testenv.Call { return namingDraw{r}.overlays() }},
	{Definition: naming.SwitchesDefinition, Next: func(r *rand.Rand) testenv.Call { return namingDraw{r}.switches() }},
}

type namingDraw struct{ *rand.Rand }

func (d namingDraw) persistent() testenv.Call {
	switch d.IntN(10) {
	case 0, 1, 2:
		return testenv.Command(naming.AddInstance, naming.InstanceRequest{Service: d.service(), Instance: d.instance()})
	case 3:
		return testenv.Command(naming.ChangeInstance, naming.InstanceRequest{Service: d.service(), Instance: d.instance()})
	case 4, 5:
		return testenv.Command(naming.DeleteInstance, d.name())
	case 6:
		return testenv.Command(naming.SetHealth, naming.HealthRequest{InstanceName: d.name(), Healthy: d.flip(), Revision: d.Uint64N(3)})
	case 7:
		return testenv.Query(naming.GetPersistent, d.name())
	case 8:
		return testenv.Query(naming.ListPersistent, d.list())
	}
	return testenv.Query(naming.PersistentServices, d.scope())
}

func (d namingDraw) ephemeral() testenv.Call {
	switch d.IntN(12) {
	case 0, 1, 2, 3, 4:
		return testenv.Command(naming.Register, naming.RegisterRequest{
			Lease: d.lease(), TTL: time.Duration(d.IntN(6)*d.IntN(6)) * time.Second,
			Service: d.service(), Instances: []naming.Instance{d.instance(), d.instance()}, Replace: d.flip(),
		})
	case 5:
		return testenv.Command(naming.Deregister, naming.DeregisterRequest{Lease: d.lease(), Service: d.service(), Addresses: []naming.Address{d.address()}})
	case 6, 7:
		return testenv.Command(naming.Renew, naming.RenewRequest{Leases: []string{d.lease(), d.lease(), d.lease()}})
	case 8:
		return testenv.Command(naming.Revoke, naming.RevokeRequest{Lease: d.lease()})
	case 9:
		return testenv.Query(naming.GetEphemeral, d.name())
	case 10:
		return testenv.Query(naming.ListEphemeral, d.list())
	}
	return testenv.Query(naming.EphemeralServices, d.scope())
}

func (d namingDraw) services() testenv.Call {
	checker := naming.Checker{Type: naming.CheckType(d.word("", "http", "none")), Headers: d.metadata()}
	request := naming.ServiceRequest{Service: d.service(), ServiceMetadata: naming.ServiceMetadata{
		ProtectThreshold: d.Float64(), Metadata: d.metadata(),
		Clusters: map[string]naming.Cluster{d.word("east", "west"): {Checker: checker, Metadata: d.metadata()}},
	}}
	switch d.IntN(6) {
	case 0, 1:
		return testenv.Command(naming.AddService, request)
	case 2:
		return testenv.Command(naming.ChangeService, request)
	case 3:
		return testenv.Command(naming.DeleteService, request.Service)
	case 4:
		return testenv.Query(naming.GetService, request.Service)
	}
	return testenv.Query(naming.DescribedServices, d.scope())
}

func (d namingDraw) overlays() testenv.Call {
	switch d.IntN(5) {
	case 0, 1:
		overlay := naming.Overlay{Address: d.address(), Metadata: d.metadata()}
		if d.flip() {
			overlay.Weight, overlay.Enabled = new(float64(d.IntN(3))), new(d.flip())
		}
		return testenv.Command(naming.PutOverlay, naming.OverlayRequest{Service: d.service(), Overlay: overlay})
	case 2:
		return testenv.Command(naming.DeleteOverlay, d.name())
	case 3:
		return testenv.Query(naming.GetOverlay, d.name())
	}
	return testenv.Query(naming.ListOverlays, d.list())
}

func (d namingDraw) switches() testenv.Call {
	if d.flip() {
		return testenv.Query(naming.GetSwitches, struct{}{})
	}
	return testenv.Command(naming.ReplaceSwitches, naming.Switches{ChecksOff: d.flip(), CheckTimes: d.IntN(4), Extra: d.metadata()})
}

func (d namingDraw) flip() bool                  { return d.IntN(2) == 0 }
func (d namingDraw) word(words ...string) string { return words[d.IntN(len(words))] }

// lease draws from many, since an id that has ended is refused for a while, but mostly from a few.
func (d namingDraw) lease() string { return fmt.Sprint("lease-", d.IntN(1<<d.IntN(12))) }

func (d namingDraw) service() naming.Service {
	return naming.Service{Namespace: d.word("", "test"), Name: d.word("pay", "pay/%")}
}

func (d namingDraw) address() naming.Address {
	return naming.Address{IP: d.word("127.0.0.1", "::1"), Port: 1 + d.IntN(2), Cluster: d.word("", "east")}
}

func (d namingDraw) name() naming.InstanceName {
	return naming.InstanceName{Service: d.service(), Address: d.address()}
}

func (d namingDraw) instance() naming.Instance {
	return naming.Instance{Address: d.address(), Weight: float64(d.IntN(3)), Healthy: d.flip(), Enabled: d.flip(), Metadata: d.metadata()}
}

func (d namingDraw) metadata() map[string]string {
	m := map[string]string{}
	for range d.IntN(3) {
		m[d.word("zone", "version")] = d.word("", "a", "é")
	}
	return m
}

func (d namingDraw) list() naming.ListRequest {
	return naming.ListRequest{Service: d.service(), Paging: naming.Paging{Limit: d.IntN(4)}}
}

func (d namingDraw) scope() naming.ServicesRequest {
	return naming.ServicesRequest{Scope: naming.Scope{AllNamespaces: d.flip()}, Paging: naming.Paging{Limit: d.IntN(3)}}
}
