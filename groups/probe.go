package groups

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

// probeReply is what a replica says of itself, without troubling Raft. A probe
// for a read gets only the first two fields.
type probeReply struct {
	term                       uint64
	version                    uint32 // of the member's definition
	applied, last              uint64
	synced, mayStand, orphaned bool
}

func (r *Replica) probe(to raft.ServerID, lease bool) transport.Message {
	return r.message(transport.Probe, to, func(w *wire.Writer) { w.Bool(lease); w.Bool(false) })
}

// ask is a probe that waits, and that fills in all of the reply.
func (r *Replica) ask(ctx context.Context, to raft.ServerID) (probeReply, error) {
	m := r.message(transport.Probe, to, func(w *wire.Writer) { w.Bool(false); w.Bool(true) })
	return decodeProbeReply(r.engine.transport.Ask(ctx, nodeOf(to), m))
}

func (r *Replica) standing() probeReply {
	_, last := r.log.Bounds()
	return probeReply{r.raft.CurrentTerm(), r.config.Spec.Version, r.applied.Load(), last, r.log.Synced(), r.mayNotStand() == nil, r.orphaned()}
}

func (r *Replica) serveProbe(call peerCall) {
	lease, detailed := call.body.Bool(), call.body.Bool()
	if lease {
		r.promiseNoVote() // before the term is read; see lease.go
	}
	var w wire.Writer
	w.Uint(r.raft.CurrentTerm())
	w.Uint(uint64(r.config.Spec.Version))
	if detailed {
		s := r.standing()
		w.Uint(s.applied)
		w.Uint(s.last)
		w.Bool(s.synced)
		w.Bool(s.mayStand)
		w.Bool(s.orphaned)
	}
	call.Reply(w)
}

func decodeProbeReply(body []byte, err error) (probeReply, error) {
	if err != nil {
		return probeReply{}, err
	}
	r := wire.Read(body)
	reply := probeReply{term: r.Uint(), version: uint32(r.Uint())}
	if r.Len() > 0 {
		reply.applied, reply.last = r.Uint(), r.Uint()
		reply.synced, reply.mayStand, reply.orphaned = r.Bool(), r.Bool(), r.Bool()
	}
	return reply, r.End()
}
