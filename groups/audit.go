package groups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/snapshots"
)

// An audit compares the replicas' states. The leader marks an entry; each replica
// captures its state there, sums it up beside later commands, and asks the others.

var errDiverged = fmt.Errorf("%w or its code differs", errDamaged)

// auditSum is the checksum of a state, by one version of the definition.
type auditSum struct {
	Index    uint64 `json:"index"`
	Version  uint32 `json:"version"`
	Checksum uint64 `json:"checksum"`
}

// scheduleAudits marks an entry at each interval in which the log has grown.
func (l *leadership) scheduleAudits() error {
	r := l.replica
	for marked := uint64(0); wake.After(l.ctx, r.engine.config.AuditInterval) == nil; {
		l.mu.Lock()
		if applied := r.applied.Load(); l.mayLog() && applied > marked+1 && len(r.servers()) > 1 {
			e := l.stamp()
			e.audit, marked = true, applied
			l.send(e, nil)
		}
		l.mu.Unlock()
	}
	return nil
}

// beginAudit runs alone on the machine, just after a marked entry.
func (r *Replica) beginAudit(index uint64, marked time.Time) {
	m, config := r.machine, r.engine.config
	canonical := slices.DeleteFunc(m.processor.Snapshots(), func(op snapshots.Operation) bool { return !op.Canonical })
	// The others have forgotten an entry that is only being replayed.
	old := config.Host.Clock.Wall().Sub(marked) > config.AuditInterval+maxClockOffset
	if len(canonical) == 0 || old || index < m.replayed || !r.auditing.CompareAndSwap(false, true) {
		return
	}
	failed := func(err error) {
		r.auditing.Store(false)
		r.report(fmt.Errorf("cannot take the state's checksum: %w", err))
	}
	r.guard(failed, func() error {
		captured, err := snapshots.Capture(canonical)
		if err == nil {
			r.running.Go(func() { r.guard(failed, func() error { return r.audit(index, captured) }) })
		}
		return err
	})
}

func (r *Replica) audit(index uint64, captured snapshots.Captured) error {
	checksum, err := captured.Checksum()
	if err != nil {
		return err
	}
	ours := auditSum{index, r.config.Spec.Version, checksum}
	r.lastAudit.Store(&ours)
	r.auditing.Store(false)

	var voters []string
	for _, id := range r.voters() {
		voters = append(voters, nodeOf(id))
	}
	voters = slices.Compact(slices.Sorted(slices.Values(voters)))
	others := slices.DeleteFunc(slices.Clone(voters), func(node string) bool { return node == r.self.Node })
	differing := map[uint64][]string{}
	for _, peer := range others {
		if theirs := r.awaitSum(peer, index); theirs.Index == index && theirs.Version == ours.Version && theirs != ours {
			differing[theirs.Checksum] = append(differing[theirs.Checksum], peer)
		}
	}
	for _, nodes := range differing {
		if len(nodes) >= majority(len(voters)) {
			r.stop(fmt.Errorf("%w: at entry %d its state differs from that of %v, which agree", errDiverged, index, nodes))
		} else {
			r.report(fmt.Errorf("at entry %d the state differs from that of %v: is the processor deterministic?", index, nodes))
		}
	}
	return nil
}

// awaitSum returns a node's first checksum from index on, or a blank one if it
// has none before the next audit is due.
func (r *Replica) awaitSum(node string, index uint64) (sum auditSum) {
	interval := r.engine.config.AuditInterval
	ctx, cancel := context.WithTimeout(r.ctx, interval)
	defer cancel()
	for delay := time.Millisecond; sum.Index < index && wake.After(ctx, delay) == nil; delay = min(2*delay, interval/10) {
		sum, _ = lastSum.call(ctx, r.engine, node, r.group)
	}
	return sum
}

var lastSum = defineProcedure("checksum", func(_ context.Context, e *Engine, group string) (auditSum, error) {
	if r := e.replica(group); r != nil && r.lastAudit.Load() != nil {
		return *r.lastAudit.Load(), nil
	}
	return auditSum{}, nil
})
