package singleton

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/locks"
)

// term is a lease, and a context that ends before it can.
type term struct {
	context.Context
	cancel context.CancelCauseFunc
	node   *troupe.Node
	lease  locks.LeaseID
	ttl    time.Duration

	safeUntil atomic.Pointer[time.Time]
	alarm     *time.Timer

	stopRenewing context.CancelFunc
	running      sync.WaitGroup
}

func begin(ctx context.Context, node *troupe.Node, ttl time.Duration) (*term, error) {
	asked := time.Now()
	granted, err := troupe.Write(ctx, node, locks.Grant, locks.GrantRequest{TTL: locks.TTL(ttl)})
	if err != nil {
		return nil, err
	}
	t := &term{node: node, lease: granted.Lease, ttl: ttl}
	t.Context, t.cancel = context.WithCancelCause(ctx)
	t.alarm = time.AfterFunc(ttl, func() { t.cancel(ErrLost) })
	t.extend(asked)
	// Work that has been told to stop keeps the lock until it has.
	ctx, t.stopRenewing = context.WithCancel(tracing.Background(context.WithoutCancel(ctx)))
	t.running.Go(func() { t.renew(ctx, asked) })
	return t, nil
}

// Err looks at the clock too: after a pause, work may run before the alarm does.
func (t *term) Err() error {
	if time.Now().After(*t.safeUntil.Load()) {
		t.cancel(ErrLost)
	}
	return t.Context.Err()
}

// extend counts from when a renewal was asked for, which is before the group's time began.
func (t *term) extend(asked time.Time) {
	until := asked.Add(t.ttl - t.ttl/5)
	t.safeUntil.Store(&until)
	t.alarm.Reset(time.Until(until))
}

func (t *term) renew(ctx context.Context, asked time.Time) {
	for due := asked.Add(t.ttl / 5); wake.After(ctx, max(time.Until(due), min(retryPause, t.ttl/10))) == nil; {
		asked := time.Now()
		switch _, err := troupe.Write(ctx, t.node, locks.Renew, locks.LeaseRequest{Lease: t.lease}); {
		case errors.Is(err, locks.ErrNoLease):
			t.cancel(ErrLost)
			return
		case err == nil:
			t.extend(asked)
			due = asked.Add(t.ttl / 5)
		}
	}
}

// await returns once the lease has the lock, and ends the term if it is taken away.
func (t *term) await(request locks.AcquireRequest) (locks.Token, error) {
	if _, err := troupe.Write(t, t.node, locks.Acquire, request); err != nil {
		return 0, err
	}
	turn := make(chan locks.Token, 1)
	t.running.Go(func() {
		held := false
		for holder := range t.holders(request.Name) {
			if ours := holder.Lease == t.lease; ours && !held {
				held = true
				turn <- holder.Token
			} else if held && !ours {
				t.cancel(ErrLost)
			}
		}
	})
	select {
	case token := <-turn:
		return token, nil
	case <-t.Done():
		return 0, context.Cause(t)
	}
}

// holders yields who has a lock now, and again after each change, until the term ends.
func (t *term) holders(name string) iter.Seq[locks.Holder] {
	return func(yield func(locks.Holder) bool) {
		for ; t.Err() == nil; _ = wake.After(t, retryPause) { // After any failure, it starts from the present.
			first := true
			for page, err := range t.node.Watch(t, locks.Group, processors.Watch{Prefix: name}) {
				if err != nil || !first && len(page.Changes) == 0 {
					continue
				}
				first = false
				holder, err := troupe.Read(t, t.node, locks.Get, locks.GetRequest{Name: name})
				if err != nil {
					break
				}
				if !yield(holder) {
					return
				}
			}
		}
	}
}

// end revokes the lease, so that the next holder need not wait for it to expire.
func (t *term) end() {
	t.cancel(nil)
	t.stopRenewing()
	t.running.Wait()
	t.alarm.Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t), min(t.ttl, time.Second))
	defer cancel()
	_, _ = troupe.Write(ctx, t.node, locks.Revoke, locks.LeaseRequest{Lease: t.lease}) // Failing that, it expires.
}
