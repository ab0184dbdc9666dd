package troupe

import (
	"context"

	"github.com/troupe/troupe/internal/backstage"
	"github.com/troupe/troupe/internal/stats"
)

// Backstage is for Troupe's own packages. What it returns may change in any version.
func (n *Node) Backstage() backstage.Node {
	return backstage.Node{Transport: n.engine.Transport(), Projections: &n.projections, Stats: n.stats}
}

func (n *Node) stats(ctx context.Context) stats.Node {
	s := stats.Node{Groups: n.runtime.Stats(), Fsyncs: n.engine.Fsyncs(), Connected: map[string]bool{}}
	for _, peer := range n.engine.Transport().Peers() {
		s.Connected[peer] = n.engine.Transport().Connected(peer)
	}
	if n.credentials != nil {
		s.CertificateExpires = n.credentials.Expires()
	}
	s.Projections = n.projections.Read(ctx)
	return s
}
