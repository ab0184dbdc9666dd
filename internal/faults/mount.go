package faults

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/troupe/troupe/internal/host"
)

var errKilled = errors.New("the process has been killed")

// blockSize is the space that a new name takes.
const blockSize = 4096

// mount is one process's view of a Disk.
type mount struct {
	disk *Disk
	real host.OS
}

// do runs an operation alone on the disk, if the process lives.
func (m *mount) do(operation func() error) error {
	d := m.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.paused && d.mounted == m {
		d.changed.Wait()
	}
	if d.mounted != m {
		return errKilled
	}
	return operation()
}

// dawdle takes the time that the disk's faults add to an fsync.
func (m *mount) dawdle() {
	d := m.disk
	d.mu.Lock()
	latency := d.latency
	if d.stalled || latency > 0 {
		d.fired++
	}
	for d.stalled && d.mounted == m {
		d.changed.Wait()
	}
	d.mu.Unlock()
	time.Sleep(latency)
}

// create gives path a new file or directory, by way of makeIt.
func (m *mount) create(path string, makeIt func() error) error {
	if m.disk.medium.find(path) != nil {
		return makeIt()
	}
	if _, err := m.disk.claim(blockSize); err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	if err := makeIt(); err != nil {
		return err
	}
	m.disk.medium.name(path, m.disk.medium.track(path))
	return nil
}

// OpenFile implements host.FS.
func (m *mount) OpenFile(path string, flag int) (opened host.File, err error) {
	if flag&os.O_WRONLY != 0 {
		flag = flag&^os.O_WRONLY | os.O_RDWR // What a write replaces is read first.
	}
	err = m.do(func() error {
		f := &file{mount: m, path: path}
		open := func() (err error) {
			f.File, err = m.real.OpenFile(path, flag&^os.O_TRUNC)
			return err
		}
		if flag&os.O_CREATE != 0 {
			err = m.create(path, open)
		} else {
			err = open()
		}
		if err != nil {
			return err
		}
		if f.inode = m.disk.medium.find(path); flag&os.O_TRUNC != 0 {
			if err := f.truncate(); err != nil {
				return errors.Join(err, f.File.Close())
			}
		}
		opened = f
		m.disk.open++
		return nil
	})
	return opened, err
}

// Mkdir implements host.FS.
func (m *mount) Mkdir(path string) error {
	return m.do(func() error { return m.create(path, func() error { return m.real.Mkdir(path) }) })
}

// ReadDir implements host.FS.
func (m *mount) ReadDir(path string) (entries []fs.DirEntry, err error) {
	err = m.do(func() error {
		entries, err = m.real.ReadDir(path)
		return err
	})
	return entries, err
}

// Rename implements host.FS.
func (m *mount) Rename(from, to string) error {
	return m.do(func() error {
		moved, replaced := m.disk.medium.find(from), m.disk.medium.find(to).size()
		err := m.real.Rename(from, to)
		if err == nil {
			m.disk.medium.rename(from, to, moved)
			m.disk.free += replaced
		}
		return err
	})
}

// Link implements host.FS.
func (m *mount) Link(from, to string) error {
	return m.do(func() error {
		linked := m.disk.medium.find(from)
		err := m.real.Link(from, to)
		if err == nil && linked != nil {
			m.disk.medium.name(to, linked)
		}
		return err
	})
}

// RemoveAll implements host.FS.
func (m *mount) RemoveAll(path string) error {
	return m.do(func() error {
		m.disk.medium.survey(path)
		m.disk.free += m.disk.medium.find(path).size()
		m.disk.medium.unname(path)
		return m.real.RemoveAll(path)
	})
}

// SyncDir implements host.FS.
func (m *mount) SyncDir(path string) error {
	return m.sync(path, func() *inode { return m.disk.medium.find(path) }, func() error { return m.real.SyncDir(path) })
}

func (m *mount) sync(path string, find func() *inode, fsync func() error) error {
	var end func(failed bool)
	if err := m.do(func() error { end = find().beginSync(); return nil }); err != nil {
		return err
	}
	m.dawdle()
	if err := m.disk.timed(fsync); err != nil {
		return err
	}
	return m.do(func() error {
		err := m.disk.syncError()
		if end(err != nil); err != nil {
			return &fs.PathError{Op: "fsync", Path: path, Err: err}
		}
		return nil
	})
}

// Transact implements host.FS. A transaction whose fsync fails may have taken effect.
func (m *mount) Transact(commit func() error) error {
	m.dawdle()
	d := m.disk
	return m.do(func() error {
		if d.free < blockSize {
			_, err := d.claim(blockSize)
			return err
		}
		failure := d.syncError()
		if failure != nil && d.fired%2 == 0 {
			return failure
		}
		return cmp.Or(d.timed(commit), failure)
	})
}

type file struct {
	host.File
	mount *mount
	path  string
	inode *inode // nil for a file that is not on the disk
}

func (f *file) truncate() error {
	size := f.inode.size()
	f.mount.disk.free += size
	return f.inode.write(f.File, 0, size, func() error { return os.Truncate(f.path, 0) })
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.mount.do(func() error {
		n, err = f.File.ReadAt(p, offset)
		return err
	})
	return n, err
}

// WriteAt writes as much as there is room for.
func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.mount.do(func() error {
		growth := max(0, offset+int64(len(p))-f.inode.size())
		granted, full := f.mount.disk.claim(growth)
		p = p[:max(0, int64(len(p))-growth+granted)]
		err := f.inode.write(f.File, offset, int64(len(p)), func() (err error) {
			n, err = f.File.WriteAt(p, offset)
			return err
		})
		if full != nil {
			return &fs.PathError{Op: "write", Path: f.path, Err: full}
		}
		return err
	})
	return n, err
}

func (f *file) Sync() error {
	return f.mount.sync(f.path, func() *inode { return f.inode }, f.File.Sync)
}

func (f *file) Close() error {
	err := f.File.Close()
	if err == nil {
		f.mount.disk.change(func() { f.mount.disk.open-- })
	}
	return err
}
