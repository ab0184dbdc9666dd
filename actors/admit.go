package actors

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// Every way in ends here, on the caller's goroutine: a call is checked, counted
// against its line's limits, and left for the router to collect.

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
			error(processors.NotFound.Errorf("%s has no %s %q; %s", c.lane.group, kind, name, c.lane.instead(name, known))))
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

// instead advises a caller whose operation is not among those known.
func (l *lane) instead(name string, known map[string]processors.Operation) string {
	if _, isCommand := l.spec.Commands[name]; isCommand {
		return "that is a command, so write it"
	}
	if _, isQuery := l.spec.Queries[name]; isQuery {
		return "that is a query, so read it"
	}
	return fmt.Sprint("it has ", publicNames(known))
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
