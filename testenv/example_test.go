package testenv_test

import (
	"math/rand/v2"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// Each of the functions below is the body of a test.
func Example() {}

func replicasAgree(t *testing.T) {
	testenv.CheckProcessor(t, testenv.Workload{Definition: kv.Definition, Next: func(r *rand.Rand) testenv.Call {
		if r.IntN(2) == 0 {
			return testenv.Query(kv.Get, kv.GetRequest{Key: "tea"})
		}
		return testenv.Command(kv.Add, kv.AddRequest{Key: "tea", Delta: r.Int64N(10)})
	}})
}

func writeSurvivesPowerLoss(t *testing.T) {
	c := testenv.Start(t, testenv.Config{Definitions: []processors.Definition{kv.Definition}})
	if _, err := troupe.Write(t.Context(), c.Leader("kv"), kv.Add, kv.AddRequest{Key: "tea", Delta: 5}); err != nil {
		t.Fatal(err)
	}
	c.PowerLoss(0, c.IDs()...)
	for _, id := range c.IDs() {
		c.Start(id)
	}
	got, err := troupe.Read(t.Context(), c.Leader("kv"), kv.Get, kv.GetRequest{Key: "tea"})
	if got.Value.String() != "5" {
		t.Fatalf("read %s, %v", got.Value, err)
	}
}
