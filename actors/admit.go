package actors

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// Every way in ends here, on the caller's goroutine: a call is checked, counted
// against its line's limits, and left for the router to collect.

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

// admittingMailbox admits users' messages as they are sent. The router's own
// queue is unbounded, so it is given only what has been counted.
type admittingMailbox struct {
	actor.Mailbox
	runtime *Runtime
}

// PostUserMessage implements actor.Mailbox.
func (m admittingMailbox) PostUserMessage(envelope any) {
	rt := m.runtime
	_, message, sender := actor.UnwrapEnvelope(envelope)
	switch message.(type) {
	case routerMessage, *actor.PoisonPill:
		m.Mailbox.PostUserMessage(envelope)
		return
	}
	if sender != nil && !rt.replies.awaitRoom(sender) {
		return
	}
	c := &call{sender: sender}
	if err := rt.admitMessage(message, c); err != nil && sender != nil {
		rt.replies.send(sender, &Reply{ID: c.reply.ID, Err: err})
	} else if err != nil {
		rt.engine.Logger().Warn("refused a message that has no sender to tell", "error", err)
	}
}

func (rt *Runtime) admitMessage(message any, c *call) error {
	if w, ok := message.(*Write); ok && w != nil {
		c.reply.ID = w.ID
		return rt.admitWrite(context.Background(), w, borrowed(w.Data), c)
	}
	if r, ok := message.(*Read); ok && r != nil {
		c.reply.ID = r.ID
		return rt.admitRead(context.Background(), r, borrowed(r.Data), c)
	}
	return processors.Invalid.Errorf("the router takes a non-nil *actors.Write or *actors.Read, not %T", message)
}

func (rt *Runtime) admitWrite(ctx context.Context, w *Write, p processors.Payload, c *call) (err error) {
	if c.lane, err = rt.laneFor(w.Group, w.Entity); err == nil {
		c.meter = &c.lane.writeMeter
	}
	if rt.tracer != nil {
		rt.startSpan(ctx, c, w.Trace, c.lane.nameWrite(w.Op))
	}
	if err == nil {
		err = c.queueWrite(ctx, w, p)
	}
	return c.refused(err)
}

func (c *call) queueWrite(ctx context.Context, w *Write, p processors.Payload) error {
	if w.Group == groups.CatalogueGroup && !c.privileged {
		return processors.Forbidden.Errorf("only Troupe writes to %s", w.Group)
	}
	if len(w.Key) > processors.MaxKeyLength {
		return processors.TooLarge.Errorf("the idempotency key has %d bytes; the limit is %d", len(w.Key), processors.MaxKeyLength)
	}
	op, err := c.prepare(ctx, "command", c.lane.spec.Commands, w.Op, p, w.Timeout)
	if err != nil {
		return err
	}
	if c.command.Since, c.command.Key = op.Since, w.Key; w.Key != "" {
		if c.command.Fingerprint, err = fingerprint(op, w, p.Data); err != nil {
			return err
		}
	}
	if err := c.address(op, processors.Envelope{Entity: w.Entity, Correlation: w.Correlation, Expected: w.Expected}); err != nil {
		return err
	}
	return c.lane.writes.admit(c)
}

func fingerprint(op processors.Operation, w *Write, payload []byte) (groups.Fingerprint, error) {
	if op.Canonical != nil {
		if err := vet(func() (err error) { payload, err = op.Canonical(payload); return err }); err != nil {
			return groups.Fingerprint{}, err
		}
	}
	if op.ForEntity { // A retry may belong to another trace, so the correlation id is left out.
		payload = processors.Envelope{Expected: w.Expected, Payload: payload}.Encode()
	}
	return groups.FingerprintOf(w.Op, payload), nil
}

func (rt *Runtime) admitRead(ctx context.Context, r *Read, p processors.Payload, c *call) (err error) {
	watch := r.Op == processors.WatchOp // Its waiting is no latency.
	if c.lane, err = rt.laneFor(r.Group, r.Entity); err == nil && !watch {
		c.meter = &c.lane.readMeter
	}
	if rt.tracer != nil && !watch {
		rt.startSpan(ctx, c, r.Trace, c.lane.nameRead(r.Op, r.Consistency))
	}
	if err == nil {
		err = c.queueRead(ctx, r, p)
	}
	return c.refused(err)
}

func (c *call) queueRead(ctx context.Context, r *Read, p processors.Payload) error {
	if err := r.Consistency.Check(); err != nil {
		return err
	}
	known := c.lane.spec.Queries
	if r.Op == processors.WatchOp {
		known = watchOps
	}
	op, err := c.prepare(ctx, "query", known, r.Op, p, r.Timeout)
	if err == nil {
		err = c.address(op, processors.Envelope{Entity: r.Entity})
	}
	if err != nil {
		return err
	}
	if r.Op == processors.WatchOp {
		if polling, err := c.startPoll(ctx); polling || err != nil {
			return err
		}
	}
	return c.lane.reads[cmp.Or(r.Consistency, groups.Linearizable)].admit(c)
}

// address puts the payload of a call for an entity in its envelope.
func (c *call) address(op processors.Operation, e processors.Envelope) error {
	switch name := c.command.Op; {
	case op.ForEntity && e.Entity == "":
		return processors.Invalid.Errorf("%s is for one entity of type %s, so the call needs its id", name, c.lane.spec.Name)
	case op.ForEntity:
		e.Payload = c.command.Data
		c.command.Data = e.Encode()
		return e.Check()
	case e.Entity != "" || e.Correlation != "" || e.Expected != nil:
		return processors.Invalid.Errorf("%s is not for an entity, so it takes no entity id, expected version or correlation id", name)
	}
	return nil
}

// prepare checks what writes and reads have in common, and fills c with it.
func (c *call) prepare(ctx context.Context, kind string, known map[string]processors.Operation, name string, p processors.Payload, timeout time.Duration) (processors.Operation, error) {
	op, ok := known[name]
	switch {
	case !ok:
		return op, cmp.Or(processors.CheckName("operation", name),
			error(processors.NotFound.Errorf("%s has no %s %q; it has %v", c.lane.group, kind, name, publicNames(known))))
	case op.Internal && !c.privileged:
		return op, processors.Forbidden.Errorf("%s.%s is run only by timers and by other entities", c.lane.spec.Name, name)
	case len(p.Data) > processors.MaxPayload:
		return op, processors.TooLarge.Errorf("the %s has %d bytes; the limit is %d", kind, len(p.Data), processors.MaxPayload)
	case timeout < 0:
		return op, processors.Invalid.Errorf("the timeout %v is negative", timeout)
	case ctx.Err() != nil:
		return op, withContext(ctx, processors.Unavailable.Errorf("%s.%s: %v", c.lane.group, name, context.Cause(ctx)))
	}
	c.command.Op, c.command.Data = name, p.Data
	rt, now := c.lane.runtime, time.Now()
	c.began, c.deadline = now.Sub(rt.started), now.Add(cmp.Or(timeout, rt.config.CallTimeout))
	if deadline, ok := ctx.Deadline(); ok && (timeout == 0 || deadline.Before(c.deadline)) {
		c.deadline = deadline
	}
	if op.Check == nil || op.Trusts(p) {
		return op, nil
	}
	return op, vet(func() error { return op.Check(c.command.Data) })
}

func publicNames(operations map[string]processors.Operation) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(operations)), func(name string) bool { return operations[name].Internal })
}

// vet runs a definition's check, which may run on the goroutine of a peer or of NATS.
func vet(check func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = processors.Invalid.Errorf("checking the payload panicked: %v", cause)
		}
	}()
	if err := check(); err != nil {
		return processors.AsError(err, processors.Invalid)
	}
	return nil
}
