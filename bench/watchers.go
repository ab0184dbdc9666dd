package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

const watcherCount = 1000

// follower watches a key through a node. It calls seen once it has begun, with
// nil, and then with each value.
type follower func(node int, key string, seen func(value []byte)) error

func watchTrial() trial {
	return trial{
		name: "watch", metrics: []metric{p99, p50},
		entrants: []entrant{{system: troupeSystem, name: troupeSystem, run: watchTroupe}, {system: etcdSystem, name: etcdSystem, run: watchEtcd}},
		targets:  []target{versus(fmt.Sprint("a change reaches ", watcherCount, " watchers, p99"), p99, troupeSystem, etcdSystem, 0.5)},
	}
}

func watchTroupe(dir string) (sample, error) {
	t, err := foundTroupe(dir, kv.Definition, troupe.Config{})
	if err != nil {
		return sample{}, err
	}
	return fanOut(kvSchema.typed(t.nodes[leaderOf(0)]).write, func(node int, key string, seen func([]byte)) error {
		w := processors.Watch{Prefix: key}
		present, err := t.nodes[node].Poll(context.Background(), "kv", w)
		if err != nil {
			return err
		}
		seen(nil)
		w.After = &present.Next
		for page, err := range t.nodes[node].Watch(context.Background(), "kv", w) {
			if err != nil {
				return err
			}
			for _, change := range page.Changes {
				seen(change.Value)
			}
		}
		return nil
	})
}

func watchEtcd(dir string) (sample, error) {
	members, err := startEtcdMembers(dir)
	if err != nil {
		return sample{}, err
	}
	return fanOut(etcdClient(members[0]).write, func(node int, key string, seen func([]byte)) error {
		for reply := range members[node].Watch(context.Background(), key, clientv3.WithCreatedNotify()) {
			if reply.Created {
				seen(nil)
			}
			for _, event := range reply.Events {
				seen(event.Kv.Value)
			}
		}
		return errors.New("the watch has ended")
	})
}

// fanOut times from the start of a write until the last watcher has it. The watchers are spread over the nodes.
func fanOut(write operation, follow follower) (sample, error) {
	w := usualLoad(1, 1).withKeys(1).prepare()
	it, arrivals := w.set(w.items[0], 0), make(chan error, 2*watcherCount)
	for watcher := range watcherCount {
		go func() {
			arrivals <- follow(watcher%replicas, it.key, func(value []byte) {
				if value == nil {
					arrivals <- nil
				} else {
					arrivals <- it.check(value)
				}
			})
		}()
	}
	awaitAll := func() (err error) {
		for i := 0; i < watcherCount && err == nil; i++ {
			err = <-arrivals
		}
		return err
	}
	if err := awaitAll(); err != nil {
		return sample{}, err
	}
	return measureFor(*duration/4, 3**duration, func(m *meter) (err error) {
		for m.now() < m.until && err == nil {
			time.Sleep(2 * time.Millisecond) // The watchers are waiting again by then.
			began := m.now()
			if err = write(context.Background(), it); err == nil {
				err = awaitAll()
			}
			m.record(began)
		}
		return err
	})
}
