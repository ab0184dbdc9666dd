package troupe_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestNodeWithAWrongClockDoesNotLead(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	wrong := c.Leader("kv")
	c.SetClock(wrong.ID(), time.Hour)
	awaitError(c, "kv", wrong.ID(), "from the majority's")
	c.Event(eventOf(events.LeaderStop, "kv", wrong.ID()))
	equal(t, "a write through that node", add(t, wrong, 1), 1)
	equal(t, "it leads again", c.Leader("kv") == wrong, false)
}

// trippedDisk calls trip as a snapshot or a write to raft.db begins.
type trippedDisk struct {
	host.FS
	trip func(store string)
}

func (d trippedDisk) Mkdir(path string) error {
	d.trip(filepath.Base(filepath.Dir(filepath.Dir(path))))
	return d.FS.Mkdir(path)
}

func (d trippedDisk) Transact(commit func() error) error {
	d.trip("raft.db")
	return d.FS.Transact(commit)
}

func TestLeaderWithAStalledDiskResigns(t *testing.T) {
	t.Parallel()
	for store, writeTo := range map[string]func(*testing.T, *troupe.Node){
		"wal": nil,
		"snapshots": func(t *testing.T, node *troupe.Node) {
			begin(t, func(ctx context.Context) (uint64, error) { return node.Snapshot(ctx, "kv") })
		},
		"raft.db": func(t *testing.T, node *troupe.Node) { succeeds(t, node.Register(newFragile(func(string) {}))) },
	} {
		t.Run("beginning in "+store, func(t *testing.T) {
			t.Parallel()
			var victim atomic.Value
			tripped := newGate()
			c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
				id := c.ID
				c.Host.FS = trippedDisk{c.Host.FS, func(written string) {
					if written == store && victim.Load() == id {
						tripped.pass()
					}
				}}
			}})
			add(t, c.Follower("kv"), 1)
			stalled := c.Leader("kv")
			if get(t, stalled, "n"); writeTo != nil {
				victim.Store(stalled.ID())
				writeTo(t, stalled)
				next(t, tripped.reached, func(struct{}) bool { return true })
			}
			c.StallDisk(stalled.ID())
			close(tripped.open)

			equal(t, "a write through that node", add(t, stalled, 1), 2)
			equal(t, "a read through that node", get(t, stalled, "n"), "2")
			equal(t, "it still leads", c.Leader("kv") == stalled, false)
			c.Heal()
			awaitLevel(t, c, stalled, "kv")
		})
	}
}

func TestFailedFsyncHaltsTheNodeUntilTheDiskWorks(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(kv.Definition)})
	node := c.Node("n1")
	add(t, node, 1)
	c.FailDisk("n1")
	giveUp := begin(t, func(ctx context.Context) (kv.AddResult, error) {
		return troupe.Write(ctx, node, kv.Add, kv.AddRequest{Key: "n", Delta: 1}, troupe.Key("k"))
	})
	awaitError(c, "kv", "n1", syscall.EIO.Error())
	if giveUp() == nil {
		t.Fatal("a write was acknowledged without an fsync")
	}
	awaitError(c, "_catalogue", "n1", syscall.EIO.Error())
	c.Heal()
	equal(t, "sum", add(t, node, 1, troupe.Key("k")), 2)
	c.WaitReady()
}

func TestMaintenanceThroughAStalledDiskKeepsItsDeadline(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	node := c.Follower(groups.CatalogueGroup)
	defer c.Heal()
	c.StallDisk(node.ID())
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	ended, to := make(chan error, 1), c.Follower("kv").ID()
	go func() { ended <- node.Admin().Transfer(ctx, "kv", to) }()
	testenv.Eventually(t, func() error {
		if len(ended) == 0 {
			return errors.New("the transfer has not returned")
		}
		return nil
	})
	if err := <-ended; err != nil && !errors.Is(err, processors.Unknown) && !errors.Is(err, processors.Unavailable) {
		t.Error(err)
	}
}

func TestCloseGivesUpOnAStalledDisk(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(kv.Definition)})
	node := c.Node("n1")
	add(t, node, 1)
	c.StallDisk("n1")
	fails(t, node.Close(), "", "the disk is stuck")
	c.Stop("n1")
	testenv.Eventually(t, func() (err error) { node, err = c.TryStart("n1"); return err })
	equal(t, "sum", get(t, node, "n"), "1")
}

func TestLogThatIsFoundDamagedAsksForARestartAndGivesUpNothing(t *testing.T) {
	t.Parallel()
	c := kvCluster(t)
	c.Settle()
	id := c.Follower("kv").ID()
	put(t, c.Node(id), "marker", 1)
	add(t, c.Node(id), 1)
	awaitReplica(t, c.Node(id), "1")
	add(t, c.Node(id), 1) // A later write tells the damage from a torn one.
	awaitReplica(t, c.Node(id), "2")
	c.FailDisk(id)
	add(t, c.Leader("kv"), 1)
	awaitError(c, "kv", id, "input/output error")
	succeeds(t, corrupt("wal/*.wal")(c.Dir(id)))
	c.Heal()
	awaitError(c, "kv", id, "restart this node")
	aside, _ := filepath.Glob(filepath.Join(c.Dir(id), "damaged"))
	equal(t, "things set aside", len(aside), 0)
	c.Stop(id)
	testenv.Eventually(t, func() error { _, err := c.TryStart(id); return err })
	c.Settle()
	awaitReplica(t, c.Node(id), "3")
}
