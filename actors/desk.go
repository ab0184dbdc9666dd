package actors

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

const (
	// maxSittings bounds the batches that are being decided or are in the log.
	maxSittings = 64
	// maxWaitingBatches bounds those that wait behind them.
	maxWaitingBatches = 1024
	// A batch's entities take no more of its commands once they have decided on
	// maxDecidedBytes. If those under way take it past maxLoggedBytes, it is decided again.
	maxDecidedBytes = 8 << 20
	maxLoggedBytes  = 2 * maxDecidedBytes
	stallTicks      = 8
	// restStalls is how many stall timeouts a stuck entity is shunned for.
	restStalls = 6
)

var errNoDesk = errors.New("the node does not lead the shard, or has only just been elected")

func errBatchFull() *processors.Error {
	return processors.Overloaded.Errorf("the other commands of its batch have decided on over %d bytes", maxDecidedBytes)
}

// desk runs one shard's entities for one term. It hands each batch's commands to
// their entities, and proposes what they decide in the order in which the batches came.
type desk struct {
	lane   *lane
	tenure groups.Tenure
	news   chan struct{}

	mu       sync.Mutex
	arrived  []*propose
	outcomes []settlement
	closed   bool

	// The rest is for run alone.
	residents residents
	waiting   []docket
	sittings  []*sitting // being decided, oldest first
	inLog     int
	serial    uint64
	// Of the batches that were proposed, applied is the last that took effect, and
	// basis the last that is expected to.
	applied, basis groups.Ruling
	voided         bool // some have been built on one that did not take effect
}

// docket is a batch that is to be decided.
type docket struct {
	*propose
	room int // how many of its commands are heard; the others are refused
}

// sitting is one attempt to decide a batch.
type sitting struct {
	docket
	desk     *desk
	serial   uint64
	hearings []hearing
	commands []groups.Command // with each decision in the place of its command
	open     atomic.Int32     // the hearings that are not over
	bytes    atomic.Int64     // of their decisions

	lastOpen  int32 // at the last tick
	idleTicks int
}

type settlement struct {
	*sitting
	fresh bool
}

// preside runs a desk until the term ends.
func (l *lane) preside(tenure groups.Tenure) {
	host, ruling, err := tenure.Host()
	if err != nil {
		tenure.Halt(err)
		return
	}
	d := &desk{lane: l, tenure: tenure, news: make(chan struct{}, 1), residents: newResidents(l, host), applied: ruling, basis: ruling}
	// The desk of an earlier term may be late to open.
	for current := l.desk.Load(); current == nil || current.tenure.Context().Err() != nil; current = l.desk.Load() {
		if l.desk.CompareAndSwap(current, d) {
			break
		}
	}
	go d.run()
	host.Tend(tenure.Context(), postOffice{l.runtime, tenure})
}

// submit may be called on a nil desk.
func (d *desk) submit(p *propose) {
	if err := d.admit(p); err != nil {
		p.done(groups.Refusal(err))
	}
}

func (d *desk) admit(p *propose) error {
	if d == nil {
		return errNoDesk
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closed:
		return errNoDesk
	case len(d.arrived) >= maxWaitingBatches:
		return errors.New("too many batches are waiting for the shard's entities")
	}
	d.arrived = append(d.arrived, p)
	d.alert()
	return nil
}

func (d *desk) alert() { wake.Signal(d.news) }

func (d *desk) run() {
	d.lane.desks.Add(1)
	defer d.lane.desks.Add(-1)
	defer d.close()
	ticker := time.NewTicker(d.lane.runtime.config.StallTimeout / stallTicks)
	defer ticker.Stop()
	for {
		select {
		case <-d.tenure.Context().Done():
			return
		case <-ticker.C:
			d.watch()
			d.residents.pardon(time.Now())
			d.residents.retire(d.settled(), time.Now())
		case <-d.news:
		}
		d.collect()
		d.proposeDecided()
		d.convene()
	}
}

// settled is the serial of the last batch of this term that took effect.
func (d *desk) settled() uint64 {
	if d.applied.Term != d.tenure.Term() {
		return 0
	}
	return d.applied.Serial
}

func (d *desk) collect() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.outcomes {
		if d.inLog--; s.fresh {
			d.applied = groups.Ruling{Term: d.tenure.Term(), Serial: s.serial}
			d.residents.lighten(s.sitting)
		} else {
			d.void()
		}
	}
	d.outcomes = nil
	if len(d.waiting) == 0 {
		for _, p := range d.arrived {
			d.waiting = append(d.waiting, docket{p, len(p.batch.Commands)})
		}
		d.arrived = nil
	}
}

// void gives up all that is decided and not proposed, to be decided again.
func (d *desk) void() {
	var again []docket
	for _, s := range d.sittings {
		again = append(again, s.docket)
	}
	d.waiting, d.sittings, d.voided = append(again, d.waiting...), nil, true
}

// convene starts on the batches that wait.
func (d *desk) convene() {
	if d.voided {
		if d.inLog > 0 {
			return // Until then, the journal may lack a decision that will take effect.
		}
		d.residents.dropAfter(d.settled())
		d.basis, d.voided = d.applied, false
	}
	for ; len(d.waiting) > 0 && len(d.sittings)+d.inLog < maxSittings; d.waiting = d.waiting[1:] {
		d.sit(d.waiting[0])
		d.waiting[0] = docket{}
		d.alert() // It may have nothing to wait for, and others may have arrived.
	}
}

func (d *desk) sit(docket docket) {
	d.serial++
	commands := docket.batch.Commands
	s := &sitting{docket: docket, desk: d, serial: d.serial, hearings: make([]hearing, len(commands)), commands: make([]groups.Command, len(commands))}
	d.sittings = append(d.sittings, s)
	now, moment := time.Now(), d.tenure.Now()
	for i := range commands {
		if err := d.assign(s, i, moment, now); err != nil {
			s.commands[i] = groups.Decided(processors.Decision{Err: err})
		}
	}
	d.residents.retire(d.settled(), now)
}

// assign gives a command to its entity. One for the shard itself is logged as it is.
func (d *desk) assign(s *sitting, i int, moment processors.Moment, now time.Time) *processors.Error {
	c := &s.batch.Commands[i]
	op, known := d.lane.spec.Commands[c.Op]
	switch {
	case !known:
		return processors.Unavailable.Errorf("the leader of %s runs a build that has no command %q", d.lane.group, c.Op)
	case i >= s.room:
		return errBatchFull()
	case !op.ForEntity:
		s.commands[i] = *c
		return nil
	}
	envelope, err := processors.DecodeEnvelope(c.Data)
	if err != nil {
		return processors.Invalid.Errorf("%s: %v", c.Op, err)
	}
	h := &s.hearings[i]
	h.sitting, h.position = s, i
	h.turn = processors.Turn{Op: c.Op, Envelope: envelope, Key: c.Key, Fingerprint: c.Fingerprint, Moment: moment, Serial: s.serial, Settled: d.settled()}
	d.residents.hear(h, now)
	return nil
}

func (d *desk) proposeDecided() {
	for len(d.sittings) > 0 && d.sittings[0].open.Load() == 0 {
		s := d.sittings[0]
		if fitting := s.fitting(); fitting < s.room {
			s.room = fitting
			d.void()
			return
		}
		d.sittings[0], d.sittings = nil, d.sittings[1:]
		batch := s.batch
		batch.Commands, batch.Basis, batch.Decided = s.commands, d.basis, groups.Ruling{Term: d.tenure.Term(), Serial: s.serial}
		d.basis, d.inLog = batch.Decided, d.inLog+1
		d.tenure.Propose(batch, func(outcome groups.Outcome) {
			d.mu.Lock()
			d.outcomes = append(d.outcomes, settlement{s, outcome.Fresh})
			d.mu.Unlock()
			d.alert()
			s.done(outcome)
		})
	}
}

// fitting is how many of the commands it takes to reach maxLoggedBytes.
func (s *sitting) fitting() (count int) {
	for size := 0; count < len(s.commands) && size < maxLoggedBytes; count++ {
		size += s.commands[count].Size()
	}
	return count
}

// watch goes on without the entities that hold up the oldest batch. It counts
// ticks, not time, so that a paused process is not taken for a hang.
func (d *desk) watch() {
	if len(d.sittings) == 0 {
		return
	}
	s := d.sittings[0]
	if open := s.open.Load(); open != s.lastOpen {
		s.lastOpen, s.idleTicks = open, 0
	} else if s.idleTicks++; s.idleTicks >= stallTicks {
		for i := range s.hearings {
			if h := &s.hearings[i]; h.running.Load() {
				d.residents.shun(h, time.Now().Add(restStalls*d.lane.runtime.config.StallTimeout))
				d.tenure.Report(fmt.Errorf("%s %q is stuck in command %s", d.lane.spec.Name, h.turn.Entity, h.turn.Op))
			}
		}
		d.void()
	}
}

func (d *desk) close() {
	d.lane.desk.CompareAndSwap(d, nil)
	d.mu.Lock()
	d.closed = true
	arrived := d.arrived
	d.mu.Unlock()
	d.void()
	for _, docket := range d.waiting {
		docket.done(groups.Refusal(errNoDesk))
	}
	for _, p := range arrived {
		p.done(groups.Refusal(errNoDesk))
	}
	d.residents.dropAll()
}
