//go:build unix

package app_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/cli/local"
)

var (
	soakFor  = flag.Duration("soak", 0, "how long TestSoak goes on starting long rounds; without it, one short round runs")
	soakSeed = flag.Uint64("soak-seed", 0, "the seed of TestSoak's first round; without it, fresh for long rounds and fixed for the short one")
)

// regimen is what a round does to a cluster, and what it demands of it.
type regimen struct {
	faults    []fault       // each fires once, in the seed's order
	pace      time.Duration // between the clients' calls
	slack     time.Duration // how far past its deadline a call may return
	recovery  time.Duration // from the end of a fault until every node serves
	minWrites int64
}

var (
	longRound = regimen{
		faults: slices.Repeat(allFaults, 2), pace: 6 * time.Millisecond,
		slack: 2 * time.Second, recovery: 10 * time.Second, minWrites: 1000,
	}
	// shortRound leaves room for a starved machine.
	shortRound = regimen{
		faults: []fault{killLeader, pauseLeader, killAll}, pace: 10 * time.Millisecond,
		slack: 4 * time.Second, recovery: patience, minWrites: 1,
	}
)

// TestSoak calls real processes while faults strike them, and checks what the
// callers saw. A seed fixes the faults and the calls, but not how they interleave.
func TestSoak(t *testing.T) {
	plan, seed := shortRound, cmp.Or(*soakSeed, 1)
	if *soakFor > 0 {
		plan, seed = longRound, cmp.Or(*soakSeed, rand.Uint64N(1e9)+1)
	}
	for end := time.Now().Add(*soakFor); ; seed++ {
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { newRound(t, plan, seed).run() })
		if !passed || time.Now().After(end) {
			return
		}
	}
}

// round is one cluster's life under one seed.
type round struct {
	*fleet
	regimen
	seed    uint64
	random  *rand.Rand // for the faults alone
	network *network
	clients *clients

	members  []string
	joined   int
	launched []*local.Node
	schedule []*strike
	silences []span // in which a node was paused or ending
}

// strike is a fault as it happened. Its times count from the round's start.
type strike struct {
	fault         string
	victims       []string
	began, healed time.Duration
	recovery      time.Duration
}

func newRound(t *testing.T, plan regimen, seed uint64) *round {
	r := &round{fleet: newFleet(t), regimen: plan, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), network: newNetwork(t), members: slices.Clone(trio)}
	r.clients = newClients(r.fleet, plan.slack)
	r.launch = r.launchBehindProxy
	return r
}

func (r *round) launchBehindProxy(id string, flags []string) *local.Node {
	node, err := local.Serve(patiently(r.t), append(flags,
		"--advertise", r.address(id), "--listen", r.network.behind(id, r.address(id)),
		"--election-timeout", electionTimeout.String(), "--snapshot-log-bytes=65536", "--audit-interval=3s")...)
	check(r.t, err)
	r.t.Cleanup(node.Kill)
	r.launched = append(r.launched, node)
	r.clients.connect(node)
	return node
}

func (r *round) run() {
	defer r.conclude()
	r.startAsPeers(r.members...)
	r.settle(r.members...)
	sum := r.keepWriting()
	r.clients.start(rand.New(rand.NewPCG(r.seed, 1)), r.pace)
	for _, i := range r.random.Perm(len(r.faults)) {
		r.hold(0, time.Second)
		r.inflict(r.faults[i])
	}
	r.settle(r.members...)
	sum.finish() // No acknowledged add is lost, and none counts twice.
	r.clients.finish()
	r.wantEqualReplicas()
}

// inflict waits for service but not for rest, so the next fault may find a node catching up.
func (r *round) inflict(f fault) {
	s := &strike{fault: f.name, victims: f.aim(r), began: r.clients.now()}
	r.schedule = append(r.schedule, s)
	f.fire(r, s.victims...)
	s.healed = r.clients.now()
	r.clients.awaitService(r.members, overHTTP, overNATS)
	if s.recovery = r.clients.now() - s.healed; s.recovery > r.recovery {
		r.t.Errorf("service took over %v to return after: %v", r.recovery, s)
	}
}

// conclude also judges a round that was cut short: the cause may be in its history.
func (r *round) conclude() {
	r.clients.abandon()
	for _, node := range r.nodes() {
		r.end(syscall.SIGKILL, node.ID)
	}
	r.wantLinearizable()
	r.wantTimelyAnswers()
	r.wantSoundLogs()

	writes, slowest := r.clients.acknowledged.Load(), time.Duration(0)
	for _, s := range r.schedule {
		slowest = max(slowest, s.recovery)
	}
	r.t.Logf("seed %d: %d faults, %d writes acknowledged, %d unknown outcomes, slowest recovery %v",
		r.seed, len(r.schedule), writes, r.clients.unknown.Load(), slowest.Round(time.Millisecond))
	if !r.t.Failed() && (len(r.schedule) == 0 || writes < r.minWrites) {
		r.t.Errorf("the round proves too little: it needs a fault and %d writes", r.minWrites)
	}
	if r.t.Failed() {
		r.saveEvidence()
	}
}

func (r *round) saveEvidence() {
	var schedule strings.Builder
	for _, s := range r.schedule {
		fmt.Fprintln(&schedule, s)
	}
	r.t.Logf("-soak-seed %d began at %s, with this schedule:\n%s", r.seed, r.clients.began.Format(time.RFC3339Nano), &schedule)
	for i, node := range r.launched {
		check(r.t, os.WriteFile(filepath.Join(r.t.ArtifactDir(), fmt.Sprintf("%s-%02d.log", node.ID, i)), []byte(node.Log()), 0o600))
	}
	r.t.Logf("with -artifacts, the logs and pictures stay in %s", r.t.ArtifactDir())
}

func (s *strike) String() string {
	end := "never healed"
	if s.healed > 0 {
		end = fmt.Sprintf("healed at %.3fs, served %.3fs later", s.healed.Seconds(), s.recovery.Seconds())
	}
	return fmt.Sprintf("%7.3fs %s %v: %s", s.began.Seconds(), s.fault, s.victims, end)
}
