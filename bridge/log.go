package bridge

import (
	"log/slog"
	"sync"
	"time"
)

const warningInterval = 30 * time.Second

// quietLog keeps an outage, or a client in a loop, from flooding the log.
type quietLog struct {
	*slog.Logger

	mu     sync.Mutex
	warned map[string]time.Time
}

// warn logs each constant message at most once in warningInterval.
func (l *quietLog) warn(message string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.warned[message]) >= warningInterval {
		l.warned[message] = time.Now()
		l.Warn(message, args...)
	}
}
