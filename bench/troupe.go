package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/metrics"
	"github.com/troupe/troupe/processors"
)

var quiet = slog.New(slog.DiscardHandler)

// troupeNodes is a cluster in this process.
type troupeNodes struct {
	definition processors.Definition
	configs    [replicas]troupe.Config
	nodes      [replicas]*troupe.Node
}

func startTroupe(dir string, l load) (cluster, error) {
	s := defineTable(l.groups, newTable)
	t, err := foundTroupe(dir, s.definition, troupe.Config{})
	if err == nil {
		err = t.scrapeEverySecond()
	}
	return t.cluster(s.typed), err
}

// scrapeEverySecond is far more often than Prometheus would, so that a scrape falls in every run.
func (t *troupeNodes) scrapeEverySecond() error {
	registry := prometheus.NewRegistry()
	go func() {
		for range time.Tick(time.Second) {
			_, _ = registry.Gather() // Only its cost matters.
		}
	}()
	return together(replicas, func(node int) error {
		_, err := metrics.Register(registry, t.nodes[node])
		return err
	})
}

// foundTroupe starts three nodes with the settings in base, and places their leaders.
func foundTroupe(dir string, definition processors.Definition, base troupe.Config) (*troupeNodes, error) {
	t, err := planTroupe(dir, definition, base)
	if err == nil {
		err = t.found()
	}
	return t, err
}

func (t *troupeNodes) found() error {
	if err := together(replicas, t.open); err != nil {
		return err
	}
	return t.placeLeaders()
}

func planTroupe(dir string, definition processors.Definition, base troupe.Config) (*troupeNodes, error) {
	t := &troupeNodes{definition: definition}
	addresses, err := reserveAddresses()
	base.Peers, base.Logger = map[string]string{}, quiet
	for i, address := range addresses {
		base.ID, base.Dir = nodeID(i), filepath.Join(dir, nodeID(i))
		base.Peers[base.ID], t.configs[i] = address, base
	}
	return t, err
}

func (t *troupeNodes) open(node int) (err error) {
	t.nodes[node], err = troupe.Open(context.Background(), t.configs[node], t.definition)
	return err
}

func (t *troupeNodes) awaitReady() error {
	return together(replicas, func(node int) error { return await(t.nodes[node].Ready) })
}

func (t *troupeNodes) placeLeaders() error {
	spec, err := t.definition.Describe()
	if err == nil {
		err = t.awaitReady()
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	return together(max(spec.Shards, 1), func(group int) error {
		leader := t.nodes[leaderOf(group)]
		return leader.Admin().Transfer(ctx, spec.Group(group), leader.ID())
	})
}

func (t *troupeNodes) cluster(connect func(*troupe.Node) client) (c cluster) {
	for i, node := range t.nodes {
		c[i] = connect(node)
	}
	return c
}
