package groups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
)

// wakeTime is when the processor next wants to run, in elapsed time.
type wakeTime struct {
	at     time.Duration
	wanted bool
}

const versionPollInterval = 200 * time.Millisecond

// performDuties logs the entries that no caller asks for, until the term ends.
func (l *leadership) performDuties() {
	if l.replica.config.Spec.Version > l.activeVersion() {
		l.replica.spawn(l.raiseVersion)
	}
	l.replica.spawn(l.reconcile)
	l.replica.spawn(l.scheduleAudits)
	if lead := l.replica.config.Lead; lead != nil {
		l.replica.spawn(func() error { lead(Tenure{l}); return nil })
	}
	var alarm <-chan time.Time
	for {
		select {
		case <-l.ctx.Done():
			return
		case errand := <-l.errands:
			l.replica.spawn(errand)
		case <-l.rewake:
		case <-alarm:
		}
		alarm = nil
		if wait := l.wakeIfDue(); wait > 0 {
			alarm = time.After(wait)
		}
	}
}

// wakeIfDue returns the time to wait, or 0 if an entry's application will say.
func (l *leadership) wakeIfDue() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.wake.wanted || len(l.inFlight) > 0 || !l.mayLog() {
		return 0
	}
	wait := l.wake.at - l.elapsed()
	if wait <= 0 {
		l.send(l.stamp(), nil)
	}
	return max(wait, 0)
}

func (l *leadership) activeVersion() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.version
}

// raiseVersion activates each version of the definition once all members have it.
func (l *leadership) raiseVersion() error {
	for l.ctx.Err() == nil && l.activeVersion() < l.replica.config.Spec.Version {
		common := l.commonVersion()
		l.mu.Lock()
		if common > l.version && l.mayLog() {
			l.version = common
			l.send(l.stamp(), nil)
		}
		l.mu.Unlock()
		_ = wake.After(l.ctx, versionPollInterval)
	}
	return nil
}

// commonVersion is 0 unless every member answers.
func (l *leadership) commonVersion() uint32 {
	r := l.replica
	ctx, cancel := context.WithTimeout(l.ctx, r.engine.config.ElectionTimeout)
	defer cancel()
	common := r.config.Spec.Version
	for _, server := range r.servers() {
		if server.ID != r.self.serverID() {
			reply, _ := r.ask(ctx, server.ID)
			common = min(common, reply.version)
		}
	}
	return common
}

// maxClockOffset is how far a leader's wall clock may be from the majority's.
const maxClockOffset = 5 * time.Second

// unfitToLead says why this node should neither stand for election nor stay in
// office. Raft itself would let it, so long as its heartbeats go out.
func (r *Replica) unfitToLead() error {
	voters := r.voters()
	if len(voters) == 1 {
		return nil
	}
	if stalled := r.wal.Stalled(); stalled > 4*r.engine.config.ElectionTimeout {
		return fmt.Errorf("the disk of %s has not finished a write in %v", r.engine.self.Node, stalled.Round(time.Millisecond))
	}
	var far []time.Duration
	for _, server := range voters {
		if offset, known := r.engine.transport.ClockOffset(nodeOf(server)); known && offset.Abs() > maxClockOffset {
			far = append(far, offset)
		}
	}
	// The others are right only if a majority agree among themselves.
	slices.Sort(far)
	for first, last := 0, majority(len(voters))-1; last < len(far); first, last = first+1, last+1 {
		if far[last]-far[first] <= maxClockOffset {
			return fmt.Errorf("the clock of %s is %v from the majority's", r.engine.self.Node, far[first].Abs().Round(time.Second))
		}
	}
	return nil
}
