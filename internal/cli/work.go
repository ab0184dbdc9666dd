package cli

import (
	"context"
	"time"

	"github.com/troupe/troupe"
)

// workTimeout is how long a stopping node waits for the program's own work.
const workTimeout = 5 * time.Second

// startWork runs a program's own work, if it has any. What that returns once it
// has been told to stop is no failure.
func startWork(ctx context.Context, node *troupe.Node, work func(context.Context, *troupe.Node) error) (failed <-chan error, stop func()) {
	if work == nil {
		return nil, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	failure, done := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(done)
		switch err := work(ctx, node); {
		case err == nil:
		case ctx.Err() == nil:
			failure <- err
		default:
			node.Logger().Info("the program's work has stopped", "error", err)
		}
	}()
	return failure, func() {
		cancel()
		select {
		case <-done:
		case <-time.After(workTimeout):
			node.Logger().Warn("the program's work has not returned, and the node closes under it; does it heed its context?")
		}
	}
}
