package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/processors/naming"
)

// registry is a group of configs or of instances, with its operations on one key.
type registry struct {
	name       string
	definition processors.Definition
	connect    func(*troupe.Node) singleKey
}

type singleKey struct{ put, get, remove operation }

const (
	putting  metric = "write p50"
	getting  metric = "read p50"
	removing metric = "delete and write p50"
	stall    metric = "slowest write during a snapshot"
)

var registries = []registry{
	{"configs", config.Definition, configCalls},
	{"instances", naming.PersistentDefinition, persistentCalls},
	{"ephemeral instances", naming.EphemeralDefinition, ephemeralCalls},
}

func writing[C, R any](node *troupe.Node, op *processors.CommandOp[C, R], command func(*item) C) operation {
	return func(ctx context.Context, it *item) error {
		_, err := troupe.Write(ctx, node, op, command(it))
		return err
	}
}

func finding[Q, R any](node *troupe.Node, op *processors.QueryOp[Q, R], query func(*item) Q, found func(R) bool) operation {
	return func(ctx context.Context, it *item) error {
		got, err := troupe.Read(ctx, node, op, query(it))
		if err == nil && !found(got) {
			return fmt.Errorf("%s is missing", it.key)
		}
		return err
	}
}

// fresh makes each write a change.
func fresh(it *item) string { return fmt.Sprintf("%s %d", it.value, time.Now().UnixNano()) }

func configCalls(node *troupe.Node) singleKey {
	key := func(it *item) config.Key { return config.Key{DataID: it.key} }
	return singleKey{
		writing(node, config.Publish, func(it *item) config.PublishRequest {
			return config.PublishRequest{Document: config.Document{Key: key(it), Content: config.Content(fresh(it))}}
		}),
		finding(node, config.Get, key, func(r config.GetResult) bool { return r.Found }),
		writing(node, config.Delete, func(it *item) config.DeleteRequest { return config.DeleteRequest{Key: key(it)} }),
	}
}

// All instances are in one service. No health check runs, so their addresses are only names.
var oneService = naming.Service{Name: "service"}

func instanceOf(it *item) naming.Instance {
	instance := naming.NewInstance(it.key+".invalid", 80)
	instance.Metadata = map[string]string{"note": fresh(it)}
	return instance
}

func nameOf(it *item) naming.InstanceName {
	return naming.InstanceName{Service: oneService, Address: naming.Address{IP: it.key + ".invalid", Port: 80}}
}

func isRegistered(r naming.Found[naming.Registration]) bool { return r.Found }

func persistentCalls(node *troupe.Node) singleKey {
	return singleKey{
		writing(node, naming.AddInstance, func(it *item) naming.InstanceRequest {
			return naming.InstanceRequest{Service: oneService, Instance: instanceOf(it)}
		}),
		finding(node, naming.GetPersistent, nameOf, isRegistered), writing(node, naming.DeleteInstance, nameOf),
	}
}

func ephemeralCalls(node *troupe.Node) singleKey {
	return singleKey{
		writing(node, naming.Register, func(it *item) naming.RegisterRequest {
			return naming.RegisterRequest{Lease: it.key, TTL: time.Hour, Service: oneService, Instances: []naming.Instance{instanceOf(it)}}
		}),
		finding(node, naming.GetEphemeral, nameOf, isRegistered),
		writing(node, naming.Deregister, func(it *item) naming.DeregisterRequest {
			return naming.DeregisterRequest{Lease: it.key, Service: oneService, Addresses: []naming.Address{nameOf(it).Address}}
		}),
	}
}

func registryTrials() (trials []trial) {
	const few, many = "troupe, 1,000", "troupe, 100,000"
	for i, r := range registries {
		t := trial{
			name: fmt.Sprint("registry-", i+1), metrics: []metric{putting, getting, removing, stall}, procs: 8,
			entrants: []entrant{{system: troupeSystem, name: many, run: r.holding(100_000)}, {system: troupeSystem, name: few, run: r.holding(1000)}},
		}
		for _, m := range t.metrics[:3] {
			t.targets = append(t.targets, versus(fmt.Sprintf("100,000 %s, %s", r.name, m), m, many, few, 2))
		}
		t.targets = append(t.targets, target{about: fmt.Sprintf("100,000 %s, %s", r.name, stall), ours: figure{many, stall, stall}, bound: 0.05})
		trials = append(trials, t)
	}
	return trials
}

// holding times one client's calls to a group that has so many keys.
func (r registry) holding(keys int) func(string) (sample, error) {
	return func(dir string) (got sample, err error) {
		t, err := foundTroupe(dir, r.definition, troupe.Config{})
		if err != nil {
			return got, err
		}
		w, leader := usualLoad(1, 1).withKeys(keys).prepare(), t.nodes[leaderOf(0)]
		calls := r.connect(leader)
		if err := w.fill(calls.put); err != nil {
			return got, err
		}
		got.Values = map[metric]float64{}
		for m, op := range map[metric]operation{putting: calls.put, getting: calls.get, removing: func(ctx context.Context, it *item) error {
			return errors.Join(calls.remove(ctx, it), calls.put(ctx, it))
		}} {
			timed, err := measureFor(*duration/10, *duration/2, w.closedLoop(op))
			if err != nil {
				return got, err
			}
			got.Values[m] = timed.Values[p50]
		}
		got.Values[stall], err = r.slowestDuringSnapshot(leader, func() error { return calls.put(context.Background(), w.draw(w.items[0])) })
		return got, err
	}
}

// slowestDuringSnapshot has every replica save one at the same time.
func (r registry) slowestDuringSnapshot(leader *troupe.Node, write func() error) (seconds float64, _ error) {
	spec, err := r.definition.Describe()
	saved := make(chan error, 1)
	go func() {
		reports, err := leader.Admin().Snapshot(context.Background(), spec.Name)
		if slices.ContainsFunc(reports, func(r groups.SnapshotReport) bool { return r.Error != "" }) {
			err = fmt.Errorf("a snapshot has failed: %v", reports)
		}
		saved <- err
	}()
	for len(saved) == 0 && err == nil {
		began := time.Now()
		err = write()
		seconds = max(seconds, time.Since(began).Seconds())
	}
	return seconds, errors.Join(err, <-saved)
}
