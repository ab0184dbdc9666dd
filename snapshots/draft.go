package snapshots

import (
	"bufio"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/troupe/troupe/internal/host"
)

// syncInterval bounds the bytes that one fsync flushes. A gigabyte at once would
// hold up the write-ahead log, which shares the disk.
const syncInterval = 32 << 20

// draft is the directory of a snapshot that is not yet committed.
type draft struct {
	store *Store
	dir   string
	file  host.File
	// archive buffers what goes to file.
	archive         *bufio.Writer
	written, synced int64
	// recalled says that it had a snapshot's name for a moment, and may again after a crash.
	recalled bool
}

func (s *Store) newDraft() (*draft, error) {
	d := &draft{store: s, dir: filepath.Join(s.dir, draftPrefix+rand.Text())}
	d.archive = bufio.NewWriterSize(d, bufferSize)
	err := s.fence.pass(func() (err error) {
		if err = s.fs.Mkdir(d.dir); err == nil {
			d.file, err = s.fs.OpenFile(filepath.Join(d.dir, archiveName), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		}
		return err
	})
	if err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

// Write appends to the archive's file.
func (d *draft) Write(p []byte) (n int, err error) {
	err = d.store.fence.pass(func() (err error) {
		n, err = d.file.WriteAt(p, d.written)
		return err
	})
	d.written += int64(n)
	if err == nil && d.written-d.synced >= syncInterval {
		d.synced = d.written
		err = d.file.Sync()
	}
	return n, err
}

// sync makes all that the draft holds durable.
func (d *draft) sync() error {
	if err := d.archive.Flush(); err != nil {
		return err
	}
	file := d.file
	d.file = nil
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return d.store.fs.SyncDir(d.dir)
}

// discard removes the draft, unless it was committed. What it cannot remove,
// the next OpenStore does.
func (d *draft) discard() {
	if d.file != nil {
		_ = d.file.Close()
	}
	if !d.recalled || d.store.fs.SyncDir(d.store.dir) == nil {
		_ = d.store.remove(d.dir)
	}
}
