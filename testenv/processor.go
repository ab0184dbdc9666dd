package testenv

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/troupe/troupe/processors"
)

// CheckProcessor shows, with no cluster, that replay, snapshot and restore give
// a processor the same state and the same answers. It makes a log of a few
// hundred of the workload's calls, applies it to one replica, and holds others to
// what that one did as they replay, take snapshots, load them and restart.
//
// It runs once for each seed, or with seed 1 if given none. A failure names the
// seed, the step, the call and the usual cause. State is seen only through
// results, queries, change records, NextWake and canonical snapshots.
func CheckProcessor(t testing.TB, w Workload, seeds ...uint64) {
	t.Helper()
	if len(seeds) == 0 {
		seeds = []uint64{1}
	}
	for _, seed := range seeds {
		if err := drillWorkload(w, rand.New(rand.NewPCG(seed, 0)), t.TempDir()); err != nil {
			t.Fatalf("CheckProcessor, seed %d: %v", seed, err)
		}
	}
}

func drillWorkload(w Workload, random *rand.Rand, dir string) error {
	spec, err := processors.Describe(w.Definition)
	if err != nil {
		return err
	}
	if w.Next == nil {
		return errors.New("the workload has no Next")
	}
	evidence := &drillEvidence{}
	calls, err := drawDrillCalls(w, spec, random, evidence)
	if err != nil {
		return err
	}
	for _, shard := range busiestShards(spec, calls) {
		d := &drill{
			definition: w.Definition, spec: spec, shard: shard, root: dir, evidence: evidence,
			drillScript: newDrillScript(spec, shard, calls, random), seen: map[string]string{},
		}
		if fault := d.runTrials(); fault != nil {
			return fault
		}
	}
	return evidence.check()
}

// drillEvidence tells a processor that passed from one that was never tried.
type drillEvidence struct {
	applied  bool  // a command succeeded
	observed bool  // a query was answered, or a canonical snapshot summed up
	refusal  error // the latest, as a hint
}

func (e *drillEvidence) check() error {
	var lack string
	switch {
	case !e.applied:
		lack = "no command was applied without an error"
	case !e.observed:
		lack = "no query was answered and no snapshot operation is Canonical, so states cannot be compared"
	default:
		return nil
	}
	if e.refusal != nil {
		return fmt.Errorf("the workload proves nothing: %s; the last call to fail was %w", lack, e.refusal)
	}
	return fmt.Errorf("the workload proves nothing: %s", lack)
}
