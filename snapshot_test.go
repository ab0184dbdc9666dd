package troupe_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

func filler(key string, size int) kv.PutRequest {
	return kv.PutRequest{Key: key, Value: []byte(`"` + strings.Repeat("x", size) + `"`)}
}

func put(t *testing.T, node *troupe.Node, key string, size int) {
	t.Helper()
	write(t, node, kv.Put, filler(key, size))
}

func smallLogs(c *troupe.Config) { c.SnapshotLogBytes = 64 << 10 }

func TestLaggingFollowerIsSentASnapshot(t *testing.T) {
	t.Parallel()
	c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: smallLogs})
	lagging := c.Follower("kv").ID()
	c.Stop(lagging)
	leader := c.Leader("kv")
	add(t, leader, 1, troupe.Key("first"))
	for i := range 12 { // several chunks
		put(t, leader, fmt.Sprint("big", i), 256<<10)
	}
	for _, node := range c.Nodes() {
		awaitReplica(t, node, "1")
		get(t, node, "n")
		if _, err := node.Snapshot(t.Context(), "kv"); err != nil {
			t.Fatal(err)
		}
	}
	add(t, leader, 1)

	node := c.Start(lagging)
	c.Event(eventOf(events.SnapshotLoaded, "kv", lagging))
	awaitReplica(t, node, "2")
	equal(t, "length of a big value", len(get(t, node, "big11", troupe.Stale)), 256<<10+2)

	// With the leader gone, the restored replica is needed, and has the keys too.
	c.Stop(c.Leader("kv").ID())
	for _, node := range c.Nodes() {
		equal(t, "repeat of the first write", add(t, node, 1, troupe.Key("first")), 1)
		awaitReplica(t, node, "2")
	}
}

func diskUse(t *testing.T, dir string) (total int64) {
	t.Helper()
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				total += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return total
}

func TestLogIsCompactedAndItsDiskReclaimed(t *testing.T) {
	t.Parallel()
	config := troupe.Config{Dir: t.TempDir()}
	smallLogs(&config)
	quiet := newFragile(func(string) {})
	node := open(t, config, kv.Definition, quiet)
	write(t, node, quiet.bump, "")
	for range 1000 {
		put(t, node, "same", 16<<10)
	}
	testenv.Eventually(t, func() error {
		if used := diskUse(t, config.Dir); used > 2<<20 {
			return fmt.Errorf("%d bytes are in use for a state of 16 KiB, after 16 MiB of writes", used)
		}
		return nil
	})
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	node = open(t, config, kv.Definition, quiet)
	equal(t, "length of the value", len(get(t, node, "same")), 16<<10+2)
	equal(t, "the quiet group's count", read(t, node, quiet.count, ""), 1)
}

func TestSnapshotByInterval(t *testing.T) {
	t.Parallel()
	node := open(t, troupe.Config{SnapshotInterval: 20 * time.Millisecond}, kv.Definition)
	stream := node.Subscribe(t.Context())
	add(t, node, 1)
	written := group(node, "kv").Applied
	next(t, stream, func(e events.RaftEvent) bool {
		return eventOf(events.SnapshotSaved, "kv", "n1")(e) && e.Index >= written
	})
}

// twin keeps one count in two snapshot operations, and calls a hook as it saves the first.
type twin struct{ Left, Right int }

func newTwin(saving func() error) (*processors.Def[twin], *processors.CommandOp[struct{}, twin]) {
	def := processors.Define("twin", func() *twin { return &twin{} })
	part := func(name string, field func(*twin) *int, hook func() error) {
		processors.Snapshot(def, name, func(s *twin) (snapshots.Save, error) {
			frozen := *field(s)
			return func(w *snapshots.Writer) error {
				_, err := w.Create("count", map[string]string{"n": fmt.Sprint(frozen)})
				return errors.Join(err, hook())
			}, nil
		}, func(s *twin, r *snapshots.Reader) error {
			_, err := fmt.Sscan(r.Files()[0].Meta["n"], field(s))
			return err
		})
	}
	part("left", func(s *twin) *int { return &s.Left }, saving)
	part("right", func(s *twin) *int { return &s.Right }, func() error { return nil })
	return def, processors.Command(def, "bump", func(s *twin, _ processors.Entry, _ struct{}) (twin, error) {
		s.Left++
		s.Right++
		return *s, nil
	})
}

func TestSnapshotIsCapturedAtOneIndexAndSavedBesideWrites(t *testing.T) {
	t.Parallel()
	saving, resume := make(chan struct{}), make(chan struct{})
	def, bump := newTwin(func() error { close(saving); <-resume; return nil })
	dir := t.TempDir()
	node := open(t, troupe.Config{Dir: dir}, def)
	write(t, node, bump, struct{}{})
	saved := make(chan error)
	go func() {
		_, err := node.Snapshot(t.Context(), "twin")
		saved <- err
	}()
	<-saving
	equal(t, "a write during the save", write(t, node, bump, struct{}{}), twin{2, 2})
	close(resume)
	if err := errors.Join(<-saved, node.Close()); err != nil {
		t.Fatal(err)
	}
	equal(t, "a write after the restart", write(t, open(t, troupe.Config{Dir: dir}, def), bump, struct{}{}), twin{3, 3})
}

func TestFailedSnapshotIsReportedAndHaltsNothing(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	def, bump := newTwin(func() error {
		if !mended.Load() {
			panic("cannot save")
		}
		return nil
	})
	c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(def)})
	node := c.Node("n1")
	write(t, node, bump, struct{}{})
	_, err := node.Snapshot(t.Context(), "twin")
	fails(t, err, processors.Unavailable, "cannot save")
	awaitError(c, "twin", "n1", "cannot save")
	equal(t, "a write after the failure", write(t, node, bump, struct{}{}), twin{2, 2})

	mended.Store(true)
	if _, err := node.Snapshot(t.Context(), "twin"); err != nil {
		t.Fatal(err)
	}
	c.Event(eventOf(events.SnapshotSaved, "twin", "n1"))
	equal(t, "error", group(node, "twin").Error, "")
}

func TestReplicaRefusesToStartWithoutAllItsState(t *testing.T) {
	t.Parallel()
	def, bump := newTwin(func() error { return nil })
	forgetful := processors.Define("twin", func() *twin { return &twin{} })
	for name, test := range map[string]struct {
		damage     func(dir string) error
		definition processors.Definition
		mention    string
	}{
		"snapshot deleted":  {func(dir string) error { return os.RemoveAll(filepath.Join(dir, "snapshots")) }, def, "damaged"},
		"log deleted":       {func(dir string) error { return os.RemoveAll(filepath.Join(dir, "wal")) }, def, "damaged"},
		"operation dropped": {func(string) error { return nil }, forgetful, "would be lost"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: defs(def), Configure: func(c *troupe.Config) { c.SnapshotLogBytes = 1 }})
			write(t, c.Node("n1"), bump, struct{}{})
			if _, err := c.Node("n1").Snapshot(t.Context(), "twin"); err != nil {
				t.Fatal(err)
			}
			c.Stop("n1")
			if err := test.damage(c.Dir("n1")); err != nil {
				t.Fatal(err)
			}
			node := c.Start("n1", test.definition)
			awaitError(c, "twin", "n1", test.mention)
			fails(t, node.Ready(), processors.Unavailable, "has no leader")
		})
	}
}
