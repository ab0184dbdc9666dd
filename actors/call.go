package actors

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// The states of a call. Its caller and the router both move it on, atomically,
// so that a write which was reported as not applied is never sent.
const (
	waiting  uint32 = iota // no attempt at it can take effect
	proposed               // some attempt may
	answered
)

// call is one admitted Write or Read.
type call struct {
	command    groups.Command // a read uses Op and Data alone
	lane       *lane
	meter      *meter        // nil for a watch
	span       trace.Span    // nil unless it is traced
	began      time.Duration // since the runtime started
	deadline   time.Time
	state      atomic.Uint32
	privileged bool

	// A Go caller waits for done and reads reply. An actor is sent it.
	done   chan struct{}
	sender *actor.PID
	reply  Reply
}

func (c *call) isAnswered() bool { return c.state.Load() == answered }

// answer gives the call its result, unless it has one. A batch shares one reading of the clock.
func (c *call) answer(result groups.Result, now time.Time) {
	if c.state.Swap(answered) != answered {
		c.deliver(result, now)
	}
}

// giveUp ends a call that has no result, with the code that its state warrants.
func (c *call) giveUp(why string) {
	var err *processors.Error
	switch c.state.Swap(answered) {
	case answered:
		return
	case waiting:
		err = processors.Unavailable.Errorf("%s.%s: %s", c.lane.group, c.command.Op, why)
	default:
		err = processors.Unknown.Errorf("%s.%s may or may not be applied: %s", c.lane.group, c.command.Op, why)
	}
	c.deliver(groups.Result{Err: err}, time.Now())
}

// refused accounts for a call that was not admitted, and returns err.
func (c *call) refused(err error) error {
	if err == nil {
		return nil
	}
	if c.meter != nil {
		c.meter.count(0, processors.AsError(err, processors.Invalid))
	}
	c.endSpan(err)
	return err
}

func (c *call) deliver(result groups.Result, now time.Time) {
	if c.meter != nil {
		c.meter.count(now.Sub(c.lane.runtime.started)-c.began, result.Err)
	}
	if c.reply.Data = result.Data; result.Err != nil {
		err := *result.Err // The group keeps the result, for retries.
		err.Reasons = slices.Clone(err.Reasons)
		c.reply.Err = &err
	}
	if c.done != nil {
		c.done <- struct{}{}
		return
	}
	if c.span != nil {
		c.lane.runtime.tracer.EndLater(c.span, codeOf(c.reply.Err), now)
	}
	if c.sender != nil {
		c.reply.Data = bytes.Clone(result.Data)
		c.lane.runtime.replies.send(c.sender, new(c.reply))
	}
}

func (c *call) expire(now time.Time) {
	if now.After(c.deadline) && !c.isAnswered() {
		c.giveUp("the deadline passed: " + c.lane.obstacle())
	}
}
