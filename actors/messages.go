package actors

import (
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// Write asks the router to run a command. Send it as a pointer, with a sender,
// to get one *Reply. Writes from one sender to one group take effect in order.
type Write struct {
	// Group is the type of the entity, if there is one.
	Group, Op string
	Data      []byte
	// Entity is the id of the entity that the command is for, if any.
	Entity string
	// Expected, if not nil, rejects the command unless the entity is at that version.
	Expected *uint64
	// Correlation is stored with all the events that come of the command.
	Correlation string
	// Key is an idempotency key: a repeat gets the first result, on any node.
	Key string
	// Timeout, if not zero, replaces the node's call timeout.
	Timeout time.Duration
	// ID comes back in the Reply, and means nothing to Troupe.
	ID uint64
	// Trace, if valid, is the parent of the call's span. It is not stored.
	Trace trace.SpanContext
}

// ParseExpected reads a Write's Expected from text.
func ParseExpected(text string) (*uint64, error) {
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return nil, processors.Invalid.Errorf("the expected version is %.80q; it must be a whole number", text)
	}
	return &version, nil
}

// Read asks the router to run a query. Send it as a pointer, with a sender, to
// get one *Reply.
type Read struct {
	Group, Op string
	Data      []byte
	// Entity is as in Write.
	Entity string
	// Consistency is linearizable if empty.
	Consistency groups.Consistency
	// Timeout, ID and Trace are as in Write.
	Timeout time.Duration
	ID      uint64
	Trace   trace.SpanContext
}

// Reply answers a Write or a Read. Replies wait for room in a bounded mailbox. Once
// [MaxPendingCalls] of them wait, or [MaxPendingBytes], that actor's next message
// waits too, for up to a second. After that its messages are dropped, with no
// effect and no Reply, until it has taken its replies.
//
// Once the node has closed, a sender gets protoactor's *actor.DeadLetterResponse
// in place of a Reply, and a future fails with actor.ErrDeadLetter. That message
// had no effect.
type Reply struct {
	ID   uint64
	Data []byte
	// Err is nil or a *processors.Error.
	Err error
}

// Subscribe asks the event stream to send events.RaftEvent values to an actor:
// first those that describe the present, then each new one. It lasts until
// Unsubscribe, or until that actor stops. It has no reply, and a future cannot subscribe.
type Subscribe struct {
	// Subscriber is the sender, if nil.
	Subscriber *actor.PID
}

// Unsubscribe ends a subscription. Events that are under way may still arrive.
type Unsubscribe Subscribe

// IgnoreDeadLetterLogging keeps payloads out of protoactor's log.
func (*Write) IgnoreDeadLetterLogging() {}

// IgnoreDeadLetterLogging keeps payloads out of protoactor's log.
func (*Read) IgnoreDeadLetterLogging() {}

// IgnoreDeadLetterLogging keeps results out of protoactor's log.
func (*Reply) IgnoreDeadLetterLogging() {}

// private marks the messages between our own actors, some of which are still
// under way when a node closes.
type private struct{}

func (private) IgnoreDeadLetterLogging() {}
