package entity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/journal"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// A leader fires timers, delivers messages and sweeps, all from what is committed.
// It may repeat what an earlier leader did: entities tell a repeat when they see one.

const (
	never = dueTime(math.MaxUint64)
	// glance is the longest that a chore waits before it looks at the clock again.
	glance = time.Second
)

var roundLimit = journal.Limit{Count: 512, Bytes: 2 << 20}

// news is the work that some entries have made.
type news struct {
	due      dueTime // of the earliest timer that was set
	outboxes map[string]bool
}

func noNews() news { return news{never, map[string]bool{}} }

// agenda passes news from the entries that are applied to the leader's chores.
type agenda struct {
	timers, mail chan struct{}
	mu           *sync.Mutex
	unread       *news
}

func newAgenda() agenda {
	return agenda{make(chan struct{}, 1), make(chan struct{}, 1), new(sync.Mutex), new(noNews())}
}

// add empties n.
func (a agenda) add(n *news) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n.due < a.unread.due {
		a.unread.due = n.due
		wake.Signal(a.timers)
	}
	if maps.Copy(a.unread.outboxes, n.outboxes); len(n.outboxes) > 0 {
		wake.Signal(a.mail)
	}
	n.due = never
	clear(n.outboxes)
}

func (a agenda) takeDue() (due dueTime) {
	a.mu.Lock()
	defer a.mu.Unlock()
	due, a.unread.due = a.unread.due, never
	return due
}

func (a agenda) takeOutboxes() (outboxes map[string]bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	outboxes, a.unread.outboxes = a.unread.outboxes, map[string]bool{}
	return outboxes
}

// steward does the chores of one term.
type steward[S any] struct {
	*shard[S]
	ctx     context.Context
	leader  processors.Leader
	running sync.WaitGroup
}

// Tend implements processors.Host.
func (s *shard[S]) Tend(ctx context.Context, leader processors.Leader) {
	t := &steward[S]{shard: s, ctx: ctx, leader: leader}
	defer t.running.Wait()
	earliest := dueTime(0)
	t.repeat("firing timers", s.agenda.timers, func() (time.Duration, error) { return t.fireTimers(&earliest) })
	t.repeat("sweeping", nil, t.sweepIfDue)

	couriers, outboxes := map[string]chan struct{}{}, map[string]bool{}
	for queue := range s.journal.Queues() {
		outboxes[queue] = strings.HasPrefix(queue, outboxQueues)
	}
	for {
		for queue, isOutbox := range outboxes {
			if isOutbox && couriers[queue] == nil {
				couriers[queue] = make(chan struct{}, 1)
				t.repeat("delivering messages to "+strings.TrimPrefix(queue, outboxQueues), couriers[queue], func() (time.Duration, error) { return t.deliver(queue) })
			}
			wake.Signal(couriers[queue])
		}
		select {
		case <-ctx.Done():
			return
		case <-s.agenda.mail:
			outboxes = s.agenda.takeOutboxes()
		}
	}
}

// repeat runs round on a goroutine of its own: again after the time that it
// returns, or when prompted, or after a pause if it fails.
func (t *steward[S]) repeat(what string, prompt <-chan struct{}, round func() (time.Duration, error)) {
	patience := t.def.spec.GiveUpAfter / 2 // The operator hears of it before anything is given up.
	t.running.Go(func() {
		var failingSince time.Time
		for backoff := time.Duration(0); t.ctx.Err() == nil; {
			heeded := prompt
			wait, err := round()
			if err == nil {
				backoff = 0
			} else {
				if backoff == 0 {
					failingSince = time.Now()
				} else if time.Since(failingSince) > patience {
					t.leader.Report(fmt.Errorf("%s has failed for %v: %w", what, patience, err))
					failingSince = time.Now()
				}
				backoff = min(max(2*backoff, 10*time.Millisecond), glance)
				wait, heeded = backoff, nil
			}
			select {
			case <-t.ctx.Done():
			case <-heeded:
			case <-time.After(wait):
			}
		}
	})
}

// fireTimers keeps in earliest a time before which there is no timer, so that it
// need not walk over those that are gone.
func (t *steward[S]) fireTimers(earliest *dueTime) (wait time.Duration, err error) {
	now := dueAt(t.leader.Now().Time)
	if *earliest = min(*earliest, t.agenda.takeDue()); *earliest > now {
		return time.Duration(min(*earliest-now, dueTime(glance.Microseconds()))) * time.Microsecond, nil
	}
	index, err := t.journal.Scan(earliest.key(), never.key(), roundLimit)
	if err != nil {
		return 0, err
	}
	var letters []processors.Letter
	*earliest = never
	for _, entry := range index {
		due := dueTime(binary.BigEndian.Uint64(entry.Key[1:]))
		if *earliest = min(*earliest, due); due <= now {
			id, name, _ := bytes.Cut(entry.Key[9:], []byte{0})
			letters = append(letters, processors.Letter{To: t.def.name, Entity: string(id), Op: fireOp, Data: name})
		}
	}
	return 0, cmp.Or(t.leader.Post(t.ctx, letters)...)
}

// deliver sends the oldest messages of an outbox all at once. Each names the one
// before it for the same entity, so none can overtake one that fails.
func (t *steward[S]) deliver(queue string) (wait time.Duration, err error) {
	items, err := t.journal.Items(queue, 0, roundLimit)
	if len(items) == 0 {
		return time.Hour, err
	}
	letters, previous := make([]processors.Letter, len(items)), map[string]stamp{}
	for i, item := range items {
		m := readMessage(wire.Read(item.Value))
		to := m.destination()
		d := delivery{t.group, stamp{item.Epoch, item.Number}, previous[to.ID], m}
		letters[i], previous[to.ID] = processors.Letter{To: to.Type, Entity: to.ID, Op: deliverOp, Data: d.encode()}, d.stamp
	}
	errs, count := t.leader.Post(t.ctx, letters), 0
	for count < len(errs) && errs[count] == nil {
		count++
	}
	if count > 0 {
		err = ask(t, deliveredOp, delivered{queue, items[count-1].Number})
	}
	return 0, cmp.Or(err, cmp.Or(errs...))
}

func (t *steward[S]) sweepIfDue() (wait time.Duration, err error) {
	t.setbacks.forget(t.leader.Now().Elapsed)
	first := journal.Limit{Count: 1, Bytes: 1}
	keys, keysErr := t.journal.Items(keysQueue, 0, first)
	erasures, err := t.journal.Items(erasureQueue, 0, first)
	// Keys are left to gather for a while, or each would cost an entry.
	if len(keys) > 0 && expired(keys[0], t.leader.Now().Elapsed-glance) || len(erasures) > 0 && t.consumed(erasures[0]) {
		return 0, ask(t, sweepOp, struct{}{})
	}
	return glance, cmp.Or(keysErr, err)
}

// ask has the steward's own shard do a chore.
func ask[S, C any](t *steward[S], op string, command C) error {
	data, err := processors.Marshal(command)
	if err != nil {
		return err
	}
	return t.leader.Post(t.ctx, []processors.Letter{{To: t.group, Op: op, Data: data}})[0]
}
