package testenv_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

// processorReport keeps the failure that CheckProcessor would end a test with.
type processorReport struct {
	testing.TB
	text string
}

func (r *processorReport) Fatalf(format string, args ...any) { r.text = fmt.Sprintf(format, args...) }

func wantProcessorFault(t *testing.T, w testenv.Workload, phrases ...string) {
	t.Helper()
	report := &processorReport{TB: t}
	testenv.CheckProcessor(report, w, 7)
	t.Log(report.text)
	for _, phrase := range append(phrases, "seed 7: ") {
		if !strings.Contains(report.text, phrase) {
			t.Errorf("the report does not say %q", phrase)
		}
	}
}

func nextDrilledKVCall(random *rand.Rand) testenv.Call {
	key, value := fmt.Sprint("k", random.IntN(12)), fmt.Append(nil, random.IntN(100))
	calls := []testenv.Call{
		testenv.Command(kv.Put, kv.PutRequest{Key: key, Value: value}),
		testenv.Command(kv.CAS, kv.CASRequest{Key: key, Value: value}),
		testenv.Command(kv.Add, kv.AddRequest{Key: key, Delta: random.Int64()}),
		testenv.Command(kv.Delete, kv.DeleteRequest{Key: key}),
		testenv.Query(kv.Get, kv.GetRequest{Key: key}),
		testenv.Query(kv.List, kv.ListRequest{After: key}),
	}
	return calls[random.IntN(len(calls))]
}

func TestCheckProcessorPassesCorrectProcessors(t *testing.T) {
	constant := []byte("ok")
	for name, w := range map[string]testenv.Workload{
		"kv":        {Definition: kv.Definition, Next: nextDrilledKVCall},
		"waker":     shelfWorkload(shelfSpec(), func(*shelf) {}),
		"canonical": shelfWorkload(shelfSpec(), func(s *shelf) { s.operation.Canonical = true }),
		"durable":   diskShelfWorkload(diskShelfFlaws{}),
		"constant result": shelfWorkload(shelfSpec(), func(s *shelf) {
			s.apply = func(e processors.Entry, data []byte) ([]byte, error) {
				_, err := s.set(e, data)
				return constant, err
			}
		}),
		"payload as result": shelfWorkload(shelfSpec(), func(s *shelf) {
			s.query = func(data []byte) ([]byte, error) { return data, nil }
		}),
		"no snapshots": {Next: nextShelfCall, Definition: shelfDefinition{shelfSpec(), func(processors.Replica) (processors.Processor, error) {
			return unsavedShelf{newShelf()}, nil
		}}},
	} {
		t.Run(name, func(t *testing.T) { testenv.CheckProcessor(t, w, 1, 2) })
	}
}

type unsavedShelf struct{ *shelf }

func (unsavedShelf) Snapshots() []snapshots.Operation { return nil }

func TestCheckProcessorDrivesLikeTheRuntime(t *testing.T) {
	spec := shelfSpec()
	spec.Version, spec.Shards = 3, 3
	spec.Commands["set"] = processors.Operation{Since: 2, Check: spec.Commands["set"].Check}
	saw, open := map[string]bool{}, 0
	note := func(what string, happened bool) { saw[what] = saw[what] || happened }
	definition := shelfDefinition{spec, func(r processors.Replica) (processors.Processor, error) {
		s, last := newShelf(), processors.Entry{}
		open++
		s.close = func() error { open--; return nil }
		s.wake = func(e processors.Entry) error { note("a wake", true); return s.expire(e) }
		s.apply = func(e processors.Entry, data []byte) ([]byte, error) {
			inOrder := e.Index > last.Index && e.Position == 0 || e.Index == last.Index && e.Position == last.Position+1
			if !inOrder || e.Term < last.Term || e.Elapsed < last.Elapsed || e.Version < max(2, last.Version) || e.Replayed {
				t.Errorf("%+v follows %+v", e, last)
			}
			if isWorkloads := data[0] >= 'a' && data[0] <= 'h'; isWorkloads && spec.Group(spec.ShardOf(string(data[:1]))) != r.Group {
				t.Errorf("%s was given %s", r.Group, data)
			}
			note(fmt.Sprint("shard ", r.Shard), true)
			note(fmt.Sprint("version ", e.Version), true)
			note("a shared entry", e.Position > 0)
			note("time going back", e.Time.Before(last.Time))
			note("a new term", last.Term > 0 && e.Term > last.Term)
			note("a new epoch", e.Epoch > 1)
			last = e
			return s.set(e, data)
		}
		return s, nil
	}}
	testenv.CheckProcessor(t, testenv.Workload{Definition: definition, Next: nextShelfCall})
	for _, want := range []string{
		"shard 0", "shard 1", "shard 2", "version 2", "version 3", "a wake", "a shared entry", "time going back", "a new term", "a new epoch",
	} {
		if !saw[want] {
			t.Errorf("the processor never saw %s", want)
		}
	}
	if open != 0 {
		t.Errorf("%d processors were left open", open)
	}
}

func TestCheckProcessorFollowsItsSeed(t *testing.T) {
	w := shelfWorkload(shelfSpec(), func(s *shelf) { s.operation.Load = func(*snapshots.Reader) error { return nil } })
	var reports []string
	for _, seed := range []uint64{3, 3, 4} {
		report := &processorReport{TB: t}
		testenv.CheckProcessor(report, w, seed)
		reports = append(reports, strings.TrimPrefix(report.text, fmt.Sprint("CheckProcessor, seed ", seed)))
	}
	if reports[0] != reports[1] || len(slices.Compact(slices.Clone(reports))) != 2 {
		t.Fatalf("seeds 3, 3 and 4 gave %q", reports)
	}
}

func TestCheckProcessorRefusesAnEmptyProof(t *testing.T) {
	type gauge struct{ Level float64 }
	typed := processors.Define("gauge", func() *gauge { return &gauge{} })
	set := processors.Command(typed, "set", func(g *gauge, _ processors.Entry, level float64) (bool, error) {
		if level < 0 {
			return false, fmt.Errorf("%v is too low", level)
		}
		g.Level = level
		return true, nil
	})
	shelves := shelfWorkload(shelfSpec(), func(*shelf) {}).Definition
	always := func(d processors.Definition, call testenv.Call) testenv.Workload {
		return testenv.Workload{Definition: d, Next: func(*rand.Rand) testenv.Call { return call }}
	}
	for _, c := range []struct {
		name     string
		workload testenv.Workload
		want     []string
	}{
		{"no definition", testenv.Workload{Next: nextShelfCall}, []string{"the definition is nil"}},
		{"no calls", testenv.Workload{Definition: shelves}, []string{"has no Next"}},
		{"unencodable", always(typed, testenv.Command(set, math.NaN())), []string{`cannot make its command "set"`, "cannot be encoded"}},
		{"unknown op", always(shelves, testenv.Call{Op: "get"}), []string{`calls command "get", but shelf has only [set]`}},
		{"only queries", always(shelves, testenv.Call{Op: "get", IsQuery: true}), []string{"proves nothing: no command was applied"}},
		{"all refused", always(shelves, testenv.Call{Op: "set"}), []string{"no command was applied", "a letter and a value are needed"}},
		{"all rejected", always(typed, testenv.Command(set, -1)), []string{"no command was applied", "-1 is too low"}},
		{"nothing to compare", always(shelves, testenv.Call{Op: "set", Data: []byte("a1")}), []string{"proves nothing: no query was answered"}},
	} {
		t.Run(c.name, func(t *testing.T) { wantProcessorFault(t, c.workload, c.want...) })
	}
	t.Run("a canonical snapshot is enough", func(t *testing.T) { testenv.CheckProcessor(t, always(typed, testenv.Command(set, 1))) })
}
