package wal

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/troupe/troupe/internal/host"
)

const sectorSize = 512

// disk is a host.FS for one directory. Its real files play the page cache, and
// beside them it tracks what a loss of power would leave.
type disk struct {
	host.OS
	dir string

	mu       sync.Mutex
	before   func(op, name string) error // runs ahead of each operation, and may fail or block it
	names    map[string]*inode
	synced   map[string]*inode
	unsynced []nameChange
	open     int
}

type inode struct {
	synced   []byte
	unsynced []piece
}

// piece is the part of one write that falls in one sector. Without data it is a
// truncation.
type piece struct {
	offset int
	data   []byte
}

func (p piece) onto(content []byte) []byte {
	if p.data == nil {
		return nil
	}
	content = append(content, make([]byte, max(0, p.offset+len(p.data)-len(content)))...)
	copy(content[p.offset:], p.data)
	return content
}

// nameChange is a creation (no from), a removal (no to) or a rename.
type nameChange struct {
	from, to string
	inode    *inode
}

func (c nameChange) onto(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.inode
	}
}

// image is the contents of a directory, by file name.
type image map[string][]byte

func (im image) clone() image {
	clone := image{}
	for name, content := range im {
		clone[name] = slices.Clone(content)
	}
	return clone
}

func (im image) segments() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(im)), func(name string) bool { return filepath.Ext(name) != segmentSuffix })
}

func newDisk(t testing.TB) *disk {
	return &disk{dir: t.TempDir(), names: map[string]*inode{}, synced: map[string]*inode{}}
}

// restore makes im all that the disk holds, as after a reboot.
func (d *disk) restore(t tester, im image) *disk {
	for name := range d.names {
		must(t, os.Remove(filepath.Join(d.dir, name)))
	}
	clear(d.names)
	for name, content := range im {
		must(t, os.WriteFile(filepath.Join(d.dir, name), content, 0o600))
		d.names[name] = &inode{synced: slices.Clone(content)}
	}
	d.synced, d.unsynced = maps.Clone(d.names), nil
	return d
}

// powerLoss returns what was synced, and whatever else survives chooses.
func (d *disk) powerLoss(survives func() bool) image {
	d.mu.Lock()
	defer d.mu.Unlock()
	names := maps.Clone(d.synced)
	for _, c := range d.unsynced {
		if survives() {
			c.onto(names)
		}
	}
	im := image{}
	for name, node := range names {
		im[name] = slices.Clone(node.synced)
		for _, p := range node.unsynced {
			if survives() {
				im[name] = p.onto(im[name])
			}
		}
	}
	return im
}

func nothing() bool    { return false }
func everything() bool { return true }

func byChance(random *rand.Rand) func() bool {
	odds := []float64{0, 0.5, 0.5, 0.9, 1}[random.IntN(5)]
	return func() bool { return random.Float64() < odds }
}

func (d *disk) hook(before func(op, name string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.before = before
}

// do runs an operation under the disk's lock, if the hook lets it.
func (d *disk) do(op, path string, run func() error) error {
	d.mu.Lock()
	before := d.before
	d.mu.Unlock()
	if before != nil {
		if err := before(op, filepath.Base(path)); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return run()
}

// usage returns the bytes that the files take.
func (d *disk) usage() (held int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name := range d.names {
		if info, err := os.Stat(filepath.Join(d.dir, name)); err == nil {
			held += info.Size()
		}
	}
	return held
}

func (d *disk) changeName(c nameChange) {
	c.onto(d.names)
	d.unsynced = append(d.unsynced, c)
}

func (d *disk) OpenFile(path string, flag int) (file host.File, err error) {
	err = d.do("open", path, func() error {
		opened, err := d.OS.OpenFile(path, flag)
		if err != nil {
			return err
		}
		name := filepath.Base(path)
		if d.names[name] == nil {
			d.changeName(nameChange{to: name, inode: &inode{}})
		} else if flag&os.O_TRUNC != 0 {
			d.names[name].unsynced = append(d.names[name].unsynced, piece{})
		}
		d.open++
		file = &diskFile{opened, d, path, d.names[name]}
		return nil
	})
	return file, err
}

func (d *disk) Rename(from, to string) error {
	return d.do("rename", from, func() error {
		d.changeName(nameChange{filepath.Base(from), filepath.Base(to), d.names[filepath.Base(from)]})
		return d.OS.Rename(from, to)
	})
}

func (d *disk) RemoveAll(path string) error {
	return d.do("remove", path, func() error {
		d.changeName(nameChange{from: filepath.Base(path)})
		return d.OS.RemoveAll(path)
	})
}

func (d *disk) SyncDir(path string) error {
	return d.do("syncdir", path, func() error {
		if path == d.dir {
			d.synced, d.unsynced = maps.Clone(d.names), nil
		}
		return nil
	})
}

type diskFile struct {
	host.File
	disk  *disk
	path  string
	inode *inode
}

func (f *diskFile) ReadAt(b []byte, offset int64) (int, error) {
	if err := f.disk.do("read", f.path, func() error { return nil }); err != nil {
		return 0, err
	}
	return f.File.ReadAt(b, offset)
}

// WriteAt writes half of b if the hook fails it, as on a disk that fills up.
func (f *diskFile) WriteAt(b []byte, offset int64) (int, error) {
	refused := f.disk.do("write", f.path, func() error { return nil })
	if refused != nil {
		b = b[:len(b)/2]
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	for rest, at := slices.Clone(b), int(offset); len(rest) > 0; {
		n := min(len(rest), sectorSize-at%sectorSize)
		f.inode.unsynced = append(f.inode.unsynced, piece{at, rest[:n]})
		rest, at = rest[n:], at+n
	}
	n, err := f.File.WriteAt(b, offset)
	if refused != nil {
		return n, refused
	}
	return n, err
}

// Sync fails as on Linux: the data stays readable, but no later Sync writes it.
func (f *diskFile) Sync() error {
	err := f.disk.do("sync", f.path, func() error { return nil })
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err == nil {
		for _, p := range f.inode.unsynced {
			f.inode.synced = p.onto(f.inode.synced)
		}
	}
	f.inode.unsynced = nil
	return err
}

func (f *diskFile) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.open--
	return f.File.Close()
}

// stall blocks the operations that match until release is called. The channel
// closes when the first one arrives.
func (d *disk) stall(t testing.TB, matches func(op, name string) bool) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive, release := sync.OnceFunc(func() { close(arrived) }), sync.OnceFunc(func() { close(released) })
	d.hook(func(op, name string) error {
		if matches(op, name) {
			arrive()
			<-released
		}
		return nil
	})
	t.Cleanup(release)
	return arrived, release
}

func segmentSyncs(op, name string) bool { return op == "sync" && filepath.Ext(name) == segmentSuffix }
func manifests(_, name string) bool     { return name == manifestName+".next" }
