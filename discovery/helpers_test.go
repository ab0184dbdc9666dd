package discovery_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var pay = naming.Service{Name: "pay"}

// patient never settles for a stale read just because the machine is slow.
var patient = discovery.Config{Patience: time.Minute, TTL: time.Hour}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	fails(t, err, nil)
}

func differ[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return nil
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	check(t, differ(got, want))
}

// registry is a cluster with discovery on every node. Each ends with its node.
type registry struct {
	*testenv.Cluster
	t   *testing.T
	ctx context.Context
	on  map[string]*discovery.Discovery
}

// start leaves health checks off, so that nothing is dialled unless a test asks.
func start(t *testing.T, nodes int, config discovery.Config, changes ...func(*troupe.Config)) *registry {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &registry{t: t, ctx: ctx, on: map[string]*discovery.Discovery{}}
	configure := func(c *troupe.Config) {
		for _, change := range changes {
			change(c)
		}
	}
	r.Cluster = testenv.Start(t, testenv.Config{Nodes: nodes, Definitions: naming.Definitions, Configure: configure, Started: func(node *troupe.Node) {
		d, err := discovery.Start(node, config)
		check(t, err)
		r.on[node.ID()] = d
	}})
	write(r, naming.ReplaceSwitches, naming.Switches{ChecksOff: true})
	return r
}

func write[C, R any](r *registry, op *processors.CommandOp[C, R], command C) R {
	r.t.Helper()
	result, err := troupe.Write(r.ctx, r.Nodes()[0], op, command)
	check(r.t, err)
	return result
}

func (r *registry) add(service naming.Service, instance naming.Instance) {
	r.t.Helper()
	write(r, naming.AddInstance, naming.InstanceRequest{Service: service, Instance: instance})
}

func (r *registry) session(node string, ports ...int) *discovery.Session {
	r.t.Helper()
	s := r.on[node].OpenSession()
	check(r.t, s.Register(r.ctx, pay, at(ports...)...))
	return s
}

func (r *registry) lookup(node string) discovery.View {
	r.t.Helper()
	view, err := r.on[node].Lookup(r.ctx, pay, discovery.Filter{})
	check(r.t, err)
	return view
}

// await waits for a view of just these ports that is not stale.
func (r *registry) await(node string, want ...int) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		view := r.lookup(node)
		return errors.Join(differ(view.Stale, false), differ(ports(view), want))
	})
}

// awaitApplied waits until a node's replicas have all that has been written. A read
// through it does not show that, since the leader may have answered.
func (r *registry) awaitApplied(node string) {
	r.t.Helper()
	for i, group := range r.Node(node).Groups() {
		written := max(1, r.Leader(group.Group).Groups()[i].Applied)
		testenv.Eventually(r.t, func() error { return differ(r.Node(node).Groups()[i].Applied >= written, true) })
	}
}

// follower takes views from Follow.
type follower struct {
	t    *testing.T
	next func() (discovery.View, error, bool)
}

func (r *registry) follow(node string) follower {
	next, stop := iter.Pull2(r.on[node].Follow(r.ctx, pay, discovery.Filter{}))
	r.t.Cleanup(stop)
	return follower{r.t, next}
}

// until skips views up to one of just these ports.
func (f follower) until(stale bool, want ...int) {
	f.t.Helper()
	for {
		view, err, ok := f.next()
		if check(f.t, err); !ok {
			f.t.Fatalf("no view had ports %v, with stale %v", want, stale)
		}
		if view.Stale == stale && differ(ports(view), want) == nil {
			return
		}
	}
}

func at(ports ...int) (instances []naming.Instance) {
	for _, port := range ports {
		instances = append(instances, naming.NewInstance("127.0.0.1", port))
	}
	return instances
}

func ports(view discovery.View) (all []int) {
	for _, instance := range view.Instances {
		all = append(all, instance.Port)
	}
	return all
}
