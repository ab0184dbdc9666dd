package troupe_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

// relay is a counter in each of several shards. A step returns its entry's epoch.
var (
	relay     = processors.Define("relay", func() *counter { return &counter{} }, processors.Shards(relayShards))
	relayStep = processors.Command(relay, "step", func(c *counter, e processors.Entry, _ int) (uint64, error) {
		c.N++
		return e.Epoch, nil
	})
	relayCount = processors.Query(relay, "count", func(c *counter, _ int) (int, error) { return c.N, nil })
)

const relayShards = 5

// leg is a shard key of one of relay's shards.
func leg(shard int) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint(i); (processors.Spec{Shards: relayShards}).ShardOf(key) == shard {
			return key
		}
	}
}

// runRelay steps the shards in turn, each once the last step is acknowledged.
func runRelay(t *testing.T, node *troupe.Node) (steps *atomic.Int64) {
	steps = new(atomic.Int64)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			step := int(steps.Load())
			if _, err := troupe.Write(t.Context(), node, relayStep, 0, troupe.ShardKey(leg(step%relayShards)), troupe.Key(fmt.Sprint(step))); err == nil {
				steps.Add(1)
			}
		}
	})
	return steps
}

// relaySteps fails if any step is there without all those before it.
func relaySteps(t *testing.T, node *troupe.Node) (steps int) {
	t.Helper()
	counts := make([]int, relayShards)
	for shard := range counts {
		counts[shard] = read(t, node, relayCount, 0, troupe.ShardKey(leg(shard)))
		steps += counts[shard]
	}
	for shard, count := range counts {
		if count != (steps+relayShards-1-shard)/relayShards {
			t.Fatalf("the counts %v are not those of one moment", counts)
		}
	}
	return steps
}

func backUp(t *testing.T, node *troupe.Node) []byte {
	t.Helper()
	var stream bytes.Buffer
	testenv.Eventually(t, func() error { // A busy machine may miss the limit on a hold.
		stream.Reset()
		_, err := node.Admin().Backup(t.Context(), &stream, nil)
		return err
	})
	return stream.Bytes()
}

func offline(dir string) troupe.Config {
	return troupe.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)}
}

func restore(t *testing.T, dir string, stream []byte) troupe.Config {
	t.Helper()
	_, err := troupe.Restore(t.Context(), offline(dir), bytes.NewReader(stream), nil)
	succeeds(t, err)
	return offline(dir)
}

func refusesToOpen(t *testing.T, dir, mention string) {
	t.Helper()
	_, err := troupe.Open(t.Context(), offline(dir), kv.Definition)
	fails(t, err, "", mention)
}

func accept(groups.RecoveryPlan) bool { return true }

func TestBackupIsOneMomentAndRestoresIntoANewCluster(t *testing.T) {
	t.Parallel()
	old := testenv.Start(t, testenv.Config{Nodes: 4, Definitions: defs(kv.Definition, relay)})
	old.Settle()
	asked := old.Node("n4")
	placed, err := asked.Admin().Members(t.Context(), "")
	succeeds(t, err)
	equal(t, "n4 lacks a group", slices.ContainsFunc(placed, func(g groups.GroupMembers) bool { return !slices.Contains(g.Voters, "n4") }), true)
	add(t, asked, 7, troupe.Key("once"))

	var stream []byte
	var steps int
	t.Run("under writes", func(t *testing.T) {
		acknowledged := runRelay(t, old.Node("n1"))
		for range 3 {
			testenv.Eventually(t, func() error {
				if int(acknowledged.Load()) < steps+relayShards {
					return errors.New("the writer does not get on")
				}
				return nil
			})
			before := int(acknowledged.Load())
			stream = backUp(t, asked)
			steps = relaySteps(t, open(t, restore(t, t.TempDir(), stream), relay))
			equal(t, "it has all that was acknowledged", steps >= before, true)
		}
	})
	for _, id := range old.IDs() {
		old.Stop(id)
	}

	c := testenv.New(t, testenv.Config{Nodes: 1, Definitions: defs(kv.Definition, relay)})
	restore(t, c.Dir("n1"), stream)
	c.Start("n1")
	c.Join()
	last := c.Join()
	c.Settle()
	awaitMembers(t, c, "n1", "n2", "n3")
	c.Stop("n1")
	equal(t, "steps", relaySteps(t, last), steps)
	equal(t, "sum under the old key", add(t, last, 7, troupe.Key("once")), 7)
	equal(t, "the epoch has risen", write(t, last, relayStep, 0, troupe.ShardKey(leg(0))) > 1, true)
}

// savedBy is a definition whose snapshots call these hooks.
func savedBy(capture, save func()) processors.Definition {
	def := processors.Define("hooked", func() *counter { return &counter{} })
	processors.Snapshot(def, "state", func(*counter) (snapshots.Save, error) {
		capture()
		return func(*snapshots.Writer) error { save(); return nil }, nil
	}, func(*counter, *snapshots.Reader) error { return nil })
	return def
}

// gate stops its first caller until it is opened.
type gate struct {
	used          atomic.Bool
	reached, open chan struct{}
}

func newGate() *gate { return &gate{reached: make(chan struct{}), open: make(chan struct{})} }

func (g *gate) pass() {
	if g.used.CompareAndSwap(false, true) {
		close(g.reached)
		<-g.open
	}
}

func TestBackupIsTakenAgainIfALeaderIsLostDuringTheCut(t *testing.T) {
	t.Parallel()
	capturing := newGate()
	hooked := savedBy(capturing.pass, func() {})
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition, hooked)})
	leader, asked := c.Leader("hooked"), c.Follower("hooked")
	add(t, asked, 1)
	var stream bytes.Buffer
	done := make(chan error, 1)
	go func() {
		_, err := asked.Admin().Backup(t.Context(), &stream, nil)
		done <- err
	}()
	<-capturing.reached
	c.Partition(leader.ID())
	close(capturing.open)
	c.Stop(leader.ID())
	succeeds(t, <-done)
	equal(t, "sum", get(t, open(t, restore(t, t.TempDir(), stream.Bytes()), kv.Definition, hooked), "n"), "1")
}

func TestBackupFailsIfALeaderDiesWhileItIsSent(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	c.Settle()
	leader, asked := c.Leader("kv"), c.Follower("kv")
	for i := range 3 { // several chunks
		put(t, leader, fmt.Sprint("big", i), 800<<10)
	}
	var stream bytes.Buffer
	_, err := asked.Admin().Backup(t.Context(), &stream, func(groups.Progress) {
		for _, id := range c.IDs() { // whichever of them leads by now
			if id != asked.ID() {
				c.Stop(id)
			}
		}
	})
	fails(t, err, processors.Unavailable, "cannot back up kv")
	_, err = groups.VerifyBackup(&stream, nil)
	fails(t, err, processors.Invalid, "cut off")
}

func TestWritersGoOnWhileABackupIsSavedAndCancellingLeavesNothing(t *testing.T) {
	t.Parallel()
	saving, dir := newGate(), t.TempDir()
	node := open(t, troupe.Config{Dir: dir}, kv.Definition, savedBy(func() {}, saving.pass))
	succeeds(t, node.WaitReady(t.Context()))
	giveUp := begin(t, func(ctx context.Context) (groups.BackupInfo, error) { return node.Admin().Backup(ctx, io.Discard, nil) })
	<-saving.reached
	equal(t, "sum", add(t, node, 1), 1)
	fails(t, giveUp(), processors.Unavailable, "canceled")
	close(saving.open)
	testenv.Eventually(t, func() error {
		left, err := os.ReadDir(filepath.Join(dir, "outgoing"))
		if len(left) > 0 {
			err = fmt.Errorf("%v is left", left)
		}
		return err
	})
}

func TestBackupNamesAGroupThatItCannotHave(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(kv.Definition, relay), Configure: func(c *troupe.Config) { c.ElectionTimeout = 100 * time.Millisecond }})
	c.Stop("n1")
	node := c.Start("n1", kv.Definition)
	testenv.Eventually(t, func() error {
		_, err := node.Admin().Backup(t.Context(), io.Discard, nil)
		if !errors.Is(err, processors.Unavailable) || !strings.Contains(err.Error(), "relay-0: it has no leader") {
			return fmt.Errorf("the error is %w", err)
		}
		return nil
	})
}

// forgetful has no snapshot operations.
type forgetful struct{ tape }

func (p forgetful) New(processors.Replica) (processors.Processor, error) { return p, nil }
func (forgetful) Applied() uint64                                        { return 0 }
func (forgetful) Snapshots() []snapshots.Operation                       { return nil }

func TestBackupRefusesAProcessorWithoutSnapshots(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{}, kv.Definition, forgetful{})
	succeeds(t, node.WaitReady(t.Context()))
	_, err := node.Admin().Backup(t.Context(), io.Discard, nil)
	fails(t, err, processors.Invalid, "tape: the processor has no snapshot operations")
}

func TestStateOnDiskIsRestoredAndRecovered(t *testing.T) {
	t.Parallel()
	def := tape{replayed: new(atomic.Int32)}
	mark := func(node *troupe.Node) (length string) {
		_, err := node.Write(t.Context(), &actors.Write{Group: "tape", Op: "mark", Data: []byte("x")})
		succeeds(t, err)
		answer, err := node.Read(t.Context(), &actors.Read{Group: "tape", Op: "length"})
		succeeds(t, err)
		return string(answer)
	}
	node := open(t, troupe.Config{}, def)
	mark(node)
	config := restore(t, t.TempDir(), backUp(t, node))
	node = open(t, config, def)
	equal(t, "marks after the restore", mark(node), "2")
	succeeds(t, node.Close())
	succeeds(t, troupe.Recover(t.Context(), config, func(p groups.RecoveryPlan) bool { return p.Epoch > 2 }))
	equal(t, "marks after the recovery", mark(open(t, config, def)), "3")
}

func smallBackup(t *testing.T) []byte {
	t.Helper()
	node := open(t, troupe.Config{Cluster: "shop"}, kv.Definition)
	add(t, node, 3)
	return backUp(t, node)
}

func TestEveryCutAndEveryFlippedBitIsFound(t *testing.T) {
	t.Parallel()
	stream := smallBackup(t)
	var last groups.Progress
	info, err := groups.VerifyBackup(bytes.NewReader(stream), func(p groups.Progress) { last = p })
	succeeds(t, err)
	equal(t, "info", fmt.Sprint(info.Cluster, info.Epoch, len(info.Groups), info.Bytes), fmt.Sprint("shop", 1, 1, len(stream)))
	equal(t, "progress", fmt.Sprint(last.Group, last.GroupsDone, last.Groups), fmt.Sprint("kv", 1, 1))

	verify := func(stream []byte) error {
		_, err := groups.VerifyBackup(bytes.NewReader(stream), nil)
		return err
	}
	for i := range stream {
		fails(t, verify(stream[:i]), processors.Invalid, "cut off")
		flipped := slices.Clone(stream)
		flipped[i] ^= 1 << (i % 8)
		fails(t, verify(flipped), processors.Invalid, "backup")
	}
	fails(t, verify(append(slices.Clone(stream), 0)), processors.Invalid, "follows its end")
	fails(t, verify([]byte(strings.Repeat("text ", 10))), processors.Invalid, "not a Troupe backup")
}

func TestFailedRestoreOpensAsNothingAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	stream, dir := smallBackup(t), filepath.Join(t.TempDir(), "new")
	for _, length := range []int{0, len(stream) / 2, len(stream) - 1} {
		_, err := troupe.Restore(t.Context(), offline(dir), bytes.NewReader(stream[:length]), nil)
		fails(t, err, processors.Invalid, "cut off")
		refusesToOpen(t, dir, "its restore has not finished")
		fails(t, troupe.Recover(t.Context(), offline(dir), accept), processors.Invalid, "no cluster's data")
	}
	node := open(t, restore(t, dir, stream), kv.Definition)
	equal(t, "cluster and sum", node.Cluster()+get(t, node, "n"), "shop3")
	succeeds(t, node.Close())

	foreign := t.TempDir()
	succeeds(t, os.WriteFile(filepath.Join(foreign, "notes"), nil, 0o600))
	for _, taken := range []string{dir, foreign} {
		_, err := troupe.Restore(t.Context(), offline(taken), bytes.NewReader(stream), nil)
		fails(t, err, processors.Invalid, "not empty")
	}
	equal(t, "sum", get(t, open(t, offline(dir), kv.Definition), "n"), "3")
}

func TestRecoveredNodeGrowsANewClusterAndRefusesTheOld(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition, relay)})
	add(t, c.Node("n1"), 5, troupe.Key("once"))
	awaitReplica(t, c.Node("n1"), "5")
	_, err := c.Node("n1").Snapshot(t.Context(), "kv") // Its log goes on from a snapshot, and relay's from entry 1.
	succeeds(t, err)
	add(t, c.Node("n1"), 1)
	awaitReplica(t, c.Node("n1"), "6")
	write(t, c.Node("n1"), relayStep, 0, troupe.ShardKey(leg(0)))
	relaySteps(t, c.Node("n1"))
	fails(t, troupe.Recover(t.Context(), offline(c.Dir("n1")), accept), "", "locked")
	for _, id := range []string{"n2", "n3", "n1"} {
		c.Stop(id)
	}

	var plan groups.RecoveryPlan
	succeeds(t, troupe.Recover(t.Context(), offline(c.Dir("n1")), func(p groups.RecoveryPlan) bool { plan = p; return true }))
	for _, mention := range []string{"at epoch ", "of n2, n3", "kv: kept up to entry", "even if other nodes acknowledged"} {
		equal(t, plan.String()+"\nmentions "+mention, strings.Contains(plan.String(), mention), true)
	}
	equal(t, "sum", add(t, c.Start("n1"), 1), 7)
	c.Join()
	last := c.Join()
	c.Settle()
	awaitMembers(t, c, "n1", "n4", "n5")

	_, err = troupe.Write(within(t, time.Second), c.Start("n2"), kv.Add, kv.AddRequest{Key: "n", Delta: 100})
	fails(t, err, processors.Unavailable, "kv")
	awaitMembers(t, c, "n1", "n4", "n5")
	c.Stop("n1")
	equal(t, "sum under the old key", add(t, last, 5, troupe.Key("once")), 5)
	equal(t, "sum", get(t, last, "n"), "7")
	equal(t, "steps", relaySteps(t, last), 1)
	equal(t, "the epoch has risen", write(t, last, relayStep, 0, troupe.ShardKey(leg(0))) > 1, true)
}

func TestDeclinedRecoveryChangesNothing(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	add(t, c.Node("n1"), 1)
	c.Stop("n1")
	c.Stop("n2")
	err := troupe.Recover(t.Context(), offline(c.Dir("n1")), func(groups.RecoveryPlan) bool { return false })
	equal(t, "error", err, groups.ErrDeclined)
	equal(t, "sum, with n1 and n3 as the majority", add(t, c.Start("n1"), 1), 2)
}

// stuckDisk cannot set anything aside.
type stuckDisk struct{ host.OS }

func (disk stuckDisk) Rename(from, to string) error {
	if strings.Contains(to, "damaged") {
		return errors.New("the disk is stuck")
	}
	return disk.OS.Rename(from, to)
}

func TestInterruptedRecoveryIsFinishedAndKeepsItsSkips(t *testing.T) {
	t.Parallel()
	f := newFragile(func(word string) {
		if word == "poison" {
			panic("boom")
		}
	})
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(f)})
	node, config := c.Node("n1"), offline(c.Dir("n1"))
	giveUp := begin(t, func(ctx context.Context) (int, error) { return troupe.Write(ctx, node, f.bump, "poison") })
	awaitError(c, "fragile", "n1", "quarantined")
	_ = giveUp()
	testenv.Eventually(t, func() error {
		reports, err := node.Admin().Inspect(t.Context(), "fragile")
		if err != nil || reports[0].Halt == nil {
			return errors.Join(err, errors.New("it reports no halt"))
		}
		return node.Admin().Skip(t.Context(), "fragile", reports[0].Halt.Index)
	})
	equal(t, "count", write(t, node, f.bump, ""), 1)
	c.Stop("n1")

	failing := config
	failing.Host.FS = stuckDisk{}
	fails(t, troupe.Recover(t.Context(), failing, accept), "", "stuck")
	refusesToOpen(t, config.Dir, "its recovery has not finished")
	succeeds(t, troupe.Recover(t.Context(), config, func(p groups.RecoveryPlan) bool { return p.Resumed && p.Epoch > 1 }))
	equal(t, "count", write(t, c.Start("n1"), f.bump, ""), 2)
}

func TestGroupLostInARecoveryServesOnlyOnceRecreated(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 2, Definitions: defs(kv.Definition)})
	add(t, c.Node("n1"), 5)
	succeeds(t, c.Node("n1").Admin().SetMembers(t.Context(), "kv", []string{"n2"}, nil))
	c.Stop("n2")
	c.Stop("n1")
	succeeds(t, troupe.Recover(t.Context(), offline(c.Dir("n1")), func(p groups.RecoveryPlan) bool {
		return strings.Contains(p.String(), "kv: LOST ENTIRELY")
	}))
	node := c.Start("n1")
	awaitError(c, "kv", "n1", "lost in a recovery")
	_, err := troupe.Read(within(t, 100*time.Millisecond), node, kv.Get, kv.GetRequest{Key: "n"})
	fails(t, err, processors.Unavailable, "kv")
	fails(t, node.Ready(), processors.Unavailable, "lost in a recovery")

	succeeds(t, node.Admin().Recreate(t.Context(), "kv"))
	equal(t, "sum", add(t, node, 1), 1)
	fails(t, node.Admin().Recreate(t.Context(), "kv"), processors.Rejected, "not lost")
}

func TestRecoveryPlanShowsADamagedSnapshot(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	harm(t, c, "damaged snapshot")
	var lost []string
	err := troupe.Recover(t.Context(), offline(c.Dir("n1")), func(plan groups.RecoveryPlan) bool {
		lost = plan.LostGroups()
		return false
	})
	equal(t, "error", err, groups.ErrDeclined)
	equal(t, "lost groups", fmt.Sprint(lost), "[kv]")
}
