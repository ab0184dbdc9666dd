package naming_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/workloads"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

func TestEveryGroupReplaysAndRestores(t *testing.T) {
	t.Parallel()
	for i, definition := range naming.Definitions {
		t.Run(start(t, definition).spec.Name, func(t *testing.T) {
			t.Parallel()
			equal(t, workloads.Naming[i].Definition == definition, true)
			testenv.CheckProcessor(t, workloads.Naming[i], 1, 2)
		})
	}
}

func TestAnOldLeaseCannotDisturbItsSuccessor(t *testing.T) {
	t.Parallel()
	r, instance := start(t, naming.EphemeralDefinition), naming.NewInstance("127.0.0.1", 80)
	register := func(lease string, ttl time.Duration) error {
		instance.ID = lease
		_, err := try(r, naming.Register, naming.RegisterRequest{Lease: lease, TTL: ttl, Service: pay, Instances: []naming.Instance{instance}})
		return err
	}
	check(t, register("old", time.Second))
	check(t, register("new", time.Hour))
	recorded := r.records

	write(r, naming.Deregister, naming.DeregisterRequest{Lease: "old", Service: pay, Addresses: []naming.Address{instance.Address}})
	check(t, register("old", time.Second))
	r.pass(time.Second)
	fails(t, register("old", time.Second), naming.ErrLeaseGone)
	write(r, naming.Revoke, naming.RevokeRequest{Lease: "old"})

	equal(t, r.records, recorded)
	equal(t, read(r, naming.GetEphemeral, nameOf(pay, instance.Address)).Value.Lease, "new")
}

func TestEndedLeasesAreForgotten(t *testing.T) {
	t.Parallel()
	r := start(t, naming.EphemeralDefinition)
	write(r, naming.Revoke, naming.RevokeRequest{Lease: "first"})
	r.pass(time.Hour)
	write(r, naming.Revoke, naming.RevokeRequest{Lease: "second"})
	write(r, naming.Register, naming.RegisterRequest{Lease: "first", TTL: time.Second, Service: pay})
}

func TestALargeLeaseEndsInBoundedSteps(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*replica){
		"expired": func(r *replica) { r.entry.Elapsed += time.Second; r.wake() },
		"revoked": func(r *replica) { write(r, naming.Revoke, naming.RevokeRequest{Lease: "large"}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, naming.EphemeralDefinition)
			write(r, naming.Register, naming.RegisterRequest{Lease: "large", TTL: time.Second, Service: pay, Instances: instances(2500)})
			end(r)
			left := []int{len(r.watched)}
			for r.wake() {
				left = append(left, len(r.watched))
			}
			equal(t, left, []int{2500 - 1024, 2500 - 2048, 0})
			equal(t, read(r, naming.EphemeralServices, naming.ServicesRequest{}).Count, 0)
		})
	}
}

func TestPagesFitInAnAnswer(t *testing.T) {
	t.Parallel()
	r := start(t, naming.PersistentDefinition)
	for _, instance := range instances(45) {
		instance.Metadata = map[string]string{"": strings.Repeat("\x00", naming.MaxMetadata)}
		write(r, naming.AddInstance, naming.InstanceRequest{Service: pay, Instance: instance})
	}
	equal(t, len(drain(t, 0, func(p naming.Paging) naming.Page[naming.Registration] {
		return read(r, naming.ListPersistent, naming.ListRequest{Service: pay, Paging: p})
	})), 45)
}

func TestScopesChooseServices(t *testing.T) {
	t.Parallel()
	r := start(t, naming.ServicesDefinition)
	for _, service := range []naming.Service{pay, {Group: "DEFAULT", Name: "pay"}, {Namespace: "pub", Name: "pay"}} {
		write(r, naming.AddService, naming.ServiceRequest{Service: service})
	}
	for scope, want := range map[naming.Scope]int{{}: 1, {Group: "DEFAULT"}: 1, {Namespace: "pub"}: 1, {Namespace: "p"}: 0, {AllGroups: true}: 2, {AllNamespaces: true}: 3} {
		equal(t, read(r, naming.DescribedServices, naming.ServicesRequest{Scope: scope}).Count, want)
	}
}

func TestClustersCannotGrowAServiceWithoutLimit(t *testing.T) {
	t.Parallel()
	r, cluster := start(t, naming.ServicesDefinition), naming.Cluster{Metadata: map[string]string{"": strings.Repeat("\x00", naming.MaxMetadata)}}
	add := func(n int) error {
		_, err := try(r, naming.AddService, naming.ServiceRequest{Service: pay, ServiceMetadata: naming.ServiceMetadata{Clusters: map[string]naming.Cluster{fmt.Sprint(n): cluster}}})
		return err
	}
	for n := range 5 {
		check(t, add(n))
	}
	fails(t, add(5), naming.ErrFull)
	equal(t, len(read(r, naming.GetService, pay).Value.Clusters), 5)
}

func TestOverlaysAreStoredAndApplied(t *testing.T) {
	t.Parallel()
	r, instance := start(t, naming.OverlaysDefinition), naming.NewInstance("127.0.0.1", 80)
	instance.Metadata = map[string]string{"zone": "a", "version": "1"}
	name := nameOf(pay, instance.Address)
	request := naming.OverlayRequest{Service: pay, Overlay: naming.Overlay{Address: instance.Address, Weight: new(0.0), Metadata: map[string]string{"zone": "b"}}}
	equal(t, write(r, naming.PutOverlay, request).Changed, true)
	equal(t, write(r, naming.PutOverlay, request).Changed, false)
	equal(t, read(r, naming.ListOverlays, naming.ListRequest{Service: pay}).Items, []naming.Overlay{request.Overlay})

	want := naming.Instance{Address: instance.Address, Healthy: true, Enabled: true, Metadata: map[string]string{"zone": "b", "version": "1"}}
	equal(t, read(r, naming.GetOverlay, name).Value.Apply(instance), want)
	equal(t, instance.Metadata["zone"], "a")

	equal(t, write(r, naming.DeleteOverlay, name).Changed, true)
	equal(t, read(r, naming.GetOverlay, name).Found, false)
}

func TestSwitchesAreReplacedWhole(t *testing.T) {
	t.Parallel()
	r, defaults := start(t, naming.SwitchesDefinition), naming.Switches{CheckInterval: 5 * time.Second, CheckTimeout: 3 * time.Second, CheckTimes: 3}
	equal(t, write(r, naming.ReplaceSwitches, defaults).Changed, false)
	write(r, naming.ReplaceSwitches, naming.Switches{CheckTimes: 1})
	equal(t, read(r, naming.GetSwitches, struct{}{}).CheckTimes, 1)
	write(r, naming.ReplaceSwitches, naming.Switches{})
	equal(t, read(r, naming.GetSwitches, struct{}{}), defaults)
}

func TestTheLongestServiceCanBeWatched(t *testing.T) {
	t.Parallel()
	longest := naming.Service{Namespace: strings.Repeat("🍵", naming.MaxNamespace), Group: strings.Repeat("🍵", naming.MaxGroup), Name: strings.Repeat("🍵", naming.MaxName)}
	check(t, longest.Validate())
	check(t, processors.Watch{Prefix: longest.Prefix()}.Validate())
}

func TestValidationNamesTheField(t *testing.T) {
	t.Parallel()
	address := naming.Address{IP: "::1"}
	described := func(c naming.Checker) naming.ServiceMetadata {
		return naming.ServiceMetadata{Clusters: map[string]naming.Cluster{"east": {Checker: c}}}
	}
	for want, payload := range map[string]interface{ Validate() error }{
		`"name" is required`:                          naming.InstanceRequest{},
		`"group" has 129 characters`:                  naming.ServicesRequest{Scope: naming.Scope{Group: strings.Repeat("é", 129)}},
		`"ip" is required`:                            naming.HealthRequest{InstanceName: naming.InstanceName{Service: pay}},
		`no spaces`:                                   naming.Address{IP: "a b"},
		`"port" is 65536; it must be from 0 to 65535`: naming.Address{IP: "::1", Port: 1 << 16},
		`"weight" is -1`:                              naming.OverlayRequest{Service: pay, Overlay: naming.Overlay{Address: address, Weight: new(-1.0)}},
		`"metadata" has 32769 bytes`:                  naming.Instance{Address: address, Metadata: map[string]string{"k": strings.Repeat("v", naming.MaxMetadata)}},
		`"lease" is required`:                         naming.RevokeRequest{},
		`"ttl" is 1ns`:                                naming.RegisterRequest{Lease: "l", TTL: 1},
		`instances[1]: field "ip"`:                    naming.RegisterRequest{Lease: "l", Service: pay, Instances: []naming.Instance{{Address: address}, {}}},
		`"leases" has 4097 ids`:                       naming.RenewRequest{Leases: make([]string, naming.MaxRenewals+1)},
		`"limit" is -1`:                               naming.ListRequest{Service: pay, Paging: naming.Paging{Limit: -1}},
		`"protectThreshold" is 1.5`:                   naming.ServiceMetadata{ProtectThreshold: 1.5},
		`cluster "east": field "type" is "mysql"`:     described(naming.Checker{Type: "mysql"}),
		`"path" is "/\r\n"`:                           described(naming.Checker{Path: "/\r\n"}),
		`header "A B"`:                                described(naming.Checker{Headers: map[string]string{"A B": ""}}),
		`header "A"`:                                  described(naming.Checker{Headers: map[string]string{"A": "1\r\nB: 2"}}),
		`"checkInterval" is 1ms`:                      naming.Switches{CheckInterval: time.Millisecond},
	} {
		if err := payload.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
