package testenv

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/troupe/troupe/processors"
)

// witness is told of all that any replica applies. It stands outside the
// cluster, so no crash makes it forget. Whoever applies a group's nth step first
// decides what that is, and every other replica must then apply the same.
type witness struct {
	violations *violations

	mu        sync.Mutex
	steps     map[string][]step // by group
	positions map[callID]int    // a group is at position n after its nth step
}

// callID names a command. Its attempts under one idempotency key share it.
type callID uint64

// step is a command, or with no call a wake-up, as a replica applied it.
type step struct {
	entry   processors.Entry
	call    callID
	op      string
	data    []byte
	outcome outcome
	applied time.Time // for the first time
}

// outcome is a processor's result, or the text of its error.
type outcome struct {
	text     string
	rejected bool
}

func outcomeOf(data []byte, err error) outcome {
	if err != nil {
		return outcome{processors.Reject(err).Message, true}
	}
	return outcome{text: string(data)}
}

func (o outcome) String() string {
	if o.rejected {
		return fmt.Sprintf("rejected: %.200s", o.text)
	}
	return fmt.Sprintf("%.200s", o.text)
}

func (s step) String() string {
	what := fmt.Sprintf("call %d (%s %.80s)", s.call, s.op, s.data)
	if s.call == 0 {
		what = "a wake-up"
	}
	return fmt.Sprintf("%s of entry %d in term %d", what, s.entry.Index, s.entry.Term)
}

func newWitness(v *violations) *witness {
	return &witness{violations: v, steps: map[string][]step{}, positions: map[callID]int{}}
}

// saw is told that a replica has reached a position by this step.
func (w *witness) saw(group string, position int, s step) {
	w.mu.Lock()
	defer w.mu.Unlock()
	steps := w.steps[group]
	if position > len(steps) {
		if first, again := w.positions[s.call]; again {
			w.violations.add("applied twice: %s ran %v as step %d, and had run it as step %d", group, s, position, first)
		} else if s.call != 0 {
			w.positions[s.call] = position
		}
		s.data, s.entry.OnChange, s.applied = slices.Clone(s.data), nil, time.Now()
		w.steps[group] = append(steps, s)
		return
	}
	first := steps[position-1]
	switch a, b := first.entry, s.entry; {
	case first.call != s.call || a.Index != b.Index || a.Term != b.Term || a.Position != b.Position:
		w.violations.add("replicas diverge: step %d of %s was %v, and is now %v", position, group, first, s)
	case !a.Time.Equal(b.Time) || a.Elapsed != b.Elapsed || a.Version != b.Version:
		w.violations.add("replicas diverge: %v of %s came with %+v, and now with %+v", s, group, a, b)
	case first.outcome != s.outcome:
		w.violations.add("replicas diverge: %v of %s gave %v, and now gives %v", s, group, first.outcome, s.outcome)
	}
}

// positionAt is a group's position once it has applied the entry at index.
func (w *witness) positionAt(group string, index uint64) int {
	steps := w.stepsOf(group)
	return sort.Search(len(steps), func(i int) bool { return steps[i].entry.Index > index })
}

func (w *witness) stepsOf(group string) []step {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.steps[group]
}

// positionOf is where a call took effect, or 0 if it has not.
func (w *witness) positionOf(call callID) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.positions[call]
}

// violations collects what has gone wrong, from any goroutine.
type violations struct {
	mu    sync.Mutex
	found []string
}

func (v *violations) add(format string, args ...any) {
	const enough = 10 // One cause has many effects.
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.found) < enough {
		v.found = append(v.found, fmt.Sprintf(format, args...))
	}
}

func (v *violations) list() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.found)
}
