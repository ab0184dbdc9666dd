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
	changes             int // so far, to its names or its bytes

	link     string // in the attic
	identity fs.FileInfo
	// stale has the sectors in which the medium differs from the cache. While it
	// is nil, the sizes are the same too.
	stale       map[int64]*sector
	durableSize int64
}

type sector struct {
	durable []byte
	// versions are what the cache has held since the last fsync, oldest first.
	versions []version
}

type version struct {
	change  int
	content []byte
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

// write has do change a range of the file, and keeps track of that.
func (n *inode) write(file io.ReaderAt, offset, length int64, do func() error) error {
	if n == nil || length == 0 {
		return do()
	}
	if n.stale == nil {
		n.stale, n.durableSize = map[int64]*sector{}, n.size()
	}
	first, end := offset/sectorSize, (offset+length-1)/sectorSize+1
	before, after := make([]byte, (end-first)*sectorSize), make([]byte, (end-first)*sectorSize)
	_, _ = file.ReadAt(before, first*sectorSize) // What is past the end counts as zeros.
	err := do()
	_, _ = file.ReadAt(after, first*sectorSize)
	n.changes++
	for i := range end - first {
		if n.stale[first+i] == nil {
			n.stale[first+i] = &sector{durable: before[i*sectorSize:][:sectorSize]}
		}
		s := n.stale[first+i]
		s.versions = append(s.versions, version{n.changes, after[i*sectorSize:][:sectorSize]})
	}
	return err
}

// beginSync returns the end of an fsync, which covers only what came before it.
// If that fails, the kernel gives up on the sectors, and leaves them in the cache.
func (n *inode) beginSync() (end func(failed bool)) {
	if n == nil {
		return func(bool) {}
	}
	covered, size := n.changes, int64(0)
	if !n.isDir() {
		size = n.size()
	}
	return func(failed bool) {
		for ; !failed && len(n.unsyncedNames) > 0 && n.unsyncedNames[0].number <= covered; n.unsyncedNames = n.unsyncedNames[1:] {
			n.unsyncedNames[0].apply(n.durableNames)
		}
		for i, s := range n.stale {
			for ; len(s.versions) > 0 && s.versions[0].change <= covered; s.versions = s.versions[1:] {
				if !failed {
					s.durable = s.versions[0].content
				}
				if !failed && len(s.versions) == 1 {
					delete(n.stale, i)
				}
			}
		}
		if !failed {
			n.durableSize = size
		}
		if !failed && len(n.stale) == 0 {
			n.stale = nil
		}
	}
}

func (n *inode) writeBack() {
	if n != nil {
		n.beginSync()(false)
		for _, inner := range n.names {
			inner.writeBack()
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
		content := n.stale[i].durable
		for _, v := range n.stale[i].versions {
			if survives() {
				content = v.content
			}
		}
		if err == nil {
			_, err = file.WriteAt(content, i*sectorSize)
		}
	}
	n.stale = nil
	return errors.Join(err, file.Truncate(size), file.Close())
}
