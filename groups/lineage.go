package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// quarantineAfter is how often in a row a replica fails at one entry before it
// stops trying at every restart.
const quarantineAfter = 3

// lineage is what the replicas of one group on this node pass on to one another.
type lineage struct {
	// dirUser is the exited channel of the last one whose processor may use the
	// group's directory.
	dirUser atomic.Pointer[chan struct{}]
	tally   tally

	mu sync.Mutex
	ancestry
}

type ancestry struct {
	halt        *haltError // the last failure to apply, until that entry is applied
	halts       int        // how often in a row
	damage      error      // why damaged's data cannot be used
	damaged     member
	divergences int
}

func (l *lineage) read() ancestry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ancestry
}

// standingDamage is nil once the damaged seat has been given up.
func (a ancestry) standingDamage(e *Engine, group string) error {
	if a.damage == nil {
		return nil
	}
	if self, _ := e.directory().seatOf(group, e.self); self != a.damaged {
		return nil
	}
	return a.damage
}

// bequeath records why the replica stopped.
func (r *Replica) bequeath(cause error) {
	l := r.lineage
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.halt != nil && r.applied.Load() >= l.halt.Index {
		l.halt, l.halts = nil, 0
	}
	if halt, ok := errors.AsType[*haltError](cause); ok {
		if l.halt == nil || l.halt.skip != halt.skip {
			l.halts = 0
		}
		l.halt, l.halts = halt, l.halts+1
	} else if isDamage(cause) && r.self != (member{}) {
		l.damage, l.damaged = cause, r.self
		if errors.Is(cause, errDiverged) {
			l.divergences++
		}
	}
}

// awaitRelease holds a replica back while its group is suspended. It also holds
// back one whose predecessors all failed at one entry, until that command is
// skipped or it is time to try again anyway.
func (r *Replica) awaitRelease() error {
	past := r.lineage.read()
	var retry <-chan time.Time // nil unless quarantined
	if past.halts >= quarantineAfter {
		retry = time.After(3 * r.config.StallTimeout)
	}
	defer r.resting.Store(false)
	for reported := false; ; reported = true {
		known := r.engine.known.Load()
		var g groupRecord
		if known.directory != nil {
			g = known.Groups[r.group]
		}
		quarantined := retry != nil && !slices.Contains(g.Skips, past.halt.skip)
		switch {
		case !quarantined && g.Suspended == "":
			return nil
		case reported:
		case quarantined:
			r.report(fmt.Errorf("quarantined after %d failures: %w", past.halts, past.halt))
		default:
			r.report(errors.New("suspended for a skip; if that was cut short, ask for it again"))
		}
		r.resting.Store(g.Suspended != "")
		select {
		case <-known.outdated:
		case <-retry:
			retry = nil
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}
