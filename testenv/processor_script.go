package testenv

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/troupe/troupe/processors"
)

const (
	drillStride    = 8                  // steps from one inspection of the state to the next
	drillSteps     = 16*drillStride + 1 // so that the first and the last are inspected
	drillStepCalls = 6                  // at most
	drillProbes    = 32                 // queries in an inspection, at most
	drillShards    = 4                  // at most
)

// drillScript is one group's log, and the queries to ask along it.
type drillScript struct {
	steps  []drillStep
	probes []Call
}

// drillStep is an entry, and the queries that follow it.
type drillStep struct {
	entry             processors.Entry
	commands, queries []Call
}

// drawDrillCalls returns those of the workload's calls that a router would admit.
func drawDrillCalls(w Workload, spec processors.Spec, random *rand.Rand, evidence *drillEvidence) ([]Call, error) {
	var calls []Call
	for range drillSteps * drillStepCalls * min(spec.Shards, 32) {
		call := w.Next(random)
		kind, known := "command", spec.Commands
		if call.IsQuery {
			kind, known = "query", spec.Queries
		}
		op, ok := known[call.Op]
		switch {
		case call.err != nil:
			return nil, fmt.Errorf("the workload cannot make its %s %q: %w", kind, call.Op, call.err)
		case !ok:
			return nil, fmt.Errorf("the workload calls %s %q, but %s has only %v", kind, call.Op, spec.Name, slices.Sorted(maps.Keys(known)))
		}
		call.Data = bytes.Clone(call.Data)
		if err := vetDrillPayload(op, call.Data); err != nil {
			evidence.refusal = fmt.Errorf("%s: %w", spellDrillCall(call), err)
			continue
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func vetDrillPayload(op processors.Operation, data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("checking the payload panicked: %v", cause)
		}
	}()
	if len(data) > processors.MaxPayload {
		return processors.TooLarge
	}
	if op.Check == nil {
		return nil
	}
	return op.Check(data)
}

// busiestShards returns the shards that get the most commands.
func busiestShards(spec processors.Spec, calls []Call) []int {
	shards, commands := make([]int, spec.Shards), make([]int, spec.Shards)
	for shard := range shards {
		shards[shard] = shard
	}
	for _, call := range calls {
		if !call.IsQuery && call.ShardKey != "" {
			commands[spec.ShardOf(call.ShardKey)]++
		}
	}
	slices.SortStableFunc(shards, func(a, b int) int { return cmp.Compare(commands[b], commands[a]) })
	return shards[:min(len(shards), drillShards)]
}

func newDrillScript(spec processors.Spec, shard int, calls []Call, random *rand.Rand) drillScript {
	calls = slices.DeleteFunc(slices.Clone(calls), func(c Call) bool { return c.ShardKey != "" && spec.ShardOf(c.ShardKey) != shard })
	entry := processors.Entry{Epoch: 1, Index: 3, Term: 2, Version: 1, Time: time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)}
	// A leader opens its term with an empty entry, so the empty state is saved too.
	script := drillScript{steps: []drillStep{{entry: entry}}}
	for n := 1; n < drillSteps; n++ {
		entry = nextDrillEntry(entry, random)
		// The group is upgraded through every version in the log's first half.
		entry.Version = uint32(min(uint64(spec.Version), 1+2*uint64(n)*uint64(spec.Version)/drillSteps))
		step, count := drillStep{entry: entry}, min(random.IntN(drillStepCalls+1), len(calls))
		for _, call := range calls[:count] {
			if call.IsQuery {
				step.queries = append(step.queries, call)
				script.addProbe(call)
			} else if spec.Commands[call.Op].Since <= entry.Version {
				step.commands = append(step.commands, call)
			}
		}
		script.steps, calls = append(script.steps, step), calls[count:]
	}
	return script
}

func (s *drillScript) addProbe(query Call) {
	same := func(c Call) bool { return c.Op == query.Op && bytes.Equal(c.Data, query.Data) }
	if len(s.probes) < drillProbes && !slices.ContainsFunc(s.probes, same) {
		s.probes = append(s.probes, query)
	}
}

// nextDrillEntry lets time pass at every scale, so that both short and long
// timeouts are seen running and expired.
func nextDrillEntry(e processors.Entry, random *rand.Rand) processors.Entry {
	scales := []time.Duration{1, time.Millisecond, 100 * time.Millisecond, time.Second, time.Second, 10 * time.Second, time.Minute}
	passed := time.Duration(random.Int64N(int64(scales[random.IntN(len(scales))])))
	if random.IntN(32) == 0 {
		passed += time.Hour << random.IntN(8)
	}
	e.Index, e.Elapsed, e.Time = e.Index+1, e.Elapsed+passed, e.Time.Add(passed)
	if random.IntN(12) == 0 { // A new leader has its own clock, and a no-op that no processor sees.
		e.Index, e.Term = e.Index+1, e.Term+1
		e.Time = e.Time.Add(time.Duration(random.Int64N(int64(48*time.Hour))) - 24*time.Hour)
		if random.IntN(4) == 0 {
			e.Epoch++
		}
	}
	return e
}
