package troupe_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// stocked is a cluster that remembers which values it has acknowledged.
type stocked struct {
	*testenv.Cluster
	t            *testing.T
	attempts     int
	acknowledged []string
}

const stockSize = 16 << 10

// onFullDisks runs a test in which the disk of one node fills, and one in which all do.
// Once there is space again, the cluster must work unaided, and have lost nothing.
func onFullDisks(t *testing.T, configure func(*troupe.Config), test func(s *stocked, victims func(one *troupe.Node) []string)) {
	t.Parallel()
	for name, all := range map[string]bool{"on one node": false, "on all": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &stocked{Cluster: testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: configure}), t: t}
			s.stock(1)
			test(s, func(one *troupe.Node) []string {
				if all {
					return s.IDs()
				}
				return []string{one.ID()}
			})
			s.Heal()
			s.stock(1)
			s.checkReplicas()
			s.PowerLoss(0, s.IDs()...)
			for _, id := range s.IDs() {
				s.Start(id)
			}
			s.checkReplicas()
		})
	}
}

func (s *stocked) try(patience time.Duration) error {
	s.attempts++
	key := fmt.Sprint("key", s.attempts)
	_, err := troupe.Write(within(s.t, patience), s.Nodes()[0], kv.Put, filler(key, stockSize))
	if err == nil {
		s.acknowledged = append(s.acknowledged, key)
	}
	return err
}

func (s *stocked) stock(values int) {
	s.t.Helper()
	for range values {
		succeeds(s.t, s.try(30*time.Second))
	}
}

func (s *stocked) checkReplicas() {
	s.t.Helper()
	for _, node := range s.Nodes() {
		get(s.t, node, "n") // The leader has then applied all that is committed.
		awaitLevel(s.t, s.Cluster, node, "kv")
		for _, key := range s.acknowledged {
			equal(s.t, "length of "+key+" on "+node.ID(), len(get(s.t, node, key, troupe.Stale)), stockSize+2)
		}
	}
}

func noSpace(node, during string) func(events.RaftEvent) bool {
	return func(e events.RaftEvent) bool {
		return eventOf(events.Error, "kv", node)(e) && strings.Contains(e.Error, during) && strings.Contains(e.Error, syscall.ENOSPC.Error())
	}
}

func TestDiskFillsDuringAnAppend(t *testing.T) {
	onFullDisks(t, nil, func(s *stocked, victims func(*troupe.Node) []string) {
		full := victims(s.Leader("kv"))
		for _, id := range full {
			s.FillDisk(id, stockSize/2)
		}
		// With two of three halted, the last may be given nothing more to append.
		testenv.Eventually(s.t, func() error {
			err := s.try(200 * time.Millisecond)
			halted := slices.DeleteFunc(slices.Clone(full), func(id string) bool { return countEvents(s.Cluster, noSpace(id, "wal")) == 0 })
			if len(halted) <= len(full)/2 {
				return errors.Join(fmt.Errorf("only the logs of %v are full", halted), err)
			}
			return nil
		})
		if len(full) == 1 {
			s.stock(4)
		}
	})
}

func TestDiskFillsWhileASnapshotIsSaved(t *testing.T) {
	onFullDisks(t, nil, func(s *stocked, victims func(*troupe.Node) []string) {
		compactAll(s.t, s.Cluster, "kv", s.IDs()...)
		s.stock(32)
		s.checkReplicas()
		full := victims(s.Leader("kv"))
		for _, id := range full {
			testenv.Eventually(s.t, func() error { // The log may be the first to run out.
				s.FillDisk(id, 24*stockSize)
				if _, err := s.Node(id).Snapshot(s.t.Context(), "kv"); countEvents(s.Cluster, noSpace(id, "cannot save a snapshot")) == 0 {
					return errors.Join(errors.New("no snapshot has run out of space"), err)
				}
				return nil
			})
			drafts, _ := filepath.Glob(filepath.Join(s.Dir(id), "snapshots", "kv", "draft-*"))
			equal(s.t, "drafts that keep the disk full", len(drafts), 0)
		}
		s.Heal()
		for _, id := range full {
			testenv.Eventually(s.t, func() error {
				_, err := s.Node(id).Snapshot(s.t.Context(), "kv")
				return err
			})
		}
	})
}

func TestDiskFillsWhileASnapshotIsReceived(t *testing.T) {
	onFullDisks(t, smallLogs, func(s *stocked, victims func(*troupe.Node) []string) {
		lagging := s.Follower("kv")
		id := lagging.ID()
		s.Stop(id)
		s.stock(48)
		compactAll(s.t, s.Cluster, "kv", others(s.Cluster, id)...)
		for _, id := range victims(lagging) {
			s.FillDisk(id, 32*stockSize)
		}
		s.Start(id)
		s.Event(noSpace(id, "cannot receive a snapshot"))
		s.Heal()
		s.Event(eventOf(events.SnapshotLoaded, "kv", id))
	})
}
