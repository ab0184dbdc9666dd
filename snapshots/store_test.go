package snapshots_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/snapshots"
)

func TestAnyStateSurvivesReopeningAndTransfer(t *testing.T) {
	t.Parallel()
	from, to, index := t.TempDir(), t.TempDir(), uint64(0)
	state := rapid.MapOfN(rapid.StringMatching(`[a-zé ]{1,6}(/[a-z]{1,3})?`), rapid.String(), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		a, b := files(state.Draw(t, "a")), files(state.Draw(t, "b"))
		index++
		check(t, save(open(t, host.OS{}, from), index, a.operation("a"), b.operation("b")))
		saved, err := open(t, host.OS{}, from).Latest()
		check(t, err)
		defer saved.Close()
		check(t, receive(open(t, host.OS{}, to), archiveOf(t, saved)))
		received, err := open(t, host.OS{}, to).Latest()
		check(t, err)
		defer received.Close()
		for _, snapshot := range []*snapshots.Snapshot{saved, received} {
			wantFiles(t, snapshot, "a", a)
			wantFiles(t, snapshot, "b", b)
			if snapshot.Info().Index != index {
				t.Fatalf("got %+v, want index %d", snapshot.Info(), index)
			}
		}
	})
}

func TestSnapshotDescribesItself(t *testing.T) {
	store, _ := newStore(t)
	if snapshot, err := store.Latest(); snapshot != nil || err != nil {
		t.Fatalf("an empty store gave %v, %v", snapshot, err)
	}
	captured, err := snapshots.Capture([]snapshots.Operation{files{"x": "12", "y": "345"}.operation("full"), files{}.operation("empty")})
	check(t, err)
	info, err := store.Save(7, 3, captured)
	check(t, err)
	snapshot := latest(t, store)
	if want := (snapshots.Info{Index: 7, Term: 3, Size: 5}); info != want || snapshot.Info() != want {
		t.Errorf("got %+v and %+v, want %+v", info, snapshot.Info(), want)
	}
	if got := snapshot.Operations(); !slices.Equal(got, []string{"full", "empty"}) {
		t.Errorf("operations: %v", got)
	}

	got := map[string][]snapshots.File{}
	listing := func(name string) snapshots.Operation {
		return snapshots.Operation{Name: name, Load: func(r *snapshots.Reader) error {
			if _, err := r.Open("z"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("opening a missing file: %v", err)
			}
			got[name] = r.Files()
			return nil
		}}
	}
	check(t, snapshot.Load(listing("empty"), listing("newer"), listing("full")))
	want := map[string][]snapshots.File{"empty": {}, "full": {
		{Name: "x", Meta: map[string]string{"name": "x"}, Size: 2},
		{Name: "y", Meta: map[string]string{"name": "y"}, Size: 3},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %v, want %v", got, want)
	}
}

func TestOnlyTheNewestIsKept(t *testing.T) {
	store, dir := newStore(t)
	linked, path := linking(t, "linked")
	check(t, save(store, 9, files{"f": "nine"}.operation("op"), linked))
	check(t, os.Remove(path))
	old := latest(t, store)
	check(t, save(store, 10, files{"f": "ten"}.operation("op")))
	check(t, save(store, 10, files{"f": "again"}.operation("op")))
	check(t, receive(store, archiveOf(t, old)))

	wantEntries(t, dir, 1)
	wantFiles(t, latest(t, store), "op", files{"f": "ten"})
	wantFiles(t, old, "op", files{"f": "nine"})
	wantFiles(t, old, "disk", files{"tables/1.sst": "linked"})
}

func TestLinkedFileIsReadOnceAndCheckedEverAfter(t *testing.T) {
	dir, reads := t.TempDir(), 0
	disk := hookedFS{before: func(call, path string) error {
		if call == "read" && filepath.Ext(path) == ".link" {
			reads++
		}
		return nil
	}}
	op, path := linking(t, "rows")
	check(t, save(open(t, disk, dir), 1, op))
	reads = 0
	store := open(t, disk, dir)
	check(t, save(store, 2, op))
	original, err := os.Stat(path)
	check(t, err)
	kept, err := os.Stat(onlyFile(t, dir, "*.link"))
	check(t, err)
	if reads > 0 || !os.SameFile(original, kept) {
		t.Errorf("%d reads; same file: %v", reads, os.SameFile(original, kept))
	}

	peer, _ := newStore(t)
	archive := archiveOf(t, latest(t, store))
	wantDamage(t, receive(peer, repack(t, archive, "disk/tables/1.sst", "cows")), "disk/tables/1.sst")
	check(t, receive(peer, archive))
	wantFiles(t, latest(t, peer), "disk", files{"tables/1.sst": "rows"})

	check(t, os.WriteFile(path, []byte("cows"), 0o600))
	check(t, save(store, 3, op))
	_, err = latest(t, store).WriteTo(io.Discard)
	wantDamage(t, err, "0.link")
	wantDamage(t, latest(t, store).Load(op), "0.link")
}

func TestCaptureRefusesBadOperations(t *testing.T) {
	good := files{}.operation("a")
	failing := snapshots.Operation{Name: "b", Load: good.Load, Capture: func() (snapshots.Save, error) { return nil, io.ErrClosedPipe }}
	for text, ops := range map[string][]snapshots.Operation{
		`name ""`:                  {files{}.operation("")},
		`name ".."`:                {files{}.operation("..")},
		`name "a/b"`:               {files{}.operation("a/b")},
		`named "a"`:                {good, good},
		`"b" needs both`:           {{Name: "b", Load: good.Load}},
		`"c" needs both`:           {{Name: "c", Capture: good.Capture}},
		"nil Save":                 {saving("a", nil)},
		`capture "b": io: read/wr`: {good, failing},
	} {
		_, err := snapshots.Capture(ops)
		wantError(t, err, text)
	}
}

func TestOneFailureFailsAllEvenIfIgnored(t *testing.T) {
	saves := map[string]snapshots.Save{
		"no luck": func(*snapshots.Writer) error { return errors.New("no luck") },
		"two files": func(w *snapshots.Writer) error {
			_, _ = w.Create("a", nil)
			_, _ = w.Create("a", nil)
			return nil
		},
		"after the next Create": func(w *snapshots.Writer) error {
			a, _ := w.Create("a", nil)
			_, _ = w.Create("b", nil)
			_, _ = a.Write([]byte("late"))
			return nil
		},
		"no such file": func(w *snapshots.Writer) error { _ = w.Link("a", filepath.Join(t.TempDir(), "gone"), nil); return nil },
		"UTF-8":        func(w *snapshots.Writer) error { _, _ = w.Create("a", map[string]string{"k": "\xff"}); return nil },
	}
	for _, name := range []string{"", ".", "../a", "/a", "a/../../b", `..\a`, "a\x00", "a/", strings.Repeat("a", 256)} {
		saves[fmt.Sprintf("file name %.80q", name)] = func(w *snapshots.Writer) error { _, _ = w.Create(name, nil); return nil }
	}
	store, dir := newStore(t)
	for text, bad := range saves {
		wantError(t, save(store, 1, files{"f": "fine"}.operation("good"), saving("bad", bad)), text)
		wantEntries(t, dir, 0)
	}
}

func TestPanicInSaveLeavesNothing(t *testing.T) {
	store, dir := newStore(t)
	defer func() {
		if recover() != "boom" {
			t.Error("the panic did not reach the caller")
		}
		wantEntries(t, dir, 0)
	}()
	_ = save(store, 1, saving("op", func(*snapshots.Writer) error { panic("boom") }))
}

func TestWriterEndsWithItsSave(t *testing.T) {
	store, _ := newStore(t)
	var kept io.Writer
	check(t, save(store, 1,
		saving("first", func(w *snapshots.Writer) (err error) { kept, err = w.Create("f", nil); return err }),
		saving("second", func(*snapshots.Writer) error {
			_, err := kept.Write([]byte("late"))
			wantError(t, err, "after its Save returned")
			return nil
		})))
	wantFiles(t, latest(t, store), "first", files{"f": ""})
}

func TestAllIsSyncedBeforeTheOldSnapshotGoes(t *testing.T) {
	var calls []string
	store := open(t, hookedFS{before: func(call, _ string) error { calls = append(calls, call); return nil }}, t.TempDir())
	op, _ := linking(t, "rows")
	check(t, save(store, 1))
	calls = nil
	check(t, save(store, 2, op))
	if got, want := strings.Join(calls, " "), "read sync write sync syncdir rename syncdir remove"; !strings.Contains(got, want) {
		t.Errorf("calls: %s\nwant:  %s", got, want)
	}
}

// Each call to the disk fails in turn: once, as when the disk is full, or from
// then on, as when the process dies.
func TestFailingDiskLeavesOneWholeSnapshot(t *testing.T) {
	t.Parallel()
	source, _ := newStore(t)
	linked, _ := linking(t, "rows")
	ops := []snapshots.Operation{files{"f": "2"}.operation("op"), linked}
	check(t, save(source, 2, ops...))
	archive := archiveOf(t, latest(t, source))
	for name, replace := range map[string]func(*snapshots.Store) error{
		"save":    func(s *snapshots.Store) error { return save(s, 2, ops...) },
		"receive": func(s *snapshots.Store) error { return receive(s, archive) },
	} {
		for _, dies := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " dies=", dies), func(t *testing.T) {
				for step := 1; replaceWithFault(t, replace, step, dies); {
					step++
				}
			})
		}
	}
}

func replaceWithFault(t *testing.T, replace func(*snapshots.Store) error, step int, dies bool) (fired bool) {
	dir, armed, calls := t.TempDir(), false, 0
	store := open(t, hookedFS{before: func(string, string) error {
		if armed {
			calls++
		}
		if calls == step || dies && calls > step {
			return syscall.ENOSPC
		}
		return nil
	}}, dir)
	check(t, save(store, 1, files{"f": "1"}.operation("op")))
	armed = true
	err := replace(store)
	if err != nil && (!errors.Is(err, syscall.ENOSPC) || errors.Is(err, snapshots.ErrDamaged)) {
		t.Fatalf("step %d: %v", step, err)
	}
	if err != nil && !dies {
		wantEntries(t, dir, 1)
	}
	snapshot := latest(t, open(t, host.OS{}, dir))
	index := snapshot.Info().Index
	if err == nil && index != 2 || err != nil && !dies && index != 1 {
		t.Fatalf("step %d: index %d after error %v", step, index, err)
	}
	wantFiles(t, snapshot, "op", files{"f": fmt.Sprint(index)})
	wantEntries(t, dir, 1)
	return calls >= step
}

func TestCloseFencesWithoutWaiting(t *testing.T) {
	source, _ := newStore(t)
	check(t, save(source, 8, files{}.operation("op")))
	var fenced bool
	dir := t.TempDir()
	store := open(t, hookedFS{before: func(call, path string) error {
		if fenced && !strings.HasPrefix(call, "sync") {
			t.Errorf("%s %s after Close", call, path)
		}
		return nil
	}}, dir)
	check(t, save(store, 1, files{"f": "kept"}.operation("op")))
	spool, err := store.Receive()
	check(t, err)
	_, err = spool.Write(archiveOf(t, latest(t, source)))
	check(t, err)
	started, release, saved := make(chan bool), make(chan bool), make(chan error)
	go func() {
		saved <- save(store, 9, saving("op", func(w *snapshots.Writer) error {
			close(started)
			<-release
			return files{"f": "zombie"}.save(w)
		}))
	}()
	<-started
	check(t, store.Close())
	fenced = true
	close(release)

	_, commitErr := spool.Commit()
	_, latestErr := store.Latest()
	_, receiveErr := store.Receive()
	for i, err := range []error{<-saved, commitErr, latestErr, receiveErr, save(store, 10)} {
		if !errors.Is(err, snapshots.ErrClosed) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	wantFiles(t, latest(t, open(t, host.OS{}, dir)), "op", files{"f": "kept"})
	wantEntries(t, dir, 1)
}

func TestAbortedSpoolLeavesNothing(t *testing.T) {
	store, dir := newStore(t)
	spool, err := store.Receive()
	check(t, err)
	_, err = spool.Write(make([]byte, 1<<20))
	check(t, err)
	spool.Abort()
	wantEntries(t, dir, 0)
	_, err = spool.Write([]byte("more"))
	wantError(t, err, "aborted")
	_, err = spool.Commit()
	wantError(t, err, "aborted")
}

func TestSavesSpoolsAndSendsRunTogether(t *testing.T) {
	t.Parallel()
	store, dir := newStore(t)
	check(t, save(store, 0))
	var workers sync.WaitGroup
	for worker := range uint64(4) {
		workers.Go(func() {
			for index := worker + 1; index <= 40; index += 4 {
				err := save(store, index, files{"f": fmt.Sprint(index)}.operation("op"))
				if err := errors.Join(err, sendToSelf(store)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	wantFiles(t, latest(t, store), "op", files{"f": "40"})
	wantEntries(t, dir, 1)
}

func sendToSelf(store *snapshots.Store) error {
	snapshot, err := store.Latest()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	var archive bytes.Buffer
	if _, err := snapshot.WriteTo(&archive); err != nil {
		return err
	}
	return receive(store, archive.Bytes())
}
