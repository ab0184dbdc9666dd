package journal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	random "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"go.uber.org/goleak"

	"github.com/troupe/troupe/internal/faults"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/wire"
)

func TestMain(m *testing.M) {
	purgeDelay = time.Millisecond
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, fsys host.FS, dir string) *Journal {
	t.Helper()
	j, err := Open(fsys, dir, func(error) {})
	must(t, err)
	return j
}

// grow commits entries whose every change says which entry made it.
func grow(j *Journal, entries int) (err error) {
	for draft := j.NewDraft(); entries > 0 && err == nil; entries-- {
		index := j.Applied() + 1
		draft.Put([]byte("last"), fmt.Append(nil, index))
		draft.Push("q", 1, fmt.Append(nil, index))
		draft.Pop("q", index/2)
		err = draft.Commit(index)
	}
	return err
}

// checkWhole fails unless the journal is exactly as it was after some entry.
func checkWhole(t *testing.T, j *Journal) {
	t.Helper()
	applied := j.Applied()
	last, err := j.Get([]byte("last"))
	must(t, err)
	items, err := j.Items("q", 0, Limit{1 << 20, 1 << 30})
	must(t, err)
	if applied > 0 && string(last) != fmt.Sprint(applied) || uint64(len(items)) != applied-applied/2 || j.Bounds("q") != (Bounds{applied / 2, applied}) {
		t.Fatalf("after entry %d it has %q, and %d items within %v", applied, last, len(items), j.Bounds("q"))
	}
	for i, item := range items {
		if want := applied/2 + 1 + uint64(i); item.Number != want || string(item.Value) != fmt.Sprint(want) {
			t.Fatalf("item %d is %+v", want, item)
		}
	}
}

func TestEveryFaultLeavesAWholeEntryAndAllThatWasFlushed(t *testing.T) {
	disk, err := faults.NewDisk(t.TempDir())
	must(t, err)
	r, dir, flushed, failures := random.New(random.NewPCG(1, 2)), filepath.Join(disk.Root(), "state"), uint64(0), 0
	for range 60 {
		j := open(t, disk.Mount(), dir)
		if checkWhole(t, j); j.Applied() < flushed {
			t.Fatalf("entry %d was flushed, and it has only %d", flushed, j.Applied())
		}
		for step := range 4 {
			if step == 2 {
				[]func(){disk.Fail, func() { disk.Fill(r.Int64N(4000)) }, disk.Unmount, func() {}}[r.IntN(4)]()
			}
			if errors.Join(grow(j, 1+r.IntN(20)), j.Flush()) == nil {
				flushed = j.Applied()
			} else {
				failures++
			}
		}
		disk.Unmount()
		_ = j.Close()
		disk.Mend()
		must(t, disk.LosePower(r, r.Float64()))
	}
	if failures == 0 || flushed == 0 {
		t.Errorf("%d failures, and %d entries flushed", failures, flushed)
	}
}

func TestACheckpointReplacesAnotherJournal(t *testing.T) {
	source, target := open(t, host.OS{}, t.TempDir()), open(t, host.OS{}, t.TempDir())
	defer source.Close()
	defer target.Close()
	must(t, errors.Join(grow(source, 10), grow(target, 3)))
	checkpoint, err := source.Checkpoint()
	must(t, err)
	digest := source.Digest()
	must(t, errors.Join(grow(source, 5), source.Flush()))
	var names []string
	for _, path := range checkpoint.Paths {
		names = append(names, filepath.Base(path))
	}
	read := func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(checkpoint.dir, name)) }
	if err := target.Replace([]string{"../escape"}, read); err == nil || target.Applied() != 3 {
		t.Errorf("a name with a path gave %v", err)
	}
	must(t, errors.Join(target.Replace(names, read), checkpoint.Release()))
	if checkWhole(t, target); target.Applied() != 10 || target.Digest() != digest {
		t.Errorf("it is at entry %d", target.Applied())
	}
	if must(t, grow(target, 5)); target.Digest() != source.Digest() || source.Digest() == digest {
		t.Errorf("the digests are %x, %x and before %x", target.Digest(), source.Digest(), digest)
	}
}

func TestPurgeTakesOldValuesOffTheDisk(t *testing.T) {
	dir, secret := t.TempDir(), []byte(rand.Text())
	j := open(t, host.OS{}, dir)
	onDisk := func() (found bool) {
		paths, _ := filepath.Glob(filepath.Join(dir, liveDir, "*.sst"))
		for _, path := range paths {
			data, _ := os.ReadFile(path)
			found = found || bytes.Contains(data, secret)
		}
		return found
	}
	draft := j.NewDraft()
	draft.Put([]byte("key"), secret)
	if must(t, errors.Join(draft.Commit(1), j.Flush())); !onDisk() {
		t.Fatal("the value was never on the disk")
	}
	draft.Put([]byte("key"), []byte("gone"))
	draft.Purge([]byte("k"), []byte("l"))
	j.purger.cancel() // The request must outlast a restart.
	must(t, errors.Join(draft.Commit(2), j.Close()))
	j = open(t, host.OS{}, dir)
	defer j.Close()
	for deadline := time.Now().Add(30 * time.Second); onDisk(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the old value is still on the disk")
		}
	}
}

func TestACompactionThatCannotReadFailsTheJournal(t *testing.T) {
	dir := t.TempDir()
	j := open(t, host.OS{}, dir)
	defer j.Close()
	draft := j.NewDraft()
	for i := range 1000 {
		draft.Put(fmt.Append(nil, "key", i), []byte(rand.Text()))
	}
	must(t, errors.Join(draft.Commit(1), j.Flush()))
	_, err := j.Get([]byte("key0")) // Pebble checks a table's length only as it opens it.
	must(t, err)
	tables, err := filepath.Glob(filepath.Join(dir, liveDir, "*.sst"))
	must(t, errors.Join(err, os.Truncate(tables[0], 0)))
	for range 2 * maxSublevels {
		err = errors.Join(grow(j, 1), j.Flush())
	}
	for deadline := time.Now().Add(30 * time.Second); err == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		err = j.disk.err()
	}
	if !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	j := open(t, host.OS{}, dir)
	var w wire.Writer
	w.Uint(Format + 1)
	must(t, errors.Join(j.db.Set([]byte{markPrefix}, w, pebble.NoSync), j.Close()))
	if _, err := Open(host.OS{}, dir, func(error) {}); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}
