package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/metrics"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/projections"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

func put(ctx context.Context, node *troupe.Node) error {
	_, err := node.Write(ctx, &actors.Write{Group: "kv", Op: "put", Data: []byte(`{"key":"a","value":"text"}`)})
	return err
}

// hooked is a group whose one command calls a hook.
func hooked(hook func()) (processors.Definition, *processors.CommandOp[struct{}, int]) {
	type state struct{ N int }
	definition := processors.Define("hooked", func() *state { return &state{} })
	return definition, processors.Command(definition, "run", func(*state, processors.Entry, struct{}) (int, error) {
		hook()
		return 0, nil
	})
}

func TestNodesShareARegistry(t *testing.T) {
	t.Parallel()
	c, registry := start(t, 3, kv.Definition), prometheus.NewPedanticRegistry()
	unregister := map[string]func(){}
	for _, node := range c.Nodes() {
		var err error
		unregister[node.ID()], err = metrics.Register(registry, node)
		must(t, err)
	}
	series := func(node string) string {
		return fmt.Sprintf(`group_halted{cluster="default",group="kv",node=%q}`, node)
	}
	must(t, gather(t, registry).match(samples{series("n1"): 0, series("n2"): 0, series("n3"): 0}))
	if _, err := metrics.Register(registry, c.Node("n1")); !errors.As(err, &prometheus.AlreadyRegisteredError{}) {
		t.Errorf("registering a node twice gave %v", err)
	}

	c.Stop("n1")
	if _, found := gather(t, registry)[series("n1")]; found {
		t.Error("a closed node still has metrics")
	}
	unregister["n1"]()
	_, err := metrics.Register(registry, c.Start("n1"))
	must(t, err)
	must(t, gather(t, registry).match(samples{series("n1"): 0}))
	if global := gather(t, prometheus.DefaultGatherer); len(global) > 0 {
		t.Errorf("the default registry has %v", global)
	}
}

func TestCallsCountWhereTheyEnterAndCommandsOnEveryReplica(t *testing.T) {
	t.Parallel()
	c := start(t, 3, kv.Definition)
	entrance := c.Follower("kv")
	for _, id := range c.IDs() {
		c.SlowDisk(id, 3*time.Millisecond)
	}
	began := time.Now()
	must(t, put(t.Context(), entrance))
	_, rejected := entrance.Write(t.Context(), &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"a","delta":1}`)})
	took := time.Since(began)
	_, invalid := entrance.Read(t.Context(), &actors.Read{Group: "kv", Op: "get", Data: []byte(`{`)})
	if !errors.Is(rejected, processors.Rejected) || !errors.Is(invalid, processors.Invalid) {
		t.Fatalf("the calls gave %v and %v", rejected, invalid)
	}
	_, err := entrance.System().Root.RequestFuture(entrance.Router(), &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"a"}`)}, time.Minute).Result()
	must(t, err)
	_, err = entrance.Poll(t.Context(), "kv", processors.Watch{})
	must(t, err)

	got := scrape(t, entrance)
	must(t, got.match(samples{
		`call_duration_seconds_count{group="kv",kind="write"}`:              2,
		`call_duration_seconds_bucket{group="kv",kind="write",le="0.0025"}`: 0,
		`call_duration_seconds_count{group="kv",kind="read"}`:               2,
		`call_failures_total{code="rejected",group="kv",kind="write"}`:      1,
		`call_failures_total{code="invalid",group="kv",kind="write"}`:       0,
		`call_failures_total{code="invalid",group="kv",kind="read"}`:        1,
	}))
	if sum := got[`call_duration_seconds_sum{group="kv",kind="write"}`]; sum < 0.006 || sum > took.Seconds() {
		t.Errorf("the writes are said to have taken %v s; they took %v", sum, took)
	}
	if slow := got[`wal_fsync_duration_seconds_count`] - got[`wal_fsync_duration_seconds_bucket{le="0.0025"}`]; slow < 1 {
		t.Errorf("%v fsyncs were slow", slow)
	}
	for _, node := range c.Nodes() {
		await(t, node, samples{`group_commands_total{group="kv"}`: 2, `call_queue_depth{group="kv",kind="write"}`: 0})
		if node != entrance {
			await(t, node, samples{`call_duration_seconds_count{group="kv",kind="write"}`: 0})
		}
	}
}

func TestNoCallMakesASeries(t *testing.T) {
	t.Parallel()
	node := start(t, 1, kv.Definition, clocks).Node("n1")
	before := slices.Sorted(maps.Keys(scrape(t, node)))
	for _, w := range []actors.Write{{Group: "absent", Op: "put"}, {Group: "kv", Op: "absent"}, {Group: "absent", Op: "tick", Entity: "e"}} {
		_, writeErr := node.Write(t.Context(), &w)
		_, readErr := node.Read(t.Context(), &actors.Read{Group: w.Group, Op: w.Op, Entity: w.Entity})
		if !errors.Is(writeErr, processors.NotFound) || !errors.Is(readErr, processors.NotFound) {
			t.Fatalf("%+v gave %v and %v", w, writeErr, readErr)
		}
	}
	write(t, node, tick, struct{}{}, troupe.Entity("e"), troupe.Key("k"))
	if after := slices.Sorted(maps.Keys(scrape(t, node))); !slices.Equal(before, after) {
		t.Errorf("the series were %v, and are %v", before, after)
	}
}

func TestRolesPeersAndLeaderChanges(t *testing.T) {
	t.Parallel()
	c := start(t, 3, kv.Definition)
	c.Settle()
	leader, follower := c.Leader("kv"), c.Follower("kv")
	connected := fmt.Sprintf(`peer_connected{peer=%q}`, leader.ID())
	// No command has followed the leader's no-op, which must not pass for lag.
	await(t, leader, samples{`group_role{group="kv",role="leader"}`: 1, `group_role{group="kv",role="follower"}`: 0, `group_apply_lag_entries{group="kv"}`: 0})
	await(t, follower, samples{`group_role{group="kv",role="follower"}`: 1, `group_is_leader{group="kv"}`: 0, `group_has_leader{group="kv"}`: 1, connected: 1})

	before := scrape(t, follower)
	c.Crash(leader.ID())
	await(t, follower, samples{connected: 0})
	for _, series := range []string{`group_leader_changes_total{group="kv"}`, `group_term{group="kv"}`} {
		awaitAtLeast(t, follower, series, before[series]+1)
	}
	c.Crash(c.Follower("kv").ID())
	await(t, c.Nodes()[0], samples{`group_has_leader{group="kv"}`: 0, `group_role{group="kv",role="candidate"}`: 1})
}

func TestRolesWithoutAVote(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}, Configure: func(c *troupe.Config) {
		c.Replication, c.Learner = 1, c.ID == "n2"
	}})
	await(t, c.Join(), samples{`group_role{group="kv",role="learner"}`: 1})
	await(t, c.Join(), samples{`group_role{group="kv",role="none"}`: 1, `group_has_leader{group="kv"}`: 1, `group_halted{group="kv"}`: 0})
}

func TestLagAndQueueDepth(t *testing.T) {
	t.Parallel()
	gate, open := context.WithCancel(context.Background())
	definition, run := hooked(func() { <-gate.Done() })
	c := testenv.Start(t, testenv.Config{Definitions: []processors.Definition{definition}, Configure: func(c *troupe.Config) {
		c.ElectionTimeout, c.StallTimeout, c.CallTimeout = 3*time.Second, time.Minute, time.Minute
	}})
	defer open()
	c.Settle()
	leader := c.Leader("hooked")
	const commitLag, applyLag, depth = `group_commit_lag_entries{group="hooked"}`, `group_apply_lag_entries{group="hooked"}`, `call_queue_depth{group="hooked",kind="write"}`

	for _, id := range c.IDs() {
		c.StallDisk(id)
	}
	var writing sync.WaitGroup
	writing.Go(func() {
		if _, err := troupe.Write(t.Context(), leader, run, struct{}{}); err != nil {
			t.Error(err)
		}
	})
	await(t, leader, samples{commitLag: 1, applyLag: 0, depth: 1})
	c.Heal()
	for _, node := range c.Nodes() {
		await(t, node, samples{commitLag: 0, applyLag: 1})
	}
	open()
	writing.Wait()
	await(t, leader, samples{commitLag: 0, applyLag: 0, depth: 0})
}

func TestHaltedUntilTheEntryIsApplied(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	definition, run := hooked(func() {
		if !mended.Load() {
			panic("boom")
		}
	})
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{definition, kv.Definition}, Configure: func(c *troupe.Config) {
		c.StallTimeout, c.CallTimeout = 500*time.Millisecond, 500*time.Millisecond
	}}).Node("n1")
	const halted, halts = `group_halted{group="hooked"}`, `group_halts_total{group="hooked"}`
	if _, err := troupe.Write(t.Context(), node, run, struct{}{}); !errors.Is(err, processors.Unknown) {
		t.Fatalf("the write gave %v", err)
	}
	testenv.Eventually(t, func() error {
		got := scrape(t, node)
		must(t, got.match(samples{halted: 1, `group_halted{group="kv"}`: 0, `call_failures_total{code="unknown",group="hooked",kind="write"}`: 1}))
		if got[halts] < 4 {
			return fmt.Errorf("it has halted %v times", got[halts])
		}
		return nil
	})
	mended.Store(true)
	await(t, node, samples{halted: 0, `group_commands_total{group="hooked"}`: 1})
}

func TestSnapshots(t *testing.T) {
	t.Parallel()
	c := start(t, 1, kv.Definition)
	node := c.Node("n1")
	const saved, failed = `snapshot_duration_seconds_count{group="kv"}`, `snapshot_failures_total{group="kv"}`
	must(t, put(t.Context(), node))
	for range 2 { // The second has nothing to save.
		_, err := node.Snapshot(t.Context(), "kv")
		must(t, err)
	}
	got := scrape(t, node)
	must(t, got.match(samples{saved: 1, failed: 0}))
	if took, size := got[`snapshot_duration_seconds_sum{group="kv"}`], got[`snapshot_size_bytes{group="kv"}`]; took <= 0 || size <= 0 {
		t.Errorf("the snapshot took %v s and %v bytes", took, size)
	}

	must(t, put(t.Context(), node))
	c.FillDisk("n1", 0)
	if _, err := node.Snapshot(t.Context(), "kv"); err == nil {
		t.Fatal("a full disk took a snapshot")
	}
	must(t, scrape(t, node).match(samples{saved: 1, failed: 1}))
}

func TestProjectionLagGrowsWhileItsSinkHangs(t *testing.T) {
	t.Parallel()
	node := start(t, 1, clocks).Node("n1")
	const lag, failing = `projection_lag_events{group="clock",projection="model"}`, `projection_failing{group="clock",projection="model"}`
	verdicts := make(chan error)
	sink := projections.Func(func(ctx context.Context, _ projections.Cursor, _ []entity.Record) error {
		select {
		case err := <-verdicts:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	p, err := projections.Start(node, clocks.Journal, "model", sink)
	must(t, err)
	for i := range 3 {
		write(t, node, tick, struct{}{}, troupe.Entity("a"))
		await(t, node, samples{lag: float64(i + 1), failing: 0})
	}
	verdicts <- errors.New("out of order")
	await(t, node, samples{lag: 3, failing: 1})
	close(verdicts)
	await(t, node, samples{lag: 0, failing: 0})

	p.Close()
	testenv.Eventually(t, func() error {
		if _, found := scrape(t, node)[lag]; found {
			return errors.New("a closed projection still has a lag")
		}
		return nil
	})
}

// certified gives every node a certificate that expires at the given time.
func certified(t *testing.T, expires time.Time) func(*troupe.Config) {
	authority, err := security.NewAuthority(t.TempDir(), "default")
	must(t, err)
	return func(c *troupe.Config) {
		c.Certs, err = authority.IssueNode(c.ID, nil, expires)
		must(t, err)
	}
}

func TestCertificateExpiry(t *testing.T) {
	t.Parallel()
	const series = "certificate_expiry_timestamp_seconds"
	expires := time.Now().Add(time.Hour)
	node := testenv.Start(t, testenv.Config{Nodes: 1, Configure: certified(t, expires)}).Node("n1")
	must(t, scrape(t, node).match(samples{series: float64(expires.Unix())}))
	if got, found := scrape(t, start(t, 1).Node("n1"))[series]; found {
		t.Errorf("a node with no certificate has one that expires at %v", got)
	}
}
