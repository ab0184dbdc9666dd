package discovery_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

func TestLookupJoinsTheGroupsOnEveryNode(t *testing.T) {
	r := start(t, 3, patient)
	r.add(pay, at(1)[0])
	r.session("n2", 2)
	described := naming.Service{Name: "pay-later"}
	write(r, naming.AddService, naming.ServiceRequest{Service: described})
	write(r, naming.AddService, naming.ServiceRequest{Service: pay, ServiceMetadata: naming.ServiceMetadata{ProtectThreshold: 0.5}})

	for weight, node := range r.IDs() {
		write(r, naming.PutOverlay, naming.OverlayRequest{Service: pay, Overlay: naming.Overlay{Address: at(2)[0].Address, Weight: new(float64(weight))}})
		want := discovery.View{
			Service: pay.WithDefaults(), Metadata: &naming.ServiceMetadata{ProtectThreshold: 0.5},
			Instances: []discovery.Instance{{Instance: at(1)[0]}, {Instance: at(2)[0], Ephemeral: true}},
		}
		want.Instances[1].Weight = float64(weight)
		if view := r.lookup(node); !view.Stale { // An election makes it so.
			equal(t, view, want)
		}
		testenv.Eventually(t, func() error {
			catalogue, err := r.on[node].Services(r.ctx, naming.Scope{})
			return errors.Join(err, differ(r.lookup(node), want),
				differ(catalogue, discovery.Catalogue{Services: []naming.Service{pay.WithDefaults(), described.WithDefaults()}}))
		})
	}
	_, err := r.on["n1"].Lookup(r.ctx, naming.Service{}, discovery.Filter{})
	fails(t, err, processors.Invalid)
}

func TestLookupReadsEveryPage(t *testing.T) {
	r := start(t, 1, patient)
	want := make([]int, 2100)
	for i := range want {
		want[i] = 10000 + i
	}
	r.session("n1", want...)
	equal(t, ports(r.lookup("n1")), want)
}

func TestDiscoveryAnswersWithoutAQuorum(t *testing.T) {
	r := start(t, 3, discovery.Config{TTL: time.Hour})
	r.add(pay, at(1)[0])
	r.session("n1", 2)
	r.awaitApplied("n3")

	r.Partition("n3")
	view := r.lookup("n3") // It may still believe in its leaders.
	equal(t, view.Stale, true)
	equal(t, ports(view), []int{1, 2})
	catalogue, err := r.on["n3"].Services(r.ctx, naming.Scope{})
	check(t, err)
	equal(t, catalogue, discovery.Catalogue{Services: []naming.Service{pay.WithDefaults()}, Stale: true})

	// With no leader known, even endless patience is not drawn on.
	testenv.Eventually(t, func() error {
		return differ(slices.ContainsFunc(r.Node("n3").Groups(), func(g events.Group) bool { return g.Leader != "" }), false)
	})
	r.on["n3"], err = discovery.Start(r.Node("n3"), discovery.Config{Patience: time.Hour})
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	began := time.Now()
	view, err = r.on["n3"].Lookup(ctx, pay, discovery.Filter{})
	check(t, err)
	equal(t, view.Stale && time.Since(began) < 30*time.Second, true)

	f := r.follow("n3")
	f.until(true, 1, 2)
	r.Heal()
	f.until(false, 1, 2)
	r.session("n1", 3)
	f.until(false, 1, 2, 3)
}

func TestANodeWithNothingToFallBackOnSaysSo(t *testing.T) {
	r := start(t, 3, discovery.Config{Patience: 10 * time.Millisecond})
	r.Partition("n3")
	node := r.Restart("n3")
	testenv.Eventually(t, func() error { // Its replicas run, and are empty.
		return differ(slices.ContainsFunc(node.Groups(), func(g events.Group) bool { return !slices.Contains(g.Members, "n3") }), false)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := r.on["n3"].Lookup(ctx, pay, discovery.Filter{})
	fails(t, err, processors.Unavailable)
	check(t, ctx.Err())
}

func TestSelectProtectsAsNacosDoes(t *testing.T) {
	t.Parallel()
	var all []discovery.Instance
	for _, i := range at(1, 2, 3, 4) {
		all = append(all, discovery.Instance{Instance: i})
	}
	all[1].Healthy = false
	all[2].Healthy, all[2].Cluster = false, "east"
	all[3].Enabled = false
	threshold := func(share float64) *naming.ServiceMetadata { return &naming.ServiceMetadata{ProtectThreshold: share} }
	for name, test := range map[string]struct {
		metadata  *naming.ServiceMetadata
		filter    discovery.Filter
		ports     []int
		protected bool
	}{
		"above the threshold":          {threshold(0.4), discovery.Filter{}, []int{1, 4}, false},
		"at it":                        {threshold(0.5), discovery.Filter{}, []int{1, 2, 3, 4}, true},
		"for an operator":              {threshold(0.5), discovery.Filter{Unprotected: true}, []int{1, 4}, false},
		"the disabled do not count":    {threshold(0.4), discovery.Filter{EnabledOnly: true}, []int{1, 2, 3}, true},
		"nor do other clusters":        {threshold(0), discovery.Filter{Clusters: []string{"east"}}, []int{3}, true},
		"no metadata, no protection":   {nil, discovery.Filter{Clusters: []string{"east"}}, nil, false},
		"no instances, none is needed": {threshold(1), discovery.Filter{Clusters: []string{"west"}}, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			test.filter.HealthyOnly = true
			view := discovery.View{Instances: all, Metadata: test.metadata}.Select(test.filter)
			equal(t, ports(view), test.ports)
			equal(t, view.Protected, test.protected)
			equal(t, all[1].Healthy, false)
		})
	}
}

func TestStartRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}}).Node("n1")
	_, err := discovery.Start(node, discovery.Config{})
	fails(t, err, processors.NotFound)
	_, err = discovery.Start(node, discovery.Config{TTL: time.Millisecond})
	fails(t, err, processors.Invalid)
}
