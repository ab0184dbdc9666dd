// Package backstage holds what Troupe's own packages need of a node, and users do not.
package backstage

import (
	"context"

	"github.com/troupe/troupe/internal/stats"
	"github.com/troupe/troupe/internal/transport"
)

// Node is the inside of a troupe.Node.
type Node struct {
	Transport   *transport.Transport
	Projections *stats.Projections
	// Stats reads the node's counters. Its context limits the wait for the projections' positions.
	Stats func(context.Context) stats.Node
}
