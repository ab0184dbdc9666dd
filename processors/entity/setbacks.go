package entity

import (
	"maps"
	"sync"
	"time"
)

// setbackMemory outlasts the time between two tries of one message.
const setbackMemory = time.Minute

// setbacks times each entity's failures to run a message or a timer. Only the
// entity's own count, so no outage and no other entity brings it closer to giving up.
// A try that begins well clears nothing, since it may get stuck again.
type setbacks struct {
	mu    sync.Mutex
	spans map[chance]span
}

// chance is one command of one entity.
type chance struct{ id, op string }

// span is in elapsed time.
type span struct{ first, last time.Duration }

// fail returns how long c has been failing for.
func (s *setbacks) fail(c chance, now time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	failing, known := s.spans[c]
	if !known {
		failing.first = now
	}
	s.spans[c] = span{failing.first, now}
	return now - failing.first
}

// forget drops the failures that have not come again.
func (s *setbacks) forget(now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.spans, func(_ chance, failing span) bool { return now-failing.last > setbackMemory })
}
