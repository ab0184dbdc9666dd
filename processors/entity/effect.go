package entity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
)

// Limits on an Effect. One that passes a limit rejects its command.
const (
	// MaxEffect is the most bytes in one command's events, messages and timers.
	MaxEffect = 1 << 20
	// MaxMessage is the most bytes in the payload of a message or a timer.
	MaxMessage = 256 << 10
	// MaxTimers is the most timers that one entity may have set.
	MaxTimers = 64
)

// Effect is what a command does. All of it is committed, or none. The zero Effect does nothing.
type Effect struct {
	// An effect has one step, or else parts. And only links those, so that a loop of it is not quadratic.
	own   []step
	parts []Effect
	err   error // a step could not be made
}

type stepKind byte

const (
	emitting stepKind = iota
	deleting
	sending
	arming
	cancelling
)

type step struct {
	kind stepKind
	// The name of an event or a command, the type of entity that has it, and its payload.
	owner, name string
	data        []byte

	to    mailbox
	timer string
	due   time.Time // if zero, the timer is due after delay
	delay time.Duration
}

var errNotForEntity = errors.New("it is not a command of an entity")

func effectOf(s step, err error) Effect {
	if err = cmp.Or(err, checkDepth(s.data)); err != nil {
		return Effect{err: fmt.Errorf("%v: %w", s, withoutCode(err))}
	}
	return Effect{own: []step{s}}
}

// checkDepth refuses JSON that nests so deeply that no page of the feed could hold it.
func checkDepth(data []byte) error {
	const shallow, margin = 16 << 10, "[[[[[[[[" // Each level takes two bytes, and the library allows 10,000.
	if len(data) > shallow && !jsontext.Value(fmt.Appendf(nil, "%s%s%s", margin, data, strings.Repeat("]", len(margin)))).IsValid() {
		return errors.New("it nests too deeply")
	}
	return nil
}

// And is e, and then the others.
func (e Effect) And(others ...Effect) Effect {
	all := Effect{parts: slices.Concat([]Effect{e}, others)}
	for _, part := range all.parts {
		all.err = cmp.Or(all.err, part.err)
	}
	return all
}

func (e Effect) steps() []step {
	if e.parts == nil {
		return e.own
	}
	return e.appendSteps(nil)
}

func (e Effect) appendSteps(to []step) []step {
	for _, part := range e.parts {
		to = part.appendSteps(to)
	}
	return append(to, e.own...)
}

// Delete appends a tombstone, cancels the entity's timers and makes its state
// zero. The entity keeps its version. The payloads of its events are erased once
// every consumer of the feed has passed the tombstone.
func Delete() Effect { return effectOf(step{kind: deleting}, nil) }

// Send has another entity, of any type, run a command: exactly once, and after
// all that this entity has sent it before. See [Returned] for one that it rejects.
func Send[C, R any](op *processors.CommandOp[C, R], id string, command C) Effect {
	if op == nil {
		return Effect{err: fmt.Errorf("the command for %.300q: %w", id, errUnset)}
	}
	s, err := commanding(sending, op, command)
	s.to.Address = Address{s.owner, id}
	if err = cmp.Or(err, processors.CheckID("entity id", id)); err == nil {
		s.to.group, err = op.GroupOf(id)
	}
	return effectOf(s, err)
}

// After sets a timer, which has this entity run a command once. It replaces any
// timer of that name. If the command is rejected, it is parked.
func After[C, R any](delay time.Duration, timer string, op *processors.CommandOp[C, R], command C) Effect {
	if op == nil {
		return Effect{err: fmt.Errorf("the command of timer %.300q: %w", timer, errUnset)}
	}
	s, err := commanding(arming, op, command)
	s.timer, s.delay = timer, delay
	return effectOf(s, cmp.Or(err, processors.CheckID("timer name", timer)))
}

// At is [After] for a time on the leader's wall clock.
func At[C, R any](due time.Time, timer string, op *processors.CommandOp[C, R], command C) Effect {
	e := After(0, timer, op, command)
	if e.err == nil {
		e.own[0].due = due
	}
	return e
}

// Cancel keeps a timer from firing. There need not be one of that name.
func Cancel(timer string) Effect { return effectOf(step{kind: cancelling, timer: timer}, nil) }

func commanding[C, R any](kind stepKind, op *processors.CommandOp[C, R], command C) (s step, err error) {
	s = step{kind: kind, owner: op.EntityType(), name: op.Name()}
	switch s.data, err = op.Encode(command); {
	case err != nil:
		return s, err
	case s.owner == "":
		return s, errNotForEntity
	case len(s.data) > MaxMessage:
		return s, fmt.Errorf("its payload has %d bytes; the limit is %d", len(s.data), MaxMessage)
	}
	return s, nil
}

// checkOwner refuses the event, or the timer's command, of another type of entity.
func (s step) checkOwner(entityType string) error {
	if (s.kind == emitting || s.kind == arming) && s.owner != entityType {
		return fmt.Errorf("that belongs to %s, not to %s", s.owner, entityType)
	}
	return nil
}

func (s step) String() string {
	switch s.kind {
	case emitting:
		return fmt.Sprintf("emit %s %.500s", s.name, s.data)
	case deleting:
		return "delete"
	case sending:
		return fmt.Sprintf("send %s %.500s to %.300s", s.name, s.data, s.to.Address)
	case cancelling:
		return fmt.Sprintf("cancel timer %.300q", s.timer)
	}
	when := "after " + s.delay.String()
	if !s.due.IsZero() {
		when = "at " + s.due.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprintf("set timer %.300q for %s %.500s %s", s.timer, s.name, s.data, when)
}
