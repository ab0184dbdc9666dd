package entity

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/troupe/troupe/processors"
)

// EventType is one kind of event, whose payload is an E.
type EventType[E any] struct {
	entityType, name string
}

// eventKind is how the events that are stored under one name are read.
type eventKind[S any] struct {
	fold func(S, []byte) (S, error)
	// current is the name that they have now, and upcast, if set, gives them its shape.
	current string
	upcast  func([]byte) ([]byte, error)
}

// Event adds a kind of event to d. fold returns the state after it, and may reuse
// the state before. It runs at every replay, so it must depend on nothing else.
func Event[S, E any](d *Def[S], name string, fold func(S, E) S) *EventType[E] {
	_ = d.extend("event", name, fold != nil, func() error {
		return cmp.Or(processors.CheckCarried[E](), d.addEvent(name, eventKind[S]{current: name, fold: func(state S, data []byte) (S, error) {
			event, err := processors.Unmarshal[E](data)
			if err != nil {
				return state, err
			}
			return fold(state, event), nil
		}}))
	})
	return &EventType[E]{entityType: d.name, name: name}
}

func (d *Def[S]) addEvent(name string, kind eventKind[S]) error {
	if _, taken := d.events[name]; taken {
		return errDuplicate
	}
	d.events[name] = kind
	return nil
}

// UpcastOp is what [Upcast] returns, so that it can stand in a var block.
type UpcastOp struct{}

// Upcast has the events that were stored under an old name read as events of a
// current kind: in replay, in history and in the feed. The journal keeps the old ones.
func Upcast[S, Old, E any](d *Def[S], oldName string, to *EventType[E], convert func(Old) E) UpcastOp {
	_ = d.extend("event", oldName, convert != nil, func() error {
		if to == nil {
			return fmt.Errorf("the event that it is upcast to: %w", errUnset)
		}
		current, known := d.events[to.name]
		if !known || to.entityType != d.name {
			return errors.New("it is upcast to an event of another type of entity")
		}
		upcast := func(data []byte) ([]byte, error) {
			old, err := processors.Unmarshal[Old](data)
			if err != nil {
				return nil, err
			}
			return processors.Marshal(convert(old))
		}
		return cmp.Or(processors.CheckCarried[Old](), d.addEvent(oldName, eventKind[S]{current.fold, to.name, upcast}))
	})
	return UpcastOp{}
}

// modernize gives a stored event its current name and shape.
func (d *Def[S]) modernize(e event) (_ event, err error) {
	if kind := d.events[e.name]; e.form == whole && kind.upcast != nil {
		e.name = kind.current
		e.data, err = kind.upcast(e.data)
	}
	return e, err
}

func (d *Def[S]) fold(state S, stored event) (S, error) {
	kind, known := d.events[stored.name]
	if !known {
		return state, unknownEvent(stored.name)
	}
	e, err := d.modernize(stored)
	if err == nil {
		state, err = kind.fold(state, e.data)
	}
	if err != nil {
		return state, fmt.Errorf("this build cannot decode event %q: %w; a new shape needs a new name, and an entity.Upcast from the old", stored.name, err)
	}
	return state, nil
}

func unknownEvent(name string) error {
	return fmt.Errorf("this build has no event %q; keep its entity.Event, or add an entity.Upcast from it", name)
}

// Emit is the effect of appending one event.
func (t *EventType[E]) Emit(e E) Effect {
	if t == nil {
		return Effect{err: fmt.Errorf("the event to emit: %w", errUnset)}
	}
	data, err := processors.Marshal(e)
	return effectOf(step{kind: emitting, owner: t.entityType, name: t.name, data: data}, err)
}

// In returns the event that a record holds, if it is of this kind and not erased.
func (t *EventType[E]) In(r Record) (e E, found bool, err error) {
	if r.Event != t.name || r.Erased {
		return e, false, nil
	}
	e, err = processors.Unmarshal[E](r.Data)
	return e, err == nil, err
}
