package formats

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/testenv"
)

func eachFixture(t *testing.T, test func(t *testing.T, fixture string)) {
	t.Parallel()
	fixtures, err := os.ReadDir("testdata")
	must(t, err)
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(fixture.Name(), func(t *testing.T) { test(t, filepath.Join("testdata", fixture.Name())) })
	}
}

func unpack(t *testing.T, fixture string) (dir string) {
	archive, err := zip.OpenReader(filepath.Join(fixture, directoryFile))
	must(t, err)
	dir = t.TempDir()
	must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	return dir
}

func TestDataDirectoriesOpenWhole(t *testing.T) {
	eachFixture(t, func(t *testing.T, fixture string) {
		node := open(t, unpack(t, fixture))
		checkChanges(t, node)
		checkWhole(t, node, fixture)
	})
}

// A node that closes flushes its journals, so only this reads their snapshots and entries.
func TestJournalsAreRebuiltFromSnapshotsAndLogs(t *testing.T) {
	eachFixture(t, func(t *testing.T, fixture string) {
		dir := unpack(t, fixture)
		must(t, os.RemoveAll(filepath.Join(dir, "state")))
		checkWhole(t, open(t, dir), fixture)
	})
}

func TestBackupsRestoreWhole(t *testing.T) {
	eachFixture(t, func(t *testing.T, fixture string) {
		backup, err := os.Open(filepath.Join(fixture, backupFile))
		must(t, err)
		defer func() { must(t, backup.Close()) }()
		dir := t.TempDir()
		_, err = troupe.Restore(t.Context(), configFor(t, dir), backup, nil)
		must(t, err)
		checkWhole(t, open(t, dir), fixture)
	})
}

// checkWhole makes the fixture's calls again. The writes are repeats under their
// keys, so they give their first results, and the reads show that none ran twice.
func checkWhole(t *testing.T, node *troupe.Node, fixture string) {
	record, err := os.ReadFile(filepath.Join(fixture, callsFile))
	must(t, err)
	var calls []call
	must(t, json.Unmarshal(record, &calls))
	for _, c := range calls {
		if got := c.answer(t, node); got != c.Answer {
			t.Errorf("%s %s %s %s:\n got %s\nwant %s", c.Group, c.Op, c.Entity, c.Data, got, c.Answer)
		}
	}
	must(t, node.Register(echoes))
	checkCountedOnce(t, node, rings, "b")
	checkCountedOnce(t, node, heard, "e")
	checkLockPassesOn(t, node)
}

func checkCountedOnce(t *testing.T, node *troupe.Node, count *processors.QueryOp[struct{}, int], id troupe.Entity) {
	testenv.Eventually(t, func() error {
		if n, err := troupe.Read(t.Context(), node, count, struct{}{}, id); n != 1 {
			return errors.Join(err, fmt.Errorf("%s %s has counted %d, not 1", count.EntityType(), id, n))
		}
		return nil
	})
}

func checkLockPassesOn(t *testing.T, node *troupe.Node) {
	holder := func() (h locks.Holder) {
		must(t, json.Unmarshal([]byte(call{Group: "locks", Op: "get", Data: `{"name":"billing"}`}.answer(t, node)), &h))
		return h
	}
	first := holder()
	call{Group: "locks", Op: "revoke", Key: "new", Data: fmt.Sprintf(`{"lease":%d}`, first.Lease)}.answer(t, node)
	if next := holder(); next.Value != "n2" || next.Token <= first.Token {
		t.Errorf("the lock passed from %+v to %+v, not to its queue with a higher token", first, next)
	}
}

// checkChanges watches from before the snapshot.
func checkChanges(t *testing.T, node *troupe.Node) {
	var keys []string
	want := []string{"k1", "visits", "k2", "visits"}
	for page, err := range node.Watch(t.Context(), "kv", processors.Watch{After: &processors.Position{}}) {
		must(t, err)
		for _, change := range page.Changes {
			keys = append(keys, change.Key)
		}
		if len(keys) >= len(want) || !slices.Equal(keys, want[:len(keys)]) {
			break
		}
	}
	if !slices.Equal(keys, want) {
		t.Errorf("kv's changes are to %q, want %q", keys, want)
	}
}
