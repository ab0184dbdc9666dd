package testenv_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/troupe/troupe/testenv"
)

var (
	seedCount = flag.Uint64("seeds", 3, "how many schedules to run")
	firstSeed = flag.Uint64("first", 1, "the first seed; 0 picks a fresh one")
	passedLog = flag.String("passed", "", "a file of the seeds that have passed, which are skipped; it is added to")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestChaos(t *testing.T) {
	t.Parallel()
	suite, first := t, *firstSeed
	if first == 0 {
		first = 1e9 + rand.Uint64N(1e12)
	}
	passed, err := os.ReadFile(*passedLog)
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	for seed := first; seed < first+*seedCount; seed++ {
		if slices.Contains(strings.Fields(string(passed)), fmt.Sprint(seed)) {
			continue
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if t.Parallel(); suite.Failed() && flag.Lookup("test.failfast").Value.String() == "true" {
				t.SkipNow() // The flag itself spares no test that waits for its turn.
			}
			testenv.Chaos(t, testenv.Schedule{Seed: seed, Workloads: chaosWorkloads})
			if !t.Failed() && *passedLog != "" {
				recordPass(t, seed)
			}
		})
	}
}

func recordPass(t *testing.T, seed uint64) {
	file, err := os.OpenFile(*passedLog, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := fmt.Fprintln(file, seed); err != nil {
		t.Fatal(err)
	}
}
