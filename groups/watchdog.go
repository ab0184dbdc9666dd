package groups

import (
	"fmt"
	"time"
)

// watch stops the replica if it loses its seat or is suspended, the shared log
// fails or the processor hangs. It counts ticks, not time, so that a paused
// process is not taken for a hang.
func (r *Replica) watch() error {
	const ticks = 8
	ticker := time.NewTicker(r.config.StallTimeout / ticks)
	defer ticker.Stop()
	var lastStep uint64
	stuck := 0
	for stuck < ticks {
		known := r.engine.known.Load()
		if self, _ := known.seatOf(r.group, r.engine.self); self != r.self || known.Groups[r.group].Suspended != "" {
			return ErrReload
		}
		select {
		case <-known.outdated:
			continue
		case <-r.ctx.Done():
			return nil
		case <-r.wal.Failed():
			return fmt.Errorf("the log has failed: %w", r.wal.Err())
		case <-ticker.C:
		}
		// A leader resigns by losing its quorum, which fails if it has become the only voter.
		if l := r.leading.Load(); l != nil && l.ctx.Err() != nil && len(r.voters()) == 1 {
			return ErrReload
		}
		if step := r.machine.steps.Load(); step == lastStep && r.machine.busy.Load() > 0 {
			stuck++
		} else {
			lastStep, stuck = step, 0
		}
	}
	return fmt.Errorf("%w: a call after entry %d has not returned in %v", ErrStalled, r.applied.Load(), r.config.StallTimeout)
}

// reportIfSlow reports work that takes much longer than a call may. It cannot
// halt it: how long a large state takes to load or save is anyone's guess.
func (r *Replica) reportIfSlow(work string) (finished func() bool) {
	limit := 6 * r.config.StallTimeout
	return time.AfterFunc(limit, func() { r.report(fmt.Errorf("%s has not finished in %v", work, limit)) }).Stop
}
