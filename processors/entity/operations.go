package entity

import (
	"fmt"
	"time"

	"github.com/troupe/troupe/processors"
)

// Context is what a handler may know beside its entity's state.
type Context struct {
	ID string
	// Version is the number of events that the entity has had.
	Version uint64
	// Time is the leader's wall clock, but never before the entity's last event.
	Time time.Time
	// Sender is zero unless the command is a message from an entity.
	Sender      Address
	Correlation string
}

// Address names an entity.
type Address struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func (a Address) String() string { return a.Type + "/" + a.ID }

// Receipt is the result of a [Command].
type Receipt struct {
	// Version is the entity's, after the command.
	Version uint64 `json:"version"`
}

// verdict is what a handler has made of a command. Without a reply, the result is a Receipt.
type verdict struct {
	effect Effect
	reply  []byte
}

// A handler's error is a rejection, unless it is a malformed.
type handler[S any] func(S, Context, []byte) (verdict, error)

// malformed is a payload that no handler has seen.
type malformed struct{ error }

// Internal keeps a command from outside callers: only timers and entities' messages run it.
func Internal() processors.CommandOption {
	return func(op *processors.Operation) { op.Internal = true }
}

// Command adds a command to d. decide must not change the state that it is given.
// Its error, or its panic, rejects the command, which then has no effect.
//
// If C has a method Validate() error, that vets each payload first.
func Command[S, C any](d *Def[S], op string, decide func(S, Context, C) (Effect, error), options ...processors.CommandOption) *processors.CommandOp[C, Receipt] {
	return addCommand[S, C, Receipt](d, op, decide != nil, options, func(state S, at Context, command C) (verdict, error) {
		effect, err := decide(state, at, command)
		return verdict{effect: effect}, err
	})
}

// Request is [Command] with a reply of the handler's own. It is sent only once
// the effect is committed.
func Request[S, C, R any](d *Def[S], op string, decide func(S, Context, C) (R, Effect, error), options ...processors.CommandOption) *processors.CommandOp[C, R] {
	return addCommand[S, C, R](d, op, decide != nil, options, func(state S, at Context, command C) (v verdict, err error) {
		var reply R
		if reply, v.effect, err = decide(state, at, command); err == nil {
			v.reply, err = processors.Marshal(reply)
		}
		return v, err
	})
}

func addCommand[S, C, R any](d *Def[S], op string, hasFunc bool, options []processors.CommandOption, decide func(S, Context, C) (verdict, error)) *processors.CommandOp[C, R] {
	var handle *processors.CommandOp[C, R]
	err := d.extend("command", op, hasFunc, func() (err error) {
		if handle, err = processors.DeclareCommand[C, R](d, &d.spec, op, true, options...); err != nil {
			return err
		}
		d.handlers[op] = func(state S, at Context, data []byte) (verdict, error) {
			command, err := processors.UnmarshalPayload[C](data)
			if err != nil {
				return verdict{}, malformed{err}
			}
			return decide(state, at, command)
		}
		return nil
	})
	if err != nil {
		return processors.UndeclaredCommand[C, R](op, err)
	}
	return handle
}

// Query adds a query to d. It runs on any replica, and sees only what is committed.
func Query[S, Q, R any](d *Def[S], op string, answer func(S, Q) (R, error)) *processors.QueryOp[Q, R] {
	var handle *processors.QueryOp[Q, R]
	err := d.extend("query", op, answer != nil, func() (err error) {
		handle, err = addQuery(d, op, func(s *shard[S], id string, question Q) (result R, err error) {
			now, err := d.recall(s.journal, id, AsOf{})
			if err != nil {
				return result, err
			}
			return answer(now.state, question)
		}, true)
		return err
	})
	if err != nil {
		return processors.UndeclaredQuery[Q, R](op, err)
	}
	return handle
}

// query is given an empty id if it is about the whole shard.
type query[S any] func(s *shard[S], id string, data []byte) ([]byte, error)

func addQuery[S, Q, R any](d *Def[S], op string, answer func(*shard[S], string, Q) (R, error), forEntity bool) (*processors.QueryOp[Q, R], error) {
	handle, err := processors.DeclareQuery[Q, R](d, &d.spec, op, forEntity)
	if err != nil {
		return handle, err
	}
	d.queries[op] = func(s *shard[S], id string, data []byte) ([]byte, error) {
		question, err := processors.UnmarshalPayload[Q](data)
		if err != nil {
			return nil, err
		}
		result, err := answer(s, id, question)
		if err != nil {
			return nil, err
		}
		return processors.Marshal(result)
	}
	return handle, nil
}

// Return is a message that its receiver has rejected.
type Return[C any] struct {
	To      Address
	Command C
	// Reason matches the receiver's error under errors.Is.
	Reason error
}

// ReturnOp is what [Returned] returns, so that it can stand in a var block.
type ReturnOp struct{}

type operationName struct{ entityType, op string }

type returnHandler[S any] func(S, Context, message) (verdict, error)

// Returned says what an entity of type d does when a command that it has sent is
// rejected. Without such a handler, or if that fails too, the message is parked.
func Returned[S, C, R any](d *Def[S], sent *processors.CommandOp[C, R], decide func(S, Context, Return[C]) (Effect, error)) ReturnOp {
	if sent == nil {
		_ = d.extend("the command given to", "Returned", true, func() error { return errUnset })
		return ReturnOp{}
	}
	_ = d.extend("return of", sent.Name(), decide != nil, func() error {
		name := operationName{sent.EntityType(), sent.Name()}
		if _, taken := d.returns[name]; taken {
			return errDuplicate
		} else if name.entityType == "" {
			return errNotForEntity
		}
		d.returns[name] = func(state S, at Context, m message) (v verdict, err error) {
			command, err := processors.Unmarshal[C](m.data)
			if err != nil {
				return v, fmt.Errorf("this build cannot decode it: %w", err)
			}
			v.effect, err = decide(state, at, Return[C]{m.to.Address, command, m.rejection})
			return v, err
		}
		return nil
	})
	return ReturnOp{}
}
