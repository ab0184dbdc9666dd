package troupe_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

func others(c *testenv.Cluster, id string) []string {
	return slices.DeleteFunc(c.IDs(), func(other string) bool { return other == id })
}

func compactAll(t *testing.T, c *testenv.Cluster, name string, ids ...string) {
	t.Helper()
	for _, id := range ids {
		_, err := c.Node(id).Snapshot(t.Context(), name)
		succeeds(t, err)
	}
}

// One router can leave its leader three entries that no one else has. Package
// groups tests a suffix of thousands, which would take as many terms to arise.
func TestOldLeaderReturnsWithAnUncommittedSuffix(t *testing.T) {
	t.Parallel()
	for name, compacted := range map[string]bool{"before compaction": false, "after compaction": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tap, timeout := newWiretap(), steady
			c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) {
				tap.attach(c)
				if c.ElectionTimeout = timeout; compacted && timeout != steady {
					c.SnapshotLogBytes = 8 << 10
				}
			}})
			old := c.Leader("kv")
			rest := others(c, old.ID())
			add(t, old, 1)
			c.Partition(old.ID())
			ghosts := []string{"ghost1", "ghost2", "ghost3"}
			for _, key := range ghosts {
				giveUp := begin(t, func(ctx context.Context) (kv.PutResult, error) {
					return troupe.Write(ctx, old, kv.Put, filler(key, 256<<10))
				})
				awaitLogged(t, c, old.ID(), key)
				fails(t, giveUp(), processors.Unknown, "may or may not")
			}

			timeout = troupe.DefaultElectionTimeout
			restart := func() {
				for _, id := range rest {
					c.Stop(id)
				}
				for _, id := range rest {
					c.Start(id)
				}
			}
			restart()
			const missed = 200
			for range missed {
				add(t, c.Node(rest[0]), 1)
			}
			if compacted {
				compactAll(t, c, "kv", rest...)
			}
			restart() // The next leader has to search for where the logs part.
			add(t, c.Node(rest[0]), 1)

			tap.take(old.ID(), transport.Append)
			c.Heal()
			awaitLevel(t, c, old, "kv")
			if trips := tap.take(old.ID(), transport.Append) + tap.take(old.ID(), transport.Snapshot); trips == 0 || trips > missed/8 {
				t.Errorf("it caught up on %d entries in %d round trips", missed, trips)
			}
			if compacted {
				c.Event(eventOf(events.SnapshotLoaded, "kv", old.ID()))
			} else {
				equal(t, "snapshots loaded", countEvents(c, eventOf(events.SnapshotLoaded, "kv", old.ID())), 0)
			}
			for _, node := range c.Nodes() {
				awaitReplica(t, node, fmt.Sprint(missed+2))
				for _, key := range ghosts {
					equal(t, "length of "+key+" on "+node.ID(), len(get(t, node, key, troupe.Stale)), 0)
				}
			}
		})
	}
}

// loadedBy is a counter that calls a hook as it loads a snapshot.
func loadedBy(hook func()) fragile {
	f := newFragile(func(string) {})
	processors.Snapshot(f.Def, "count", func(c *counter) (snapshots.Save, error) {
		meta := map[string]string{"n": strconv.Itoa(c.N)}
		return func(w *snapshots.Writer) error {
			_, err := w.Create("count", meta)
			return err
		}, nil
	}, func(c *counter, r *snapshots.Reader) (err error) {
		hook()
		c.N, err = strconv.Atoi(r.Files()[0].Meta["n"])
		return err
	})
	return f
}

func TestRestoreThatOutlastsTheLogCatchesUp(t *testing.T) {
	t.Parallel()
	// A new leader does not know what the follower is loading, and sends one more.
	for name, transfers := range map[string]int{"under one leader": 0, "across a change of leader": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := loadedBy(func() {})
			c := testenv.Start(t, testenv.Config{Definitions: defs(f), Configure: func(c *troupe.Config) {
				smallLogs(c)
				c.ElectionTimeout = steady
			}})
			id := c.Follower("fragile").ID()
			succeeds(t, c.Node(id).Admin().Transfer(within(t, 30*time.Second), "_catalogue", others(c, id)[0]))
			count := 0
			outrunTheLog := func() {
				for range 3 {
					for range 4 {
						count = write(t, c.Leader("fragile"), f.bump, strings.Repeat("x", 16<<10))
					}
					compactAll(t, c, "fragile", others(c, id)...)
				}
			}
			c.Stop(id)
			outrunTheLog()

			loading := make(chan chan struct{}, 1)
			slow := c.Start(id, loadedBy(func() {
				loaded := make(chan struct{})
				loading <- loaded
				select {
				case <-loaded:
				case <-t.Context().Done():
				}
			}))
			installs := 0
			testenv.Eventually(t, func() error {
				select {
				case loaded := <-loading:
					if installs++; installs > 1+transfers {
						t.Fatalf("it was sent %d snapshots", installs)
					}
					if installs <= transfers {
						successor := slices.DeleteFunc(others(c, id), func(id string) bool { return c.Node(id).IsLeader("fragile") })[0]
						succeeds(t, slow.Admin().Transfer(within(t, 30*time.Second), "fragile", successor))
					}
					outrunTheLog()
					close(loaded)
				default:
				}
				if group(slow, "fragile").Applied < group(c.Leader("fragile"), "fragile").Applied {
					return fmt.Errorf("it is behind after %d snapshots", installs)
				}
				return nil
			})
			equal(t, "it needed a snapshot", installs > 0, true)
			equal(t, "count", read(t, slow, f.count, "", troupe.Stale), count)
		})
	}
}
