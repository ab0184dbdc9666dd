package groups

import "time"

// How a leader advances its group's elapsed time, under the leadership's mu.

// elapsed stands still while the log does, or leases would end whose renewals are held up.
func (l *leadership) elapsed() time.Duration {
	now := l.monotonic()
	return now - l.stalled(now) + l.clockOffset
}

func (l *leadership) monotonic() time.Duration { return l.replica.engine.config.Host.Clock.Monotonic() }

func (l *leadership) stalled(now time.Duration) time.Duration {
	if l.busySince == nil {
		return 0
	}
	return max(0, now-*l.busySince-l.replica.engine.config.ElectionTimeout/2)
}

func (l *leadership) noteWork() {
	if l.busySince == nil {
		l.busySince = new(l.monotonic())
	}
}
