// Package wake has the two ways in which Troupe's goroutines wait for more work.
package wake

import (
	"context"
	"time"
)

// Signal wakes the reader of a channel with room for one. It never waits.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// After waits for d, and returns an error if ctx ends first.
func After(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
