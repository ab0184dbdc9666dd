package actors

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/stats"
	"github.com/troupe/troupe/processors"
)

// failureCodes are those with which the router can answer.
var failureCodes = [...]processors.Code{
	processors.Rejected, processors.Invalid, processors.NotFound, processors.TooLarge,
	processors.Forbidden, processors.Overloaded, processors.Unavailable, processors.Unknown,
}

// meter counts the calls of one kind that have entered here for one group.
type meter struct {
	durations stats.Histogram
	failures  [len(failureCodes)]atomic.Uint64
}

func (m *meter) count(took time.Duration, err *processors.Error) {
	if m.durations.Observe(took); err == nil {
		return
	}
	if i := slices.Index(failureCodes[:], err.Code); i >= 0 {
		m.failures[i].Add(1)
	}
}

func (m *meter) read(pending int) stats.Calls {
	calls := stats.Calls{Durations: m.durations.Read(), Failures: map[string]uint64{}, Pending: pending}
	for i, code := range failureCodes {
		calls.Failures[string(code)] = m.failures[i].Load()
	}
	return calls
}

// Stats reads every registered group, by name.
func (rt *Runtime) Stats() []stats.Group {
	var all []stats.Group
	for _, g := range rt.Groups() {
		l, _ := rt.lane(g.Group) // No lane is ever removed.
		pendingReads := 0
		for _, line := range l.reads {
			pendingReads += line.pending()
		}
		all = append(all, stats.Group{
			Name: g.Group, Leader: g.Leader, Term: g.Term, Applied: g.Applied, Replica: rt.engine.Stats(g.Group),
			Writes: l.writeMeter.read(l.writes.pending()), Reads: l.readMeter.read(pendingReads),
		})
	}
	return all
}
