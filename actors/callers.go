package actors

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// The way in for plain Go, whose caller waits for the answer. Messages take mailbox.go.

// Write runs a command and waits for its result.
func (rt *Runtime) Write(ctx context.Context, w *Write) ([]byte, error) {
	return cloned(rt.WritePayload(ctx, w, borrowed(w.Data)))
}

// Read runs a query and waits for its answer.
func (rt *Runtime) Read(ctx context.Context, r *Read) ([]byte, error) {
	return cloned(rt.ReadPayload(ctx, r, borrowed(r.Data)))
}

// borrowed copies a payload: a caller that gives up may reuse its buffer while
// the call is still retried. One that is too large is only looked at.
func borrowed(data []byte) processors.Payload {
	if len(data) <= processors.MaxPayload {
		data = bytes.Clone(data)
	}
	return processors.Payload{Data: data}
}

// cloned copies a result, which the group keeps for retries.
func cloned(result []byte, err error) ([]byte, error) { return bytes.Clone(result), err }

// WritePayload is Write without copies. It keeps p, in place of w.Data, and its
// result must not be changed.
func (rt *Runtime) WritePayload(ctx context.Context, w *Write, p processors.Payload) ([]byte, error) {
	return rt.write(ctx, w, p, newGoCall())
}

func (rt *Runtime) write(ctx context.Context, w *Write, p processors.Payload, c *call) ([]byte, error) {
	if err := rt.admitWrite(ctx, w, p, c); err != nil {
		return nil, err
	}
	return c.wait(ctx)
}

// ReadPayload is to Read as WritePayload is to Write.
func (rt *Runtime) ReadPayload(ctx context.Context, r *Read, p processors.Payload) ([]byte, error) {
	c := newGoCall()
	if err := rt.admitRead(ctx, r, p, c); err != nil {
		return nil, err
	}
	return c.wait(ctx)
}

// bells are channels with room for the one signal that a call sends and takes.
var bells = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

func newGoCall() *call { return &call{done: bells.Get().(chan struct{})} }

// newOwnCall is a call of Troupe's own, which may do what no user's may.
func newOwnCall() *call {
	c := newGoCall()
	c.privileged = true
	return c
}

func (c *call) wait(ctx context.Context) ([]byte, error) {
	defer bells.Put(c.done)
	if ctx.Done() == nil {
		<-c.done
	} else {
		select {
		case <-c.done:
		case <-ctx.Done():
			c.giveUp(fmt.Sprintf("%v: %s", context.Cause(ctx), c.lane.obstacle()))
			<-c.done
		}
	}
	c.endSpan(c.reply.Err)
	if err := c.reply.Err; errors.Is(err, processors.Unknown) || errors.Is(err, processors.Unavailable) {
		return nil, withContext(ctx, err)
	}
	return c.reply.Data, c.reply.Err
}

// contextError lets errors.Is find both a call's code and its context's error.
type contextError struct {
	error
	cause error
}

func (e contextError) Unwrap() []error { return []error{e.error, e.cause} }

func withContext(ctx context.Context, err error) error {
	cause := ctx.Err()
	if deadline, ok := ctx.Deadline(); ok && cause == nil && time.Now().After(deadline) {
		cause = context.DeadlineExceeded // The router saw it before the context's timer did.
	}
	if cause == nil {
		return err
	}
	return contextError{err, cause}
}

// catalogueClient lets the engine call the catalogue as any caller would.
type catalogueClient struct{ runtime *Runtime }

func (c catalogueClient) WriteCatalogue(ctx context.Context, op string, data []byte) ([]byte, error) {
	return c.runtime.write(ctx, &Write{Group: groups.CatalogueGroup, Op: op}, processors.Payload{Data: data}, newOwnCall())
}

func (c catalogueClient) ReadCatalogue(ctx context.Context, op string, data []byte, consistency groups.Consistency) ([]byte, error) {
	return c.runtime.Read(ctx, &Read{Group: groups.CatalogueGroup, Op: op, Data: data, Consistency: consistency})
}
