package naming_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// The tests that share these run one at a time: rapid names a generator at its first use, with no lock.
var (
	// Joined without escaping, the second and third would be one.
	someServices = []naming.Service{pay, {Group: "a", Name: "b/c"}, {Group: "a/b", Name: "c"}}
	anyService   = rapid.SampledFrom(someServices)
	anyAddress   = rapid.SampledFrom([]naming.Address{{IP: "::1", Port: 8}, {IP: "::1", Port: 8, Cluster: "DEFAULT"}, {IP: "::1", Port: 80}})
	anyMetadata  = rapid.SampledFrom([]map[string]string{nil, {}, {"zone": "a"}})
	anyLease     = rapid.SampledFrom([]string{"a", "a/", "b", "c", "d", "e"})
	anyInstance  = rapid.Custom(func(t *rapid.T) naming.Instance {
		return naming.Instance{Address: anyAddress.Draw(t, "address"), Healthy: rapid.Bool().Draw(t, "healthy"), Metadata: anyMetadata.Draw(t, "metadata")}
	})
)

func nameOf(s naming.Service, a naming.Address) naming.InstanceName {
	return naming.InstanceName{Service: s.WithDefaults(), Address: a.WithDefaults()}
}

func normal(i naming.Instance) naming.Instance {
	if i.Address = i.WithDefaults(); len(i.Metadata) == 0 {
		i.Metadata = nil
	}
	return i
}

// queries are those that the two groups of instances share.
type queries struct {
	get      *processors.QueryOp[naming.InstanceName, naming.Found[naming.Registration]]
	list     *processors.QueryOp[naming.ListRequest, naming.Page[naming.Registration]]
	services *processors.QueryOp[naming.ServicesRequest, naming.Page[naming.Service]]
}

// show checks that every query, and a watcher, sees just these registrations.
func (q queries) show(r *replica, want map[naming.InstanceName]naming.Registration) {
	watched, byService := map[string]string{}, map[naming.Service][]naming.Registration{}
	var services []naming.Service
	for _, name := range slices.SortedFunc(maps.Keys(want), func(a, b naming.InstanceName) int { return strings.Compare(a.Key(), b.Key()) }) {
		equal(r.t, read(r, q.get, name), naming.Found[naming.Registration]{Found: true, Value: want[name]})
		encoded, err := processors.Marshal(want[name].Instance)
		check(r.t, err)
		watched[name.Key()] = string(encoded)
		services, byService[name.Service] = append(services, name.Service), append(byService[name.Service], want[name])
	}
	equal(r.t, r.watched, watched)
	for _, service := range someServices {
		equal(r.t, drain(r.t, 1, func(p naming.Paging) naming.Page[naming.Registration] {
			return read(r, q.list, naming.ListRequest{Service: service, Paging: p})
		}), byService[service.WithDefaults()])
	}
	equal(r.t, drain(r.t, 2, func(p naming.Paging) naming.Page[naming.Service] {
		return read(r, q.services, naming.ServicesRequest{Scope: naming.Scope{AllGroups: true}, Paging: p})
	}), slices.Compact(services))
}

type persistentModel struct {
	*replica
	stored   map[naming.InstanceName]naming.Registration
	revision uint64
}

func (m *persistentModel) store(name naming.InstanceName, i naming.Instance) {
	m.revision++
	m.stored[name] = naming.Registration{Instance: normal(i), Revision: m.revision}
}

func (m *persistentModel) put(t *rapid.T) {
	request := naming.InstanceRequest{Service: anyService.Draw(t, "service"), Instance: anyInstance.Draw(t, "instance")}
	name, op := nameOf(request.Service, request.Instance.Address), naming.AddInstance
	if rapid.Bool().Draw(t, "change") {
		op = naming.ChangeInstance
	}
	_, err := try(m.replica, op, request)
	if _, exists := m.stored[name]; !exists && op == naming.ChangeInstance {
		fails(t, err, naming.ErrNoInstance)
		return
	}
	check(t, err)
	m.store(name, request.Instance)
}

func (m *persistentModel) delete(t *rapid.T) {
	name := naming.InstanceName{Service: anyService.Draw(t, "service"), Address: anyAddress.Draw(t, "address")}
	write(m.replica, naming.DeleteInstance, name)
	delete(m.stored, nameOf(name.Service, name.Address))
}

func (m *persistentModel) setHealth(t *rapid.T) {
	name := nameOf(anyService.Draw(t, "service"), anyAddress.Draw(t, "address"))
	old, exists := m.stored[name]
	revision := rapid.OneOf(rapid.Just(old.Revision), rapid.Uint64Range(0, m.revision)).Draw(t, "revision")
	old.Healthy = rapid.Bool().Draw(t, "healthy")
	switch _, err := try(m.replica, naming.SetHealth, naming.HealthRequest{InstanceName: name, Healthy: old.Healthy, Revision: revision}); {
	case !exists:
		fails(t, err, naming.ErrNoInstance)
	case revision != 0 && revision != old.Revision:
		fails(t, err, naming.ErrSuperseded)
	default:
		check(t, err)
		m.store(name, old.Instance)
	}
}

func TestPersistentInstancesFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &persistentModel{replica: start(t, naming.PersistentDefinition), stored: map[naming.InstanceName]naming.Registration{}}
		t.Repeat(map[string]func(*rapid.T){"put": m.put, "delete": m.delete, "set health": m.setHealth, "": func(*rapid.T) {
			queries{naming.GetPersistent, naming.ListPersistent, naming.PersistentServices}.show(m.replica, m.stored)
		}})
	})
}

type modelLease struct {
	id        string
	ttl, due  time.Duration
	term      uint64
	instances map[naming.InstanceName]naming.Instance
}

// ephemeralModel never runs for long enough to forget an id that has ended.
type ephemeralModel struct {
	*replica
	leases []*modelLease // oldest first
	ended  map[string]bool
}

func (m *ephemeralModel) lease(id string) *modelLease {
	if i := slices.IndexFunc(m.leases, func(l *modelLease) bool { return l.id == id }); i >= 0 {
		return m.leases[i]
	}
	return nil
}

func (m *ephemeralModel) keep(l *modelLease) { l.due, l.term = m.entry.Elapsed+l.ttl, m.entry.Term }

func (m *ephemeralModel) end(id string) {
	m.ended[id] = true
	m.leases = slices.DeleteFunc(m.leases, func(l *modelLease) bool { return l.id == id })
}

func (m *ephemeralModel) register(t *rapid.T) {
	r := naming.RegisterRequest{
		Lease: anyLease.Draw(t, "lease"), TTL: rapid.SampledFrom([]time.Duration{time.Second, 200 * time.Millisecond, 0}).Draw(t, "ttl"),
		Service: anyService.Draw(t, "service"), Instances: rapid.SliceOfN(anyInstance, 0, 3).Draw(t, "instances"), Replace: rapid.Bool().Draw(t, "replace"),
	}
	_, err := try(m.replica, naming.Register, r)
	l := m.lease(r.Lease)
	if l == nil && (r.TTL == 0 || m.ended[r.Lease]) {
		fails(t, err, naming.ErrLeaseGone)
		return
	}
	if check(t, err); l == nil {
		l = &modelLease{id: r.Lease, instances: map[naming.InstanceName]naming.Instance{}}
		m.leases = append(m.leases, l)
	}
	if r.TTL != 0 {
		l.ttl = r.TTL
	}
	m.keep(l)
	maps.DeleteFunc(l.instances, func(n naming.InstanceName, _ naming.Instance) bool {
		return r.Replace && n.Service == r.Service.WithDefaults()
	})
	for _, i := range r.Instances {
		l.instances[nameOf(r.Service, i.Address)] = normal(i)
	}
}

func (m *ephemeralModel) deregister(t *rapid.T) {
	id, service, address := anyLease.Draw(t, "lease"), anyService.Draw(t, "service"), anyAddress.Draw(t, "address")
	write(m.replica, naming.Deregister, naming.DeregisterRequest{Lease: id, Service: service, Addresses: []naming.Address{address}})
	if l := m.lease(id); l != nil {
		delete(l.instances, nameOf(service, address))
	}
}

func (m *ephemeralModel) renew(t *rapid.T) {
	ids := rapid.SliceOfN(anyLease, 0, 3).Draw(t, "leases")
	var gone []string
	for _, id := range ids {
		if l := m.lease(id); l != nil {
			m.keep(l)
		} else {
			gone = append(gone, id)
		}
	}
	equal(t, write(m.replica, naming.Renew, naming.RenewRequest{Leases: ids}).Gone, gone)
}

func (m *ephemeralModel) revoke(t *rapid.T) {
	id := anyLease.Draw(t, "lease")
	equal(t, write(m.replica, naming.Revoke, naming.RevokeRequest{Lease: id}).Found, m.lease(id) != nil)
	m.end(id)
}

func (m *ephemeralModel) wait(t *rapid.T) {
	m.entry.Term += rapid.Uint64Range(0, 1).Draw(t, "elections")
	m.pass(time.Duration(rapid.IntRange(1, 3).Draw(t, "tenths")) * 100 * time.Millisecond)
	for _, l := range slices.Clone(m.leases) {
		switch {
		case l.due > m.entry.Elapsed:
		case l.term != m.entry.Term:
			m.keep(l)
		default:
			m.end(l.id)
		}
	}
}

func (m *ephemeralModel) check(*rapid.T) {
	shown := map[naming.InstanceName]naming.Registration{}
	for _, l := range m.leases {
		for name, instance := range l.instances {
			shown[name] = naming.Registration{Instance: instance, Lease: l.id}
		}
	}
	queries{naming.GetEphemeral, naming.ListEphemeral, naming.EphemeralServices}.show(m.replica, shown)
}

func TestEphemeralInstancesFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &ephemeralModel{replica: start(t, naming.EphemeralDefinition), ended: map[string]bool{}}
		t.Repeat(map[string]func(*rapid.T){
			"register": m.register, "register more": m.register, "register yet more": m.register,
			"deregister": m.deregister, "renew": m.renew, "revoke": m.revoke, "wait": m.wait, "": m.check,
		})
	})
}

func TestServiceMetadataFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, model := start(t, naming.ServicesDefinition), map[naming.Service]naming.ServiceMetadata{}
		draw := func(t *rapid.T) naming.ServiceRequest {
			cluster := naming.Cluster{Checker: naming.Checker{Type: naming.CheckHTTP, Port: rapid.IntRange(0, 1).Draw(t, "port")}}
			return naming.ServiceRequest{Service: anyService.Draw(t, "service"), ServiceMetadata: naming.ServiceMetadata{
				ProtectThreshold: rapid.SampledFrom([]float64{0, 0.5}).Draw(t, "threshold"),
				Clusters:         map[string]naming.Cluster{rapid.SampledFrom([]string{"east", "west"}).Draw(t, "cluster"): cluster},
			}}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				request := draw(t)
				write(r, naming.AddService, request)
				if old, exists := model[request.Service]; exists {
					maps.Copy(old.Clusters, request.Clusters)
				} else {
					model[request.Service] = request.ServiceMetadata
				}
			},
			"change": func(t *rapid.T) {
				request := draw(t)
				write(r, naming.ChangeService, request)
				if old, exists := model[request.Service]; exists {
					request.Clusters = old.Clusters
				}
				model[request.Service] = request.ServiceMetadata
			},
			"delete": func(t *rapid.T) {
				service := anyService.Draw(t, "service")
				write(r, naming.DeleteService, service)
				delete(model, service)
			},
			"": func(t *rapid.T) {
				for _, service := range someServices {
					want, exists := model[service]
					equal(t, read(r, naming.GetService, service), naming.Found[naming.ServiceMetadata]{Found: exists, Value: want})
					equal(t, r.watched[service.Prefix()] != "", exists)
				}
				equal(t, read(r, naming.DescribedServices, naming.ServicesRequest{Scope: naming.Scope{AllNamespaces: true}}).Count, len(model))
			},
		})
	})
}

func TestWatchKeysAreUnambiguous(t *testing.T) {
	part := rapid.StringMatching(`(a|/|%|%2F|%25|é){1,2}`)
	service := rapid.Custom(func(t *rapid.T) naming.Service {
		return naming.Service{Namespace: part.Draw(t, "namespace"), Group: part.Draw(t, "group"), Name: part.Draw(t, "name")}
	})
	rapid.Check(t, func(t *rapid.T) {
		s, other := service.Draw(t, "service"), service.Draw(t, "other")
		key := nameOf(s, naming.Address{IP: part.Draw(t, "ip")}).Key()
		parsed, ok := naming.ServiceOf(key)
		equal(t, ok, true)
		equal(t, parsed, s)
		equal(t, strings.HasPrefix(key, s.Prefix()), true)
		equal(t, strings.HasPrefix(key, other.Prefix()), s == other)
	})
}
