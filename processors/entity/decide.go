package entity

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// The commands that a shard's leader sends to entities.
const (
	deliverOp = "_deliver"
	fireOp    = "_fire"
)

// ErrWrongVersion rejects a command whose entity is not at the expected version.
var ErrWrongVersion = errors.New("the entity is not at the expected version")

// decide returns an error only if the command has not been dealt with, and the draft is void.
func (d *draft[S]) decide() (processors.Decision, error) {
	switch d.turn.Op {
	case deliverOp:
		return processors.Decision{}, d.receive()
	case fireOp:
		return processors.Decision{}, d.fire(string(d.turn.Payload))
	}
	turn := d.turn
	if turn.Key == "" {
		return d.answer("")
	}
	key := recordKey(d.id, keyRecord, turn.Key)
	if stored, err := d.get(key); err != nil {
		return processors.Decision{}, err
	} else if stored != nil {
		return repeat(turn, stored)
	}
	decision, err := d.answer("key:" + turn.Key)
	if err != nil || decision.Err != nil && decision.Err.Code != processors.Rejected {
		return decision, err
	}
	d.put(key, remembered{turn.Fingerprint, decision.Err, decision.Result}.encode())
	var expiry wire.Writer
	expiry.Int(int64(turn.Elapsed + d.shard.def.spec.KeyWindow))
	d.push(keysQueue, append(expiry, key...))
	return decision, nil
}

func repeat(turn *processors.Turn, stored []byte) (processors.Decision, error) {
	first, err := decodeRemembered(stored)
	if first.fingerprint != turn.Fingerprint {
		return processors.Decision{Err: processors.Invalid.Errorf("idempotency key %q was used for a different command", turn.Key)}, err
	}
	return processors.Decision{Result: first.result, Err: first.err}, err
}

// answer runs the command of an outside caller.
func (d *draft[S]) answer(causation string) (processors.Decision, error) {
	turn := d.turn
	decide, err := d.handler(turn.Op)
	if err != nil {
		return processors.Decision{}, err
	}
	if expected := turn.Expected; expected != nil && *expected != d.now.version {
		return processors.Decision{Err: processors.Reject(fmt.Errorf("%w: it is at %d, not %d", ErrWrongVersion, d.now.version, *expected))}, nil
	}
	return d.attempt(cause{causation: causation, correlation: turn.Correlation}, func(at Context) (verdict, error) {
		return decide(d.now.state, at, turn.Payload)
	})
}

// handler wakes the entity. Its failure may pass, so the command is worth sending again.
func (d *draft[S]) handler(op string) (handler[S], error) {
	def := d.shard.def
	if err := processors.CheckSince(op, def.spec.Commands[op].Since, d.turn.Version); err != nil {
		return nil, err
	}
	if decide, known := def.handlers[op]; known {
		return decide, d.rouse()
	}
	return nil, fmt.Errorf("the leader runs a build that has no command %q", op)
}

func (d *draft[S]) rouse() error {
	if d.turn.Shunned != nil {
		return d.turn.Shunned
	}
	return d.wake()
}

// giveUp turns an entity's failure to run a message or a timer into a rejection, once it has gone on for long enough.
func (d *draft[S]) giveUp(op string, failure error) (*processors.Error, error) {
	if errors.Is(failure, errWaking) || d.shard.setbacks.fail(chance{d.id, op}, d.turn.Elapsed) < d.shard.def.spec.GiveUpAfter {
		return nil, failure
	}
	return processors.Unavailable.Errorf("%s could not run it, try after try: %v", d.mailbox(), failure), nil
}

// receive takes a message, unless it has had it.
func (d *draft[S]) receive() error {
	m, err := decodeDelivery(d.turn.Payload)
	if err != nil {
		return err
	}
	key := recordKey(d.id, inboxRecord, m.source)
	stored, err := d.get(key)
	switch last := readStamp(wire.Read(stored)); {
	case err != nil || !last.before(m.stamp):
		return err
	case last.before(m.previous):
		return errors.New("an earlier message has yet to arrive")
	}
	var latest wire.Writer
	m.stamp.write(&latest)
	d.put(key, latest)
	if m.rejection != nil {
		return d.takeBack(m.message)
	}
	m.rejection, err = d.obey(m.message, m.from.Address)
	if m.rejection != nil {
		d.send(m.message)
	}
	return err
}

// obey runs the command in a message, and returns its rejection, if any.
func (d *draft[S]) obey(m message, sender Address) (*processors.Error, error) {
	decide, err := d.handler(m.op)
	if err != nil {
		return d.giveUp(m.op, err)
	}
	decision, err := d.attempt(cause{sender, m.causation, m.correlation}, func(at Context) (verdict, error) {
		return decide(d.now.state, at, m.data)
	})
	return decision.Err, err
}

// takeBack deals with a message of this entity's that was rejected.
func (d *draft[S]) takeBack(m message) error {
	if decide, known := d.shard.def.returns[operationName{m.to.Type, m.op}]; known {
		failure, err := d.reconsider(m, decide)
		if err != nil || failure == nil {
			return err
		}
		m.rejection = processors.Rejected.Errorf("%s; and its sender failed to deal with that: %s", m.rejection.Message, failure.Message)
	}
	d.push(parkedQueue, m.encode())
	return nil
}

func (d *draft[S]) reconsider(m message, decide returnHandler[S]) (*processors.Error, error) {
	if err := d.rouse(); err != nil {
		return d.giveUp("", err)
	}
	decision, err := d.attempt(cause{m.to.Address, "return:" + m.to.String(), m.correlation}, func(at Context) (verdict, error) {
		return decide(d.now.state, at, m)
	})
	return decision.Err, err
}

// fire runs a timer's command, unless it has fired, been cancelled or been put off.
func (d *draft[S]) fire(name string) error {
	timers, err := d.timers()
	i := slices.IndexFunc(timers, func(t timer) bool { return t.name == name && t.due <= dueAt(d.turn.Time) })
	if err != nil || i < 0 {
		return err
	}
	t, self := timers[i], d.mailbox()
	if err := d.disarm(func(other timer) bool { return other.name == name }); err != nil {
		return err
	}
	m := message{from: self, to: self, op: t.op, causation: "timer:" + name, correlation: t.correlation, data: t.data}
	if m.rejection, err = d.obey(m, Address{}); m.rejection != nil {
		d.push(parkedQueue, m.encode())
	}
	return err
}
