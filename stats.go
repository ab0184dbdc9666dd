package troupe

import (
	"context"

	"github.com/troupe/troupe/internal/stats"
)

// Stats reads the node's counters, for package metrics. ctx limits the wait for
// the projections' positions.
func (n *Node) Stats(ctx context.Context) stats.Node {
	s := stats.Node{Groups: n.runtime.Stats(), Fsyncs: n.engine.Fsyncs(), Connected: map[string]bool{}}
	for _, peer := range n.Peers() {
		s.Connected[peer] = n.engine.Transport().Connected(peer)
	}
	if n.credentials != nil {
		s.CertificateExpires = n.credentials.Expires()
	}
	s.Projections = n.projections.Read(ctx)
	return s
}

// IncludeProjection is for package projections.
func (n *Node) IncludeProjection(journal, name string, read stats.ProjectionReader) (remove func(), added bool) {
	return n.projections.Add(journal, name, read)
}
