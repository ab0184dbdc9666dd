package testenv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// history is what the clients of one group were told, beside what its replicas did.
type history struct {
	group      string
	attempts   []attempt
	witness    *witness
	violations *violations
}

// write is a command, over all its attempts.
type write struct {
	first *attempt      // that may have taken effect; nil if all were refused
	known time.Duration // when its outcome was first learned; 0 if never
}

// checkWrites holds each command's answers against what became of it.
func (h *history) checkWrites() map[callID]write {
	steps, writes := h.witness.stepsOf(h.group), map[callID]write{}
	for i := range h.attempts {
		a, w := &h.attempts[i], writes[h.attempts[i].id]
		if a.IsQuery || a.err != nil && !errors.Is(a.err, processors.Unknown) {
			continue
		}
		position := h.witness.positionOf(a.id)
		switch w.first = cmp.Or(w.first, a); {
		case position != 0 && position < h.witness.positionOf(a.after):
			h.violations.add("out of order: %v took effect before the command that was sent before it", a)
		case a.err != nil:
		case position == 0:
			h.violations.add("lost: %v was acknowledged, and no replica has applied it", a)
		case steps[position-1].outcome != a.outcome:
			h.violations.add("wrong result: %v was told %v, and its result was %v", a, a.outcome, steps[position-1].outcome)
		}
		if a.err == nil {
			w.known = cmp.Or(w.known, a.ended)
		}
		writes[a.id] = w
	}
	for _, a := range h.attempts {
		if !a.IsQuery && writes[a.id].first == nil && h.witness.positionOf(a.id) != 0 {
			h.violations.add("applied though refused: %v was told %v", &a, a.err)
		}
	}
	return writes
}

// answers returns the queries that were answered, in the order of their positions.
func (h *history) answers() (answered []*attempt) {
	for i, a := range h.attempts {
		if a.IsQuery && a.err == nil {
			answered = append(answered, &h.attempts[i])
		}
	}
	slices.SortFunc(answered, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.began, b.began))
	})
	return answered
}

// checkAnswers applies the steps to a processor that meets no fault. It must give
// each result and, at each position, each answer that a replica gave there.
func (h *history) checkAnswers(p processors.Processor) {
	if closer, ok := p.(io.Closer); ok {
		defer closer.Close()
	}
	steps, answers := h.witness.stepsOf(h.group), h.answers()
	for position := 0; ; position++ {
		for ; len(answers) > 0 && answers[0].position == position; answers = answers[1:] {
			if a, want := answers[0], answerOf(p, answers[0].Op, answers[0].Data); a.outcome != want {
				h.violations.add("wrong answer: %v was told %v, and after step %d a replay gives %v", a, a.outcome, position, want)
			}
		}
		if position == len(steps) {
			return
		}
		var got outcome
		s := steps[position]
		if s.call == 0 {
			got = outcomeOf(nil, p.(processors.Waker).Wake(s.entry))
		} else {
			got = outcomeOf(p.Apply(s.entry, s.op, s.data))
		}
		if got != s.outcome {
			h.violations.add("wrong result: %v of %s gave %v, and a replay gives %v", s, h.group, s.outcome, got)
			return
		}
		if committer, ok := p.(processors.Committer); ok && (position+1 == len(steps) || steps[position+1].entry.Index != s.entry.Index) {
			if err := committer.Commit(s.entry.Index); err != nil {
				h.violations.add("wrong result: a replay of %s cannot commit %v: %v", h.group, s, err)
			}
		}
	}
}

// turnModel has the operations take their turns. Each write has its place in the
// group's steps, and each read the position that it saw, so only one order can
// explain the answers, and the search is for one that agrees with the clients' clocks.
var turnModel = porcupine.Model{
	Init:              func() any { return 0 },
	Step:              func(state, _, turn any) (bool, any) { return turn == state.(int)+1, turn },
	DescribeOperation: func(description, turn any) string { return fmt.Sprintf("%d: %v", turn, description) },
	DescribeState:     func(turn any) string { return fmt.Sprint("after turn ", turn) },
}

// operations lists the writes that took effect and the reads that were not stale.
// A write whose outcome was never learned stays open to the end of time; if no
// replica has applied it, it is as if it came last, and is left out.
func (h *history) operations(writes map[callID]write) (operations []porcupine.Operation) {
	var end time.Duration
	for _, a := range h.attempts {
		end = max(end, a.ended)
	}
	openLane := 1000
	add := func(a *attempt, ended time.Duration, result fmt.Stringer) {
		op := porcupine.Operation{ClientId: a.client, Call: int64(a.began), Return: int64(ended), Output: len(operations) + 1}
		if op.Input = fmt.Sprintf("%s %.60s via %s → %.60s", a.Op, a.Data, a.node, result); ended == 0 {
			openLane++
			op.ClientId, op.Return = openLane, int64(end+1)
		}
		operations = append(operations, op)
	}
	steps, answers := h.witness.stepsOf(h.group), h.answers()
	for position := 0; position <= len(steps); position++ {
		if position > 0 {
			if w := writes[steps[position-1].call]; w.first != nil {
				add(w.first, w.known, steps[position-1].outcome)
			}
		}
		for ; len(answers) > 0 && answers[0].position == position; answers = answers[1:] {
			if a := answers[0]; a.consistency != groups.Stale {
				add(a, a.ended, a.outcome)
			}
		}
	}
	return operations
}

// checkerPatience is far more than a sound history needs.
const checkerPatience = time.Minute

// checkOrder returns a function that draws the history.
func (h *history) checkOrder(writes map[callID]write) (draw func(path string) error) {
	operations := h.operations(writes)
	lanes := map[int]int{} // The picture has a row for every number up to the highest.
	for i, op := range operations {
		lanes[op.ClientId] = cmp.Or(lanes[op.ClientId], len(lanes)+1)
		operations[i].ClientId = lanes[op.ClientId] - 1
	}
	switch porcupine.CheckOperationsTimeout(turnModel, operations, checkerPatience) {
	case porcupine.Illegal:
		h.violations.add("not linearizable: in %s, %s", h.group, inversion(operations))
	case porcupine.Unknown:
		h.violations.add("the checker timed out on the %d operations of %s", len(operations), h.group)
	}
	return func(path string) error {
		_, info := porcupine.CheckOperationsVerbose(turnModel, operations, checkerPatience)
		return porcupine.VisualizePath(turnModel, info, path)
	}
}

// inversion describes two operations whose turns contradict their times.
func inversion(operations []porcupine.Operation) string {
	latest := operations[0]
	for _, op := range operations {
		if op.Return < latest.Call {
			return fmt.Sprintf("[%v] began at %v, and yet comes before [%v], which had ended at %v",
				latest.Input, time.Duration(latest.Call), op.Input, time.Duration(op.Return))
		}
		if op.Call > latest.Call {
			latest = op
		}
	}
	return "see the picture"
}
