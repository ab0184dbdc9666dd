// Package singleton runs a function on one node at a time.
package singleton

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/locks"
)

const (
	defaultTTL = 15 * time.Second
	retryPause = 50 * time.Millisecond
)

// ErrLost is the cause of a context that has ended because its lock may pass on.
var ErrLost = errors.New("the lease could not be renewed in time, or the lock was taken away")

// Config says which lock to run under.
type Config struct {
	Name string
	// Value is shown to others as the holder's. It is the node's id if empty.
	Value string
	// TTL is about how long the others wait for a holder that has gone silent. The
	// holder rides out three fifths of it without a quorum, and then has a fifth to stop in.
	// It is 15 seconds if zero.
	TTL time.Duration
}

// Run waits for its turn at a lock of locks.Definition, and calls work. It cancels work's
// context before the lock can pass on, waits for work to return, and then queues again.
//
// It returns what work does, unless the lock was lost first; or an error once ctx
// ends or the node closes. A process can be paused at any instruction, so have work
// give its token to whatever it changes.
func Run(ctx context.Context, node *troupe.Node, config Config, work func(context.Context, locks.Token) error) error {
	config.Value, config.TTL = cmp.Or(config.Value, node.ID()), cmp.Or(config.TTL, defaultTTL)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-node.Done():
			cancel(processors.Unavailable.Errorf("the node is closed"))
		case <-ctx.Done():
		}
	}()
	for {
		if over, err := attempt(ctx, node, config, work); over {
			return err
		}
		if err := wake.After(ctx, retryPause); err != nil {
			return err
		}
	}
}

// attempt lasts for as long as one lease.
func attempt(ctx context.Context, node *troupe.Node, config Config, work func(context.Context, locks.Token) error) (over bool, _ error) {
	t, err := begin(ctx, node, config.TTL)
	if errors.Is(err, processors.NotFound) {
		return true, processors.NotFound.Errorf("singleton %q needs locks.Definition, which is not registered on %s", config.Name, node.ID())
	} else if err != nil {
		return isFinal(err), err
	}
	defer t.end()
	token, err := t.await(locks.AcquireRequest{Name: config.Name, Lease: t.lease, Value: config.Value, Wait: true})
	if err != nil || t.Err() != nil {
		return isFinal(err), err
	}
	err = work(t, token)
	if t.Err() == nil || !errors.Is(context.Cause(t), ErrLost) {
		return true, err
	}
	node.Logger().Warn("a singleton has lost its lock, and queues again", "lock", config.Name, "token", token, "error", err)
	return false, err
}

// isFinal reports whether a call would fail again.
func isFinal(err error) bool {
	return errors.Is(err, processors.Invalid) || errors.Is(err, processors.NotFound) || errors.Is(err, processors.TooLarge)
}
