// Package metrics exports a node's metrics to Prometheus.
//
// The node keeps plain counters, which are read at each scrape, so exporting them
// costs a call nothing. Labels hold only the names of groups, nodes and projections,
// and words from fixed lists. docs/monitoring.md lists the metrics.
package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupe/troupe"
)

// patience is how long a scrape waits for a busy replica to say how far its projections are.
const patience = time.Second

// Register puts a node's metrics on a registerer, with the labels cluster and node, so
// that several nodes can share it. Call unregister when the node is closed.
func Register(registerer prometheus.Registerer, node *troupe.Node) (unregister func(), err error) {
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"cluster": node.Cluster(), "node": node.ID()}, registerer)
	c := Collector(node)
	if err := labelled.Register(c); err != nil {
		return nil, fmt.Errorf("register the metrics of node %s: %w", node.ID(), err)
	}
	return func() { labelled.Unregister(c) }, nil
}

// Collector collects a node's metrics with no label that names the node. It
// collects nothing once the node is closed.
func Collector(node *troupe.Node) prometheus.Collector { return collector{node} }

type collector struct{ node *troupe.Node }

// Describe implements prometheus.Collector.
func (collector) Describe(out chan<- *prometheus.Desc) {
	nodeFamilies.describe(out)
	certificateFamilies.describe(out)
	peerFamilies.describe(out)
	groupFamilies.describe(out)
	callFamilies.describe(out)
	projectionFamilies.describe(out)
}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.node.Done():
		return
	default:
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	node := c.node.Backstage().Stats(ctx)
	nodeFamilies.collect(out, node)
	if !node.CertificateExpires.IsZero() {
		certificateFamilies.collect(out, node.CertificateExpires)
	}
	for peer, connected := range node.Connected {
		peerFamilies.collect(out, connected, peer)
	}
	for _, g := range node.Groups {
		groupFamilies.collect(out, g, g.Name)
		callFamilies.collect(out, g.Writes, g.Name, "write")
		callFamilies.collect(out, g.Reads, g.Name, "read")
	}
	for _, p := range node.Projections {
		projectionFamilies.collect(out, p, p.Name, p.Group)
	}
}
