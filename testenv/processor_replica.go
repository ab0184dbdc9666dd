package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// drillReplica drives one processor along the script, as package groups would.
type drillReplica struct {
	*drill
	drillHabits
	processor processors.Processor // nil once it has stopped
	dir       string
	step      int    // the latest to begin, or -1
	replayed  uint64 // a Durable processor's disk holds the entries up to here
}

// drillHabits are the ways in which correct replicas may be treated differently.
type drillHabits struct {
	first     bool // it sets the standard
	unqueried bool // until the last step
	unwatched bool
	crowded   bool // its queries run beside others
	afterCall func(payload, result []byte)
}

// enter names the call that is about to be made, and why it would usually fail.
func (r *drillReplica) enter(call, cause string) {
	r.place, r.cause = fmt.Sprintf("the start of %s, %s", r.spec.Group(r.shard), call), cause
	if r.step >= 0 {
		r.place = fmt.Sprintf("step %d (entry %d of %s), %s", r.step, r.index(), r.spec.Group(r.shard), call)
	}
}

func (r *drillReplica) index() uint64 { return r.steps[r.step].entry.Index }

func (r *drillReplica) done() bool { return r.step == len(r.steps)-1 }

// play runs the next steps, or as many as are left.
func (r *drillReplica) play(steps int) {
	for ; steps > 0 && !r.done(); steps-- {
		step := r.steps[r.step+1]
		r.applyEntry(step.commands)
		r.commit()
		if r.index() < r.replayed {
			continue // The state is ahead of the log.
		}
		if !r.unqueried {
			r.ask("read", step.queries)
		}
		if r.step%drillStride == 0 {
			r.inspect()
		}
	}
}

// applyEntry applies the next step's entry, with these commands in it.
func (r *drillReplica) applyEntry(commands []Call) {
	r.step++
	entry := r.steps[r.step].entry
	entry.Replayed = entry.Index <= r.replayed
	if at, wanted := r.nextWake("before", !entry.Replayed); wanted && at <= entry.Elapsed {
		r.enter("Wake", causeWake)
		r.watch(entry, func(e processors.Entry) { r.must(r.processor.(processors.Waker).Wake(e)) })
	}
	for _, command := range commands {
		r.apply(entry, command)
		entry.Position++
	}
}

func (r *drillReplica) commit() {
	if committer, ok := r.processor.(processors.Committer); ok && r.index() > r.replayed {
		r.enter("Commit", causeHalt)
		r.must(committer.Commit(r.index()))
	}
}

func (r *drillReplica) nextWake(when string, compare bool) (at time.Duration, wanted bool) {
	waker, ok := r.processor.(processors.Waker)
	if !ok {
		return 0, false
	}
	r.enter("NextWake "+when+" the entry", causeWake)
	due := "never"
	if at, wanted = waker.NextWake(); wanted {
		due = at.String()
	}
	if compare {
		r.expect("the time", due)
	}
	return at, wanted
}

func (r *drillReplica) apply(entry processors.Entry, command Call) {
	r.enter(fmt.Sprintf("position %d, %s", entry.Position, spellDrillCall(command)), causeHalt)
	r.watch(entry, func(e processors.Entry) {
		r.call(command, &r.evidence.applied, func(payload []byte) ([]byte, error) {
			result, err := r.processor.Apply(e, command.Op, payload)
			if errors.Is(err, processors.ErrHalt) {
				r.failf("the replica halts: %v", err)
			}
			return result, err
		})
	})
}

// watch compares the changes that work records.
func (r *drillReplica) watch(entry processors.Entry, work func(processors.Entry)) {
	var changes []string
	if !r.unwatched {
		entry.OnChange = func(key string, value []byte) { changes = append(changes, key+"="+string(value)) }
	}
	work(entry)
	if !r.unwatched && !entry.Replayed {
		r.expect("the record of changes", fmt.Sprint(changes))
	}
}

// call compares the outcome of a command or a query, and notes if it succeeded.
func (r *drillReplica) call(c Call, succeeded *bool, run func(payload []byte) ([]byte, error)) {
	payload := bytes.Clone(c.Data)
	result, err := run(payload)
	if !bytes.Equal(payload, c.Data) {
		r.cause = causeChangedPayload
		r.failf("it changed its payload to %#.200q", payload)
	}
	if err != nil {
		rejection := processors.Reject(err)
		r.expect("the result", fmt.Sprint(rejection, rejection.Reasons))
		r.evidence.refusal, result = fmt.Errorf("%s: %w", spellDrillCall(c), err), nil
	} else {
		r.expect("the result", string(result))
		r.borrow(result)
		*succeeded = true
	}
	if r.afterCall != nil {
		r.afterCall(payload, result)
	}
}

func (r *drillReplica) borrow(lent []byte) {
	if r.first && len(lent) > 0 {
		r.lent = append(r.lent, drillLoan{r.place, string(lent), lent})
	}
}

func (r *drillReplica) ask(label string, queries []Call) {
	if r.crowded {
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() {
			for _, query := range slices.Backward(queries) {
				_, _ = r.query(query.Op, bytes.Clone(query.Data))
			}
		})
	}
	for n, query := range queries {
		r.enter(fmt.Sprintf("%s %d, %s", label, n, spellDrillCall(query)), "")
		r.call(query, &r.evidence.observed, func(payload []byte) ([]byte, error) { return r.query(query.Op, payload) })
	}
}

// query turns a panic into an answer, since it fails only its own call.
func (r *drillReplica) query(op string, payload []byte) (answer []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("query %s panicked: %v", op, cause)
		}
	}()
	return r.processor.Query(op, payload)
}

// inspect compares all that can be seen of the state. Checksums come last, since
// they say the least about what is wrong.
func (r *drillReplica) inspect() {
	r.nextWake("after", true)
	if !r.unqueried || r.done() {
		r.ask("probe", r.probes)
	}
	for _, op := range r.snapshotOperations() {
		if op.Canonical {
			r.expectChecksum(op)
		}
	}
}

func (r *drillReplica) expectChecksum(op snapshots.Operation) {
	rounds := 1
	if r.first {
		rounds = 4 // A small map is often walked in the same order twice.
	}
	for range rounds {
		r.enter(fmt.Sprintf("Canonical snapshot operation %q", op.Name), causeSave)
		captured, err := snapshots.Capture([]snapshots.Operation{op})
		r.must(err)
		checksum, err := captured.Checksum()
		r.must(err)
		r.cause = causeNotCanonical
		r.expect("the checksum of its files", fmt.Sprint(checksum))
	}
	r.evidence.observed = true
}
