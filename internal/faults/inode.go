package faults

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// sectorSize is the most that a disk writes atomically.
const sectorSize = 512

// inode is a file or a directory. A nil one is neither, and is always durable.
type inode struct {
	names, durableNames map[string]*inode // nil for a file
	unsyncedNames       []nameChange

	link     string // in the attic
	identity fs.FileInfo
	// stale has the sectors in which the medium differs from the cache. While it
	// is nil, the sizes are the same too.
	stale       map[int64]*sector
	durableSize int64
}

type sector struct {
	durable []byte // may be short; zeros follow
	// dirty is false once an fsync has failed: the kernel has given up on it.
	dirty bool
}

func (n *inode) isDir() bool { return n != nil && n.names != nil }

// is reports whether path leads to n.
func (n *inode) is(path string) bool {
	info, err := os.Lstat(path)
	if n == nil || err != nil {
		return n == nil && err != nil
	}
	return n.isDir() && info.IsDir() || os.SameFile(n.identity, info)
}

// size is that of a file in the cache, or of all the files under a directory.
func (n *inode) size() (size int64) {
	if n == nil {
		return 0
	}
	for _, inner := range n.names {
		size += inner.size()
	}
	if info, err := os.Stat(n.link); err == nil {
		size = info.Size()
	}
	return size
}

// overwrite is called before a range of the file changes.
func (n *inode) overwrite(file io.ReaderAt, offset, length int64) error {
	if n == nil || length == 0 {
		return nil
	}
	if n.stale == nil {
		n.stale, n.durableSize = map[int64]*sector{}, n.size()
	}
	first, end := offset/sectorSize, (offset+length-1)/sectorSize+1
	old := make([]byte, max(0, min(end*sectorSize, n.durableSize)-first*sectorSize))
	if _, err := file.ReadAt(old, first*sectorSize); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for i := first; i < end; i++ {
		durable := old[:min(sectorSize, len(old))]
		if old = old[len(durable):]; n.stale[i] == nil {
			n.stale[i] = &sector{durable: durable}
		}
		n.stale[i].dirty = true
	}
	return nil
}

func (n *inode) sync() {
	if n == nil || n.stale == nil {
		return
	}
	maps.DeleteFunc(n.stale, func(_ int64, s *sector) bool { return s.dirty })
	if n.durableSize = n.size(); len(n.stale) == 0 {
		n.stale = nil
	}
}

func (n *inode) failSync() {
	if n != nil {
		for _, s := range n.stale {
			s.dirty = false
		}
	}
}

// losePower takes back each write that does not survive.
func (n *inode) losePower(survives func() bool) error {
	if n.stale == nil {
		return nil
	}
	size := n.durableSize
	if survives() {
		size = n.size()
	}
	file, err := os.OpenFile(n.link, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for _, i := range slices.Sorted(maps.Keys(n.stale)) {
		if s := n.stale[i]; err == nil && (!s.dirty || !survives()) {
			var content [sectorSize]byte
			copy(content[:], s.durable)
			_, err = file.WriteAt(content[:], i*sectorSize)
		}
	}
	n.stale = nil
	return errors.Join(err, file.Truncate(size), file.Close())
}
