package main

import (
	"math/rand/v2"
	"testing"

	"github.com/troupe/troupe/testenv"
)

var workload = testenv.Workload{Definition: stock, Next: func(r *rand.Rand) testenv.Call {
	if r.IntN(2) == 0 {
		return testenv.Query(left, "tea")
	}
	return testenv.Command(take, order{"tea", uint16(r.IntN(3))})
}}

func TestStock(t *testing.T) { testenv.CheckProcessor(t, workload) }

func TestStockUnderFaults(t *testing.T) {
	testenv.Chaos(t, testenv.Schedule{Seed: 1, Workloads: []testenv.Workload{workload}})
}
