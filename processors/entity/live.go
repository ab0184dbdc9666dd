package entity

import (
	"fmt"
	"slices"

	"github.com/troupe/troupe/processors"
)

// live is an entity on its shard's leader. It sees the journal as it will be once
// all that it has decided is applied.
type live[S any] struct {
	shard *shard[S]
	id    string
	now   replayed[S]
	awake bool // now is sound

	pending []unapplied          // oldest first
	records map[string]overwrite // the latest of each record in pending
}

// unapplied is a decision that the journal may lack.
type unapplied struct {
	serial  uint64
	events  []event
	records []record
}

type overwrite struct {
	serial uint64
	value  []byte
}

// Activate implements processors.Host.
func (s *shard[S]) Activate(id string) processors.Entity { return &live[S]{shard: s, id: id} }

// Decide implements processors.Entity.
func (l *live[S]) Decide(turn *processors.Turn) processors.Decision {
	l.Settle(turn.Settled)
	d := &draft[S]{live: l, turn: turn}
	var decision processors.Decision
	err := recovering(func() (err error) {
		decision, err = d.decide()
		return err
	})
	if err != nil {
		l.awake = false
		return processors.Decision{Err: processors.AsError(fmt.Errorf("%s %q: %w", l.shard.def.name, l.id, err), processors.Unavailable)}
	}
	l.remember(unapplied{turn.Serial, d.events, d.records})
	decision.Changes = d.finish()
	return decision
}

func (l *live[S]) wake() (err error) {
	if l.awake {
		return nil
	}
	if l.now, err = l.shard.recover(l.id); err == nil {
		err = recovering(l.foldPending)
	}
	l.awake = err == nil
	return err
}

func (l *live[S]) foldPending() (err error) {
	for _, decision := range l.pending {
		for _, e := range decision.events {
			if e.version > l.now.version && err == nil {
				err = l.shard.def.advance(&l.now, e)
			}
		}
	}
	return err
}

func (l *live[S]) remember(decision unapplied) {
	l.pending = append(l.pending, decision)
	for _, r := range decision.records {
		if l.records == nil {
			l.records = map[string]overwrite{}
		}
		l.records[r.key] = overwrite{decision.serial, r.value}
	}
}

// Settle implements processors.Entity.
func (l *live[S]) Settle(settled uint64) {
	count := 0
	for ; count < len(l.pending) && l.pending[count].serial <= settled; count++ {
		for _, r := range l.pending[count].records {
			if l.records[r.key].serial <= settled {
				delete(l.records, r.key)
			}
		}
	}
	l.pending = slices.Delete(l.pending, 0, count)
}
