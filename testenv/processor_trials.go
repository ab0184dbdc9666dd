package testenv

import (
	"cmp"
	"slices"

	"github.com/troupe/troupe/processors"
)

// drillTrial changes one thing that the trials before it have shown nothing
// about, so that a fault has one likely cause.
type drillTrial struct {
	drillSuspicion
	run func()
}

func (d *drill) runTrials() *drillFault {
	var saves, durable bool
	if fault := d.attempt(drillTrial{run: func() { saves, durable = d.setStandard() }}); fault != nil {
		return fault
	}
	twin := drillTrial{suspectChance, d.replayWith(drillHabits{})}
	trials := []drillTrial{
		twin,
		{suspectQueries, d.replayWith(drillHabits{unqueried: true})},
		{suspectCrowding, d.replayWith(drillHabits{crowded: true})},
		{suspectWatching, d.replayWith(drillHabits{unwatched: true})},
		{suspectKeptPayload, d.replayWith(drillHabits{afterCall: func(payload, _ []byte) { d.overwrite(payload) }})},
		{suspectAliasing, d.replayWith(drillHabits{afterCall: func(_, result []byte) { d.overwrite(result) }})},
	}
	if saves {
		trials = append(trials,
			drillTrial{suspectSaving, d.saveOften},
			drillTrial{suspectLoading, func() { d.relay(0) }},
			drillTrial{suspectThawing, func() { d.relay(drillStride) }})
	}
	if durable {
		trials = append(trials,
			drillTrial{suspectReplay, func() { d.restartOften(saves, false) }},
			drillTrial{suspectTornEntry, func() { d.restartOften(saves, true) }})
	}
	if saves && durable {
		trials = append(trials, drillTrial{suspectLeftovers, d.fallBehind})
	}
	for _, trial := range trials {
		if fault := d.attempt(trial); fault != nil {
			// Rare chance can strike in any trial, and must not be blamed on it.
			for range 16 {
				if chance := d.attempt(twin); chance != nil {
					return chance
				}
			}
			return fault
		}
	}
	return d.attempt(drillTrial{run: d.sendMalformed})
}

func (d *drill) attempt(trial drillTrial) *drillFault {
	d.suspicion, d.replicas = trial.drillSuspicion, nil
	fault := d.try(trial.run)
	d.suspicion = trial.drillSuspicion
	for _, r := range d.replicas {
		fault = cmp.Or(fault, d.try(r.stop))
	}
	return fault
}

// setStandard runs the first replica beside an idle one, and tells whether the
// processor has snapshot operations and whether it is Durable.
func (d *drill) setStandard() (saves, durable bool) {
	first, idle := d.start(drillHabits{first: true}), d.start(drillHabits{})
	first.play(1)
	d.suspicion = suspectChance // New replicas that differ already say nothing of sharing.
	d.start(drillHabits{}).play(1)
	idle.applyEntry(nil)

	d.suspicion = drillSuspicion{}
	first.play(drillSteps)
	saves = len(first.snapshotOperations()) > 0
	_, durable = first.processor.(processors.Durable)
	for _, loan := range d.lent {
		if string(loan.bytes) != loan.was {
			d.place, d.cause = loan.place, causeChangedLoan
			d.failf("it handed out %#.200q, and later those bytes were %#.200q", loan.was, loan.bytes)
		}
	}

	d.suspicion = suspectSharing
	idle.inspect()
	return saves, durable
}

func (d *drill) replayWith(habits drillHabits) func() {
	return func() { d.start(habits).play(drillSteps) }
}

// overwrite spares bytes that the first replica handed out too: they are a
// constant, and no replica's state.
func (d *drill) overwrite(bytes []byte) {
	if len(bytes) == 0 || slices.ContainsFunc(d.lent, func(loan drillLoan) bool { return &loan.bytes[0] == &bytes[0] }) {
		return
	}
	for i := range bytes {
		bytes[i] = '#'
	}
}

func (d *drill) saveOften() {
	r := d.start(drillHabits{})
	for r.play(1); !r.done(); r.play(drillStride) {
		r.save(r.capture())
	}
}

// relay hands the state from one replica to the next by snapshots. The old one
// runs lag steps between Capture and Save, and as many again before Load.
func (d *drill) relay(lag int) {
	r := d.start(drillHabits{})
	for r.play(1); !r.done(); r.play(drillStride) {
		snapshot := r.capture()
		r.play(lag)
		r.save(snapshot)
		r.play(lag)
		r.stop()
		r = d.boot(d.newDir(), snapshot)
		r.inspect()
	}
}

// restartOften starts a Durable replica again from its directory, with the log
// since its last snapshot. If torn, it stops in mid-entry, as a node may.
func (d *drill) restartOften(saves, torn bool) {
	var latest *drillSnapshot
	r := d.start(drillHabits{})
	for round := 1; !r.done(); round++ {
		r.play(drillStride / 2)
		if saves && round%2 == 0 {
			latest = r.save(r.capture())
		} else if saves { // This snapshot fails before its Save.
			r.capture()
			r.flush()
		}
		r.play(drillStride / 2)
		if torn && !r.done() {
			commands := d.steps[r.step+1].commands
			r.applyEntry(commands[:len(commands)/2])
		}
		r.stop()
		reached, index := r.step, r.index()
		if r = d.boot(r.dir, latest); r.replayed > index {
			r.enter("Applied", "")
			d.failf("it gives %d, but the replica stopped at entry %d", r.replayed, index)
		}
		r.play(reached - r.step)
		r.inspect()
	}
}

// fallBehind has a Durable replica load snapshots over its older directory.
func (d *drill) fallBehind() {
	ahead, behind := d.start(drillHabits{}), d.start(drillHabits{})
	for ahead.play(1); !ahead.done(); ahead.play(2 * drillStride) {
		behind.stop()
		behind = d.boot(behind.dir, ahead.save(ahead.capture()))
		behind.inspect()
		behind.play(drillStride)
	}
}

// sendMalformed tries what any client can send, though a typed workload cannot.
func (d *drill) sendMalformed() {
	var malformed []Call
	tried := map[string]bool{}
	for _, step := range d.steps {
		for _, c := range step.commands {
			if tried[c.Op] {
				continue
			}
			tried[c.Op] = true
			for _, data := range []string{"", "null", "{}", "\xff", string(c.Data[:len(c.Data)/2])} {
				if c.Data = []byte(data); vetDrillPayload(d.spec.Commands[c.Op], c.Data) == nil {
					malformed = append(malformed, c)
				}
			}
		}
	}
	evidence := *d.evidence
	r := d.start(drillHabits{})
	r.play(drillSteps - 1)
	r.applyEntry(slices.Concat(d.steps[drillSteps-1].commands, malformed))
	*d.evidence = evidence // These calls are not the workload's.
}
