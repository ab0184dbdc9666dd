package entity

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/troupe/troupe/processors"
)

// T is the part of *testing.T that a Scenario uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Scenario tests one entity without a cluster:
//
//	entity.Given(t, accounts, deposited.Emit(Deposited{5})).
//		When(entity.Send(withdraw, "alice", Withdraw{2})).
//		Then(withdrawn.Emit(Withdrawn{2}))
//
// Each When goes on from the state that the last one left. It also fails the test
// if the handler changes the state that it is given, or decides differently when run again.
type Scenario[S any] struct {
	t   T
	def *Def[S]
	now replayed[S]
	at  Context

	verdict verdict
	err     error
}

// ScenarioTime is a Scenario's clock, until At sets it.
var ScenarioTime = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Given starts a Scenario with an entity that has had some events.
func Given[S any](t T, d *Def[S], history ...Effect) *Scenario[S] {
	t.Helper()
	s := &Scenario[S]{t: t, def: d, at: Context{Time: ScenarioTime}}
	_, err := d.Describe()
	s.must(err)
	s.must(s.apply(Effect{}.And(history...)))
	return s
}

// At sets the time of the commands that follow.
func (s *Scenario[S]) At(now time.Time) *Scenario[S] {
	s.at.Time = now
	return s
}

// From sets the sender of the commands that follow.
func (s *Scenario[S]) From(sender Address) *Scenario[S] {
	s.at.Sender = sender
	return s
}

// When has the entity run a command, which is written as a [Send] to it.
func (s *Scenario[S]) When(command Effect) *Scenario[S] {
	s.t.Helper()
	sent := s.sent(command)
	decide, known := s.def.handlers[sent.name]
	if !known || sent.owner != s.def.name {
		s.t.Fatalf("%s has no command %s.%s", s.def.name, sent.owner, sent.name)
	}
	s.at.ID = sent.to.ID
	return s.run(func() (verdict, error) { return decide(s.now.state, s.at, sent.data) })
}

// WhenReturned gives the entity back a message, written as the [Send] that it
// made, which its receiver has rejected.
func (s *Scenario[S]) WhenReturned(command Effect, reason error) *Scenario[S] {
	s.t.Helper()
	sent := s.sent(command)
	decide, known := s.def.returns[operationName{sent.owner, sent.name}]
	if !known {
		s.t.Fatalf("%s has no handler for a returned %s.%s, so it would be parked", s.def.name, sent.owner, sent.name)
	}
	m := message{to: sent.to, op: sent.name, data: sent.data, rejection: processors.Reject(reason)}
	return s.run(func() (verdict, error) {
		at := s.at
		at.Sender = sent.to.Address
		return decide(s.now.state, at, m)
	})
}

func (s *Scenario[S]) sent(command Effect) step {
	s.t.Helper()
	steps := command.steps()
	if s.must(command.err); len(steps) != 1 || steps[0].kind != sending {
		s.t.Fatalf("a command is one entity.Send, not%s", list(command))
	}
	return steps[0]
}

func (s *Scenario[S]) run(decide func() (verdict, error)) *Scenario[S] {
	s.t.Helper()
	before := s.encoded()
	s.at.Version = s.now.version
	s.verdict, s.err = decide()
	if after := s.encoded(); !bytes.Equal(before, after) {
		s.t.Fatalf("the handler changed the state, which only events may do:\nbefore %s\nafter  %s", before, after)
	}
	if again, err := decide(); !reflect.DeepEqual(again, s.verdict) || (err == nil) != (s.err == nil) {
		s.t.Fatalf("the handler decided differently when run again; first%s\nand then%s", list(s.verdict.effect), list(again.effect))
	}
	if bad, ok := errors.AsType[malformed](s.err); ok {
		s.err = bad.error
	} else if s.err == nil {
		s.must(s.apply(s.verdict.effect))
	}
	return s
}

func (s *Scenario[S]) apply(effect Effect) error {
	for _, step := range effect.steps() {
		e := event{version: s.now.version + 1, time: s.at.Time, name: step.name, data: step.data}
		if err := step.checkOwner(s.def.name); err != nil {
			return fmt.Errorf("%v: %w", step, err)
		} else if step.kind == deleting {
			e.form = tombstone
		} else if step.kind != emitting {
			continue
		}
		if err := s.def.advance(&s.now, e); err != nil {
			return err
		}
	}
	return effect.err
}

// Then expects the last command to have had exactly these effects, in this order.
func (s *Scenario[S]) Then(effects ...Effect) *Scenario[S] {
	s.t.Helper()
	s.mustHaveSucceeded()
	want := Effect{}.And(effects...)
	if s.must(want.err); !reflect.DeepEqual(want.steps(), s.verdict.effect.steps()) {
		s.t.Fatalf("the effect is%s\nwant%s", list(s.verdict.effect), list(want))
	}
	return s
}

// ThenRejected expects the last command to have failed with an error that matches target.
func (s *Scenario[S]) ThenRejected(target error) *Scenario[S] {
	s.t.Helper()
	if s.err == nil {
		s.t.Fatalf("the command was not rejected with %q; its effect is%s", target, list(s.verdict.effect))
	} else if !errors.Is(s.err, target) {
		s.t.Fatalf("the command was rejected with %q, want %q", s.err, target)
	}
	return s
}

// ThenReply expects the reply of a [Request].
func (s *Scenario[S]) ThenReply(want any) *Scenario[S] {
	s.t.Helper()
	s.mustHaveSucceeded()
	encoded, err := processors.Marshal(want)
	if s.must(err); !bytes.Equal(encoded, s.verdict.reply) {
		s.t.Fatalf("the reply is %s, want %s", s.verdict.reply, encoded)
	}
	return s
}

// ThenState expects the entity's state.
func (s *Scenario[S]) ThenState(want S) *Scenario[S] {
	s.t.Helper()
	encoded, err := processors.MarshalState(&want)
	if s.must(err); !bytes.Equal(encoded, s.encoded()) {
		s.t.Fatalf("the state is %s, want %s", s.encoded(), encoded)
	}
	return s
}

func (s *Scenario[S]) encoded() []byte {
	s.t.Helper()
	data, err := processors.MarshalState(&s.now.state)
	s.must(err)
	return data
}

func (s *Scenario[S]) mustHaveSucceeded() {
	s.t.Helper()
	if s.err != nil {
		s.t.Fatalf("the command was rejected: %v", s.err)
	}
}

func (s *Scenario[S]) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

func list(e Effect) string {
	if len(e.steps()) == 0 {
		return " nothing"
	}
	var lines strings.Builder
	for _, s := range e.steps() {
		fmt.Fprint(&lines, "\n\t", s)
	}
	return lines.String()
}
