package actors

import (
	"errors"
	"slices"
	"time"

	"github.com/troupe/troupe/groups"
)

const (
	minBackoff = 50 * time.Millisecond
	maxBackoff = 5 * time.Second
	// healthyRun is how long a replica must last, beyond the time that a hang
	// takes to show, for earlier failures to be forgiven.
	healthyRun = time.Minute
	// Go cannot kill a goroutine, so each stuck processor keeps its state in
	// memory. With this many, the group stays halted until one of them returns.
	maxStuck = 3
)

// history is what a group actor knows of its earlier replicas.
type history struct {
	runs    int
	began   time.Time
	failure error
	backoff time.Duration
	stalls  int
	stuck   []*groups.Replica
}

func (h *history) begin() (run int) {
	h.runs++
	h.began = time.Now()
	return h.runs
}

func (h *history) fail(replica *groups.Replica, cause error, stallTimeout time.Duration) {
	if time.Since(h.began) > healthyRun+h.stallTimeout(stallTimeout) {
		h.backoff, h.stalls = 0, 0
	}
	h.failure = cause
	h.backoff = min(max(2*h.backoff, minBackoff), maxBackoff)
	if errors.Is(cause, groups.ErrStalled) {
		h.stalls++
		h.stuck = append(h.stuck, replica)
	}
}

// stallTimeout doubles with each stall, so that a command which is only slow
// gets through in the end.
func (h *history) stallTimeout(base time.Duration) time.Duration { return base << min(h.stalls, 16) }

func (h *history) tooManyStuck() bool {
	h.stuck = slices.DeleteFunc(h.stuck, (*groups.Replica).Exited)
	return len(h.stuck) >= maxStuck
}
