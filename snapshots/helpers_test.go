package snapshots_test

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/snapshots"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantError(t failer, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// files is a state: contents by file name.
type files map[string]string

func (f files) operation(name string) snapshots.Operation {
	return snapshots.Operation{
		Name:    name,
		Capture: func() (snapshots.Save, error) { return maps.Clone(f).save, nil },
		Load:    f.load,
	}
}

func (f files) save(w *snapshots.Writer) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		file, err := w.Create(name, map[string]string{"name": name})
		if err != nil {
			return err
		}
		if _, err := io.WriteString(file, f[name]); err != nil {
			return err
		}
	}
	return nil
}

func (f files) load(r *snapshots.Reader) error {
	for _, info := range r.Files() {
		file, err := r.Open(info.Name)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		f[info.Name] = string(data)
	}
	return nil
}

func saving(name string, save snapshots.Save) snapshots.Operation {
	return snapshots.Operation{Name: name, Capture: func() (snapshots.Save, error) { return save, nil }, Load: files{}.load}
}

func open(t failer, fsys host.FS, dir string) *snapshots.Store {
	t.Helper()
	store, err := snapshots.OpenStore(fsys, dir)
	check(t, err)
	return store
}

func newStore(t *testing.T) (*snapshots.Store, string) {
	t.Helper()
	dir := t.TempDir()
	return open(t, host.OS{}, dir), dir
}

func save(store *snapshots.Store, index uint64, ops ...snapshots.Operation) error {
	captured, err := snapshots.Capture(ops)
	if err == nil {
		_, err = store.Save(index, 1, captured)
	}
	return err
}

func latest(t *testing.T, store *snapshots.Store) *snapshots.Snapshot {
	t.Helper()
	snapshot, err := store.Latest()
	check(t, err)
	if snapshot == nil {
		t.Fatal("the store is empty")
	}
	t.Cleanup(func() { check(t, snapshot.Close()) })
	return snapshot
}

func wantFiles(t failer, snapshot *snapshots.Snapshot, operation string, want files) {
	t.Helper()
	got := files{}
	check(t, snapshot.Load(got.operation(operation)))
	if !maps.Equal(got, want) {
		t.Fatalf("%s loaded %.200q, want %.200q", operation, got, want)
	}
}

func archiveOf(t failer, snapshot *snapshots.Snapshot) []byte {
	t.Helper()
	var archive bytes.Buffer
	n, err := snapshot.WriteTo(&archive)
	check(t, err)
	if n != int64(archive.Len()) {
		t.Fatalf("WriteTo reported %d bytes of %d", n, archive.Len())
	}
	return archive.Bytes()
}

func receive(store *snapshots.Store, archive []byte) error {
	spool, err := store.Receive()
	if err != nil {
		return err
	}
	defer spool.Abort()
	if _, err := spool.Write(archive); err != nil {
		return err
	}
	_, err = spool.Commit()
	return err
}

func wantEntries(t *testing.T, dir string, want int) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	if len(entries) != want {
		t.Fatalf("the directory holds %v, want %d entries", entries, want)
	}
}

func onlyFile(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*", pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %v, %v", pattern, paths, err)
	}
	return paths[0]
}

// hookedFS is the real disk with a hook before each call, which may fail it.
type hookedFS struct {
	host.OS
	before func(call, path string) error
}

func (h hookedFS) do(call, path string, action func() error) error {
	if err := h.before(call, path); err != nil {
		return err
	}
	return action()
}

func (h hookedFS) OpenFile(path string, flag int) (file host.File, err error) {
	err = h.do("open", path, func() error { file, err = h.OS.OpenFile(path, flag); return err })
	if err != nil {
		return nil, err
	}
	return hookedFile{file, h, path}, nil
}

func (h hookedFS) Mkdir(path string) error {
	return h.do("mkdir", path, func() error { return h.OS.Mkdir(path) })
}

func (h hookedFS) Link(from, to string) error {
	return h.do("link", to, func() error { return h.OS.Link(from, to) })
}

func (h hookedFS) Rename(from, to string) error {
	return h.do("rename", to, func() error { return h.OS.Rename(from, to) })
}

func (h hookedFS) RemoveAll(path string) error {
	return h.do("remove", path, func() error { return h.OS.RemoveAll(path) })
}

func (h hookedFS) SyncDir(path string) error {
	return h.do("syncdir", path, func() error { return h.OS.SyncDir(path) })
}

type hookedFile struct {
	host.File
	fs   hookedFS
	path string
}

func (f hookedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.do("read", f.path, func() error { n, err = f.File.ReadAt(p, offset); return err })
	return n, err
}

func (f hookedFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.do("write", f.path, func() error { n, err = f.File.WriteAt(p, offset); return err })
	return n, err
}

func (f hookedFile) Sync() error { return f.fs.do("sync", f.path, f.File.Sync) }

// linking returns an operation that links a new file with this content.
func linking(t *testing.T, content string) (op snapshots.Operation, path string) {
	path = filepath.Join(t.TempDir(), "table")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return saving("disk", func(w *snapshots.Writer) error { return w.Link("tables/1.sst", path, nil) }), path
}
