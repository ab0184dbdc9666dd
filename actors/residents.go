package actors

import (
	"container/list"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// hearing asks an entity's actor to decide one command of a sitting.
type hearing struct {
	private
	turn     processors.Turn
	sitting  *sitting
	position int
	running  atomic.Bool
}

// applied tells an entity that has decided something large that it is applied.
type applied struct {
	private
	serial uint64
}

// entityActor is one live entity. It has no parent, which would wait for ever
// to stop one whose handler is stuck.
type entityActor struct {
	host   processors.Host
	entity processors.Entity
}

// Receive implements actor.Actor.
func (a *entityActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *hearing:
		a.hear(m)
	case *applied:
		a.entity.Settle(m.serial)
	}
}

func (a *entityActor) hear(h *hearing) {
	if a.entity == nil {
		a.entity = a.host.Activate(h.turn.Entity)
	}
	s, decision := h.sitting, processors.Decision{}
	if s.bytes.Load() < maxDecidedBytes {
		h.running.Store(true)
		decision = a.entity.Decide(&h.turn)
		h.running.Store(false)
	} else {
		decision.Err = errBatchFull()
	}
	s.commands[h.position] = groups.Decided(decision)
	if s.bytes.Add(int64(s.commands[h.position].Size())); s.open.Add(-1) == 0 {
		s.desk.alert()
	}
}

// residents are a desk's live entities.
type residents struct {
	root       *actor.RootContext
	props      *actor.Props
	maxAwake   int
	desks      *atomic.Int64 // that share maxAwake
	sleepAfter time.Duration

	byID  map[string]*list.Element
	byUse *list.List       // of *resident, the longest idle first
	stuck map[string]stuck // by id
}

// stuck keeps an entity from holding up its shard again at once.
type stuck struct {
	in    *hearing
	until time.Time // and for as long as it is running
}

type resident struct {
	id     string
	pid    *actor.PID
	serial uint64 // of its last batch
	used   time.Time
}

func newResidents(l *lane, host processors.Host) residents {
	return residents{
		root: l.runtime.root,
		props: actor.PropsFromProducer(func() actor.Actor { return &entityActor{host: host} },
			actor.WithDispatcher(&crew{}), actor.WithMailbox(actor.UnboundedLockfree())),
		maxAwake: l.spec.MaxAwake, desks: l.desks, sleepAfter: l.spec.SleepAfter,
		byID: map[string]*list.Element{}, byUse: list.New(), stuck: map[string]stuck{},
	}
}

// hear sends a command to its entity, which it wakes if need be.
func (rs *residents) hear(h *hearing, now time.Time) {
	id := h.turn.Entity
	if earlier, shunned := rs.stuck[id]; shunned {
		h.turn.Shunned = fmt.Errorf("it was stuck in command %s, and is given a rest", earlier.in.turn.Op)
	}
	element := rs.byID[id]
	if element == nil {
		element = rs.byUse.PushBack(&resident{id: id, pid: rs.root.Spawn(rs.props)})
		rs.byID[id] = element
	}
	rs.byUse.MoveToBack(element)
	r := element.Value.(*resident)
	r.serial, r.used = h.turn.Serial, now
	h.sitting.open.Add(1)
	rs.root.Send(r.pid, h)
}

// lighten has the entities of a batch that was applied let go of their large decisions.
func (rs *residents) lighten(s *sitting) {
	const large = 512
	for i := range s.hearings {
		if s.commands[i].Size() < large {
			continue
		}
		if element := rs.byID[s.hearings[i].turn.Entity]; element != nil {
			rs.root.Send(element.Value.(*resident).pid, &applied{serial: s.serial})
		}
	}
}

func (rs *residents) shun(h *hearing, until time.Time) { rs.stuck[h.turn.Entity] = stuck{h, until} }

func (rs *residents) pardon(now time.Time) {
	maps.DeleteFunc(rs.stuck, func(_ string, s stuck) bool { return now.After(s.until) && !s.in.running.Load() })
}

// retire puts to sleep the entities that are idle or too many. One stays
// awake while it knows of a decision that the journal does not.
func (rs *residents) retire(settled uint64, now time.Time) {
	limit := max(1, rs.maxAwake/int(rs.desks.Load()))
	for oldest := rs.byUse.Front(); oldest != nil; oldest = rs.byUse.Front() {
		if r := oldest.Value.(*resident); r.serial > settled || len(rs.byID) <= limit && now.Sub(r.used) < rs.sleepAfter {
			return
		}
		rs.drop(oldest)
	}
}

// dropAfter drops the entities that had a part in a batch later than settled.
func (rs *residents) dropAfter(settled uint64) {
	for newest := rs.byUse.Back(); newest != nil && newest.Value.(*resident).serial > settled; newest = rs.byUse.Back() {
		rs.drop(newest)
	}
}

func (rs *residents) dropAll() { rs.dropAfter(0) }

func (rs *residents) drop(element *list.Element) {
	r := rs.byUse.Remove(element).(*resident)
	delete(rs.byID, r.id)
	rs.root.Stop(r.pid)
}
