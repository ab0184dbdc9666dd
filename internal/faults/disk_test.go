package faults

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe/troupe/internal/host"
)

// user is a process that takes paths from the root of its Disk.
type user struct {
	*testing.T
	disk *Disk
	fs   host.FS
}

func newUser(t *testing.T) *user {
	disk, err := NewDisk(t.TempDir())
	u := &user{t, disk, disk.Mount()}
	u.ok(err)
	return u
}

func (u *user) ok(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) path(name string) string { return filepath.Join(u.disk.Root(), name) }

func (u *user) write(name string, flag int, offset int64, text string) host.File {
	u.Helper()
	file, err := u.fs.OpenFile(u.path(name), os.O_WRONLY|os.O_CREATE|flag)
	u.ok(err)
	u.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteAt([]byte(text), offset)
	u.ok(err)
	return file
}

func (u *user) save(name, text string) {
	u.Helper()
	u.ok(u.write(name, 0, 0, text).Sync())
	u.syncDir(filepath.Dir(name))
}

func (u *user) syncDir(name string) { u.ok(u.fs.SyncDir(u.path(name))) }

type contents map[string]string

func (u *user) losePower(seed uint64, chance float64) contents {
	u.Helper()
	u.disk.Unmount()
	u.ok(u.disk.LosePower(rand.New(rand.NewPCG(seed, 0)), chance))
	u.fs = u.disk.Mount()
	left, root := contents{}, os.DirFS(u.disk.Root())
	u.ok(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = fs.ReadFile(root, name)
			left[name] = string(data)
		}
		return err
	}))
	return left
}

func TestPowerLossKeepsWhatWasSyncedAndOnlyThat(t *testing.T) {
	for name, test := range map[string]struct {
		do             func(*user)
		synced, cached contents
	}{
		"overwrite": {func(u *user) { u.write("a", 0, 1, "LDER") }, contents{"a": "old"}, contents{"a": "oLDER"}},
		"truncate":  {func(u *user) { u.write("a", os.O_TRUNC, 0, "n") }, contents{"a": "old"}, contents{"a": "n"}},
		"remove":    {func(u *user) { u.ok(u.fs.RemoveAll(u.path("a"))) }, contents{"a": "old"}, contents{}},
		"link":      {func(u *user) { u.ok(u.fs.Link(u.path("a"), u.path("b"))) }, contents{"a": "old"}, contents{"a": "old", "b": "old"}},
		"no sync of the name": {
			func(u *user) { u.ok(u.write("b", 0, 0, "new").Sync()) },
			contents{"a": "old"}, contents{"a": "old", "b": "new"},
		},
		"no sync of the data": {func(u *user) {
			u.write("b", 0, 0, "new")
			u.ok(u.fs.Rename(u.path("b"), u.path("a")))
			u.syncDir(".")
		}, contents{"a": ""}, contents{"a": "new"}},
		"no sync of the rename": {func(u *user) {
			u.save("b", "new")
			u.ok(u.fs.Rename(u.path("b"), u.path("a")))
		}, contents{"a": "old", "b": "new"}, contents{"a": "new"}},
		"no sync of a directory that was renamed": {func(u *user) {
			u.ok(u.fs.Mkdir(u.path("draft")))
			u.ok(u.write("draft/b", 0, 0, "new").Sync())
			u.ok(u.fs.Rename(u.path("draft"), u.path("final")))
			u.syncDir(".")
		}, contents{"a": "old"}, contents{"a": "old", "final/b": "new"}},
		"a sync that failed, and then did not": {func(u *user) {
			file := u.write("a", 0, 0, "new")
			if u.disk.Fail(); !errors.Is(file.Sync(), syscall.EIO) {
				u.Fatal("the fsync did not fail")
			}
			u.disk.Mend()
			u.ok(file.Sync())
			u.disk.WriteBack()
		}, contents{"a": "old"}, contents{"a": "old"}},
		"a write during a sync": {func(u *user) {
			file, synced := u.write("a", 0, 0, "mid"), make(chan error)
			u.disk.Stall()
			go func() { synced <- file.Sync() }()
			for u.disk.Fired() == 0 {
				runtime.Gosched()
			}
			u.write("a", 0, 0, "newer")
			u.disk.Mend()
			u.ok(<-synced)
		}, contents{"a": "mid"}, contents{"a": "newer"}},
		"a write by a killed process": {func(u *user) {
			file := u.write("a", 0, 0, "new")
			u.disk.Unmount()
			u.fs = u.disk.Mount()
			if _, err := file.WriteAt([]byte("bad"), 0); err == nil || file.Sync() == nil {
				u.Fatal("a killed process has used the disk")
			}
		}, contents{"a": "old"}, contents{"a": "new"}},
		"a file that was made behind its back": {
			func(u *user) { u.ok(os.WriteFile(u.path("b"), []byte("own"), 0o600)) },
			contents{"a": "old", "b": "own"}, contents{"a": "old", "b": "own"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for chance, want := range []contents{test.synced, test.cached} {
				u := newUser(t)
				u.save("a", "old")
				test.do(u)
				if got := u.losePower(1, float64(chance)); !maps.Equal(got, want) {
					t.Errorf("with a chance of %d: got %q, want %q", chance, got, want)
				}
			}
		})
	}
}

func TestPowerLossTearsAWriteBySectors(t *testing.T) {
	u := newUser(t)
	const sectors = 64
	u.save("a", strings.Repeat("o", sectors*sectorSize))
	u.write("a", 0, 0, strings.Repeat("n", sectors*sectorSize))
	torn := u.losePower(1, 0.5)["a"]
	old, written := strings.Count(torn, strings.Repeat("o", sectorSize)), strings.Count(torn, strings.Repeat("n", sectorSize))
	if old == 0 || written == 0 || old+written != sectors {
		t.Fatalf("%d old and %d new sectors", old, written)
	}
}

func TestFullDiskTakesWhatFitsAndWhatIsFreed(t *testing.T) {
	u := newUser(t)
	u.save("ballast", "12345")
	file := u.write("a", 0, 0, "old")
	u.disk.Fill(2)
	if n, err := file.WriteAt([]byte("0123456789"), 0); n != 5 || !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("wrote %d bytes: %v", n, err)
	}
	if err := u.fs.Transact(func() error { return nil }); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("a transaction: %v", err)
	}
	u.ok(u.fs.RemoveAll(u.path("ballast")))
	_, err := file.WriteAt([]byte("0123456789"), 0)
	u.ok(err)
}

func TestFlipBitFlipsOne(t *testing.T) {
	u := newUser(t)
	want := append(make([]byte, 1<<16), "used"...)
	u.save("a", string(want))
	offset, err := FlipBit(u.path("a"), rand.New(rand.NewPCG(1, 0)))
	u.ok(err)
	got, err := os.ReadFile(u.path("a"))
	u.ok(err)
	flipped := got[offset] ^ want[offset]
	if got[offset] = want[offset]; offset < 1<<16 || flipped == 0 || flipped&(flipped-1) != 0 || !bytes.Equal(got, want) {
		t.Fatalf("flipped %08b at %d", flipped, offset)
	}
}
