package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/troupe/troupe/internal/host"
)

// disk is the host's file system as Pebble's. Told that a write has failed,
// Pebble ends the process or retries for ever, so it is never told: from then on
// nothing reaches the host, and the files stay as a crash would have left them.
type disk struct {
	host    host.FS
	failed  func(error)
	failure atomic.Pointer[error]
}

func (d *disk) fail(err error) {
	if d.failure.CompareAndSwap(nil, &err) {
		d.failed(err)
	}
}

func (d *disk) err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (d *disk) change(work func() error) error {
	if d.err() == nil {
		_ = d.observe(work())
	}
	return nil
}

// observe passes on the error of a read.
func (d *disk) observe(err error) error {
	if err != nil && !errors.Is(err, io.EOF) {
		d.fail(fmt.Errorf("the journal's disk has failed: %w", err))
	}
	return err
}

// lookUp is observe where a missing file is an answer.
func (d *disk) lookUp(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.observe(err)
}

func (d *disk) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	f := &file{disk: d, path: name}
	return f, d.change(func() (err error) {
		if err = d.host.RemoveAll(name); err == nil { // A snapshot may share the old file.
			f.handle, err = d.host.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		}
		return err
	})
}

func (d *disk) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	handle, err := d.host.OpenFile(name, os.O_RDONLY)
	if err != nil {
		return nil, d.lookUp(err)
	}
	return &file{disk: d, path: name, handle: handle}, nil
}

func (d *disk) OpenDir(name string) (vfs.File, error) { return &file{disk: d, path: name}, nil }

func (d *disk) Link(from, to string) error {
	return d.change(func() error { return d.host.Link(from, to) })
}

func (d *disk) Rename(from, to string) error {
	return d.change(func() error { return d.host.Rename(from, to) })
}

func (d *disk) Remove(name string) error { return d.RemoveAll(name) }

func (d *disk) RemoveAll(name string) error {
	return d.change(func() error { return d.host.RemoveAll(name) })
}

func (d *disk) MkdirAll(dir string, _ os.FileMode) error {
	return d.change(func() error { return host.MakeDir(d.host, dir) })
}

// List hides a failure too: told of one, Open would leave a goroutine behind.
func (d *disk) List(dir string) (names []string, err error) {
	entries, err := d.host.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if err = d.lookUp(err); d.err() != nil {
		return nil, nil //nolint:nilerr // The disk has reported it.
	}
	return names, err
}

func (d *disk) Stat(name string) (vfs.FileInfo, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Stat()
}

// Lock has nothing to do: a node locks its whole directory.
func (*disk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (*disk) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, vfs.ErrUnsupported
}

func (*disk) ReuseForWrite(string, string, vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, vfs.ErrUnsupported
}

func (*disk) GetDiskUsage(string) (vfs.DiskUsage, error) { return vfs.DiskUsage{}, vfs.ErrUnsupported }
func (*disk) PathBase(path string) string                { return filepath.Base(path) }
func (*disk) PathJoin(elem ...string) string             { return filepath.Join(elem...) }
func (*disk) PathDir(path string) string                 { return filepath.Dir(path) }
func (*disk) Unwrap() vfs.FS                             { return nil }

// file has no handle if it is a directory, or was created after a failure.
type file struct {
	disk   *disk
	path   string
	handle host.File
	offset int64
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 && errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if f.handle == nil {
		return 0, io.EOF
	}
	n, err := f.handle.ReadAt(p, offset)
	return n, f.disk.observe(err)
}

func (f *file) Write(p []byte) (int, error) {
	f.offset += int64(len(p))
	return f.WriteAt(p, f.offset-int64(len(p)))
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.disk.change(func() error {
		_, err := f.handle.WriteAt(p, offset)
		return err
	})
}

func (f *file) Sync() error {
	return f.disk.change(func() error {
		if f.handle == nil {
			return f.disk.host.SyncDir(f.path)
		}
		return f.handle.Sync()
	})
}

func (f *file) Stat() (vfs.FileInfo, error) {
	if f.handle == nil {
		return nil, fs.ErrNotExist
	}
	info, err := f.handle.Stat()
	return fileInfo{info}, f.disk.observe(err)
}

func (f *file) Close() error {
	if f.handle != nil {
		_ = f.disk.observe(f.handle.Close())
	}
	return nil
}

func (f *file) SyncData() error              { return f.Sync() }
func (*file) SyncTo(int64) (bool, error)     { return false, nil }
func (*file) Preallocate(int64, int64) error { return nil }
func (*file) Prefetch(int64, int64) error    { return nil }
func (*file) Fd() uintptr                    { return vfs.InvalidFd }

type fileInfo struct{ fs.FileInfo }

func (fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
