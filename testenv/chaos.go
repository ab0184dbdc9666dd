package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
)

// Schedule describes one run of [Chaos].
type Schedule struct {
	// Seed chooses the size of the cluster, the faults and the calls. It cannot fix
	// how goroutines interleave, so a failure may take several runs to recur.
	Seed uint64
	// Workloads must each have commands, which take no more than a few milliseconds.
	Workloads  []Workload
	Invariants []Invariant
	// Rounds is the least number of rounds, each of one to three faults. Zero means 8.
	Rounds int
	// Configure, if set, may change a node's configuration before each start.
	Configure func(*troupe.Config)
	// Started, if set, is given each node that has started.
	Started func(*troupe.Node)
}

const (
	// minWrites is how many writes a schedule must see acknowledged, to count.
	minWrites = 1000
	// overtime is how long a schedule may go on past its rounds for them, or wait out a slow machine.
	overtime = 90 * time.Second
)

// trial is a Schedule as it runs. Only the test's goroutine changes it.
type trial struct {
	*Cluster
	seed       uint64
	random     *rand.Rand
	subjects   []subject
	invariants []Invariant
	groups     []string // of the subjects
	targets    []string // those, and the groups of the invariants
	violations *violations
	witness    *witness
	clients    *clients
	errands    sync.WaitGroup
	journal    logTail

	members  []string
	leaving  string // a member whose removal has been asked for
	joining  bool   // the newest member may not have been admitted yet
	harmed   string // a member whose data may be damaged or gone
	mended   time.Time
	timeouts map[string]time.Duration // for elections, by node

	eventsChecked int
	setAside      map[string]bool // the directories of damaged data that are accounted for

	rounds, kills   int
	slowestRecovery time.Duration
}

// Chaos runs the workloads through every node of a cluster while a seeded
// schedule breaks its networks, disks, clocks and processes, takes snapshots, and
// moves leaders and members. It takes some seconds, and fails the test unless:
//
//   - the calls are linearizable, and each result and answer is what a replay gives;
//   - no acknowledged write is lost, none is applied twice, and none that was refused is applied;
//   - all replicas apply the same commands and end in the same state;
//   - no group has two leaders in a term;
//   - every call is back by its deadline, and service soon after the faults end;
//   - closing leaves no goroutine and no open file;
//   - a fault has fired, and 1,000 writes have been acknowledged.
//
// A failure prints the seed and the schedule, and saves pictures of the history.
func Chaos(t testing.TB, s Schedule) {
	t.Helper()
	r := newTrial(t, s)
	defer r.conclude()
	pprof.Do(context.Background(), pprof.Labels(trialLabel, r.dir), func(ctx context.Context) {
		defer r.close()
		for _, id := range r.members {
			r.Start(id)
		}
		r.WaitReady()
		r.underLoad(ctx, func() {
			for range cmp.Or(s.Rounds, 8) {
				r.round()
			}
			for end := time.Now().Add(overtime); !r.hasProvedEnough() && time.Now().Before(end); {
				r.round()
			}
			if !r.hasProvedEnough() {
				r.violations.add("too little happened, or every command was rejected: %s", r.summary())
			}
			r.clients.outlast()
			r.settle()
		})
		r.checkReplicas()
		r.checkInvariants()
	})
	r.checkLeaks()
}

func newTrial(t testing.TB, s Schedule) *trial {
	t.Helper()
	r := &trial{seed: s.Seed, random: rand.New(rand.NewPCG(s.Seed, 0)), violations: &violations{}, timeouts: map[string]time.Duration{}, setAside: map[string]bool{}}
	r.witness = newWitness(r.violations)
	config := Config{Nodes: pick(r.random, 3, 3, 3, 4, maxNodes), Started: s.Started, Configure: func(c *troupe.Config) {
		// Timers that disagree keep a deposed leader in the dark for longer.
		c.ElectionTimeout = pick(r.random, 120*time.Millisecond, 120*time.Millisecond, 400*time.Millisecond)
		c.SnapshotLogBytes = pick[int64](r.random, 4<<10, 16<<10, 256<<10)
		if c.AuditInterval = time.Second; s.Configure != nil {
			s.Configure(c)
		}
		r.timeouts[c.ID] = c.ElectionTimeout
	}}
	if len(s.Workloads) == 0 {
		t.Fatal("the schedule has no workload")
	}
	for _, w := range s.Workloads {
		spec, err := processors.Describe(w.Definition)
		if err != nil || w.Next == nil {
			t.Fatal(cmp.Or(err, errors.New("the workload of "+spec.Name+" has no Next")))
		}
		if spec.HasEntities() {
			t.Fatalf("%s is a type of entity, which takes an Invariant and not a Workload", spec.Name)
		}
		r.subjects = append(r.subjects, subject{w, spec})
		config.Definitions = append(config.Definitions, witnessed{w.Definition, r.witness})
		for shard := range spec.Shards {
			r.groups = append(r.groups, spec.Group(shard))
		}
	}
	r.invariants, r.targets = s.Invariants, slices.Clone(r.groups)
	for _, invariant := range s.Invariants {
		config.Definitions = append(config.Definitions, invariant.Definitions...)
		for _, definition := range invariant.Definitions {
			spec, _ := processors.Describe(definition) // A node refuses a bad one.
			for shard := range spec.Shards {
				r.targets = append(r.targets, spec.Group(shard))
			}
		}
	}
	r.Cluster = newCluster(t, config)
	r.members = r.IDs()
	r.clients = &clients{cluster: r.Cluster, subjects: r.subjects, violations: r.violations, began: time.Now(), underWay: map[*attempt]struct{}{}}
	return r
}

func (r *trial) underLoad(ctx context.Context, work func()) {
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		r.Heal()
		r.clients.running.Wait()
		r.errands.Wait()
	}()
	r.clients.start(ctx, r.seed)
	r.startActing(ctx)
	work()
}

// note adds a line to the schedule. Any goroutine may call it.
func (r *trial) note(format string, args ...any) {
	now := time.Now()
	fmt.Fprintf(&r.journal, "%s %7.3fs %s\n", now.Format("15:04:05.000"), now.Sub(r.clients.began).Seconds(), fmt.Sprintf(format, args...))
}

func (r *trial) fired() int {
	fired := r.kills + r.network.Fired()
	for _, m := range r.machines {
		fired += m.disk.Fired()
	}
	return fired
}

func (r *trial) hasProvedEnough() bool {
	return r.fired() > 0 && r.clients.acknowledged.Load() >= minWrites && r.clients.accepted.Load()
}

func (r *trial) summary() string {
	return fmt.Sprintf("%d nodes, %d faults fired, %d writes acknowledged, %s; slowest recovery %v",
		len(r.machines), r.fired(), r.clients.acknowledged.Load(), r.clients.tally(), r.slowestRecovery.Round(time.Millisecond))
}

// conclude checks the history, however far the schedule has got, and reports.
func (r *trial) conclude() {
	r.t.Helper()
	pictures := r.checkHistory()
	r.checkLeaders()
	r.checkAlarms()
	found := r.violations.list()
	if len(found) == 0 && !r.t.Failed() {
		r.t.Logf("seed %d: %s", r.seed, r.summary())
		return
	}
	r.t.Errorf("seed %d:\n%s\n\nThe schedule:\n%s", r.seed, strings.Join(found, "\n"), r.journal.last(keptLines))
	dir, err := os.MkdirTemp("", fmt.Sprintf("troupe-chaos-%d-", r.seed)) // It must outlast the test.
	if err != nil {
		r.t.Fatal(err)
	}
	err = os.WriteFile(filepath.Join(dir, "nodes.log"), []byte(r.log.last(keptLines)), 0o600)
	for group, draw := range pictures {
		err = errors.Join(err, draw(filepath.Join(dir, group+".html")))
	}
	r.t.Logf("The nodes' log and a picture of each group's history are in %s", dir)
	if err != nil {
		r.t.Error(err)
	}
}
