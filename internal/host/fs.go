package host

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// FS is the part of a file system that the stores use. A new, renamed or
// removed name is durable only after SyncDir on its directory.
type FS interface {
	// OpenFile takes the flags of os.OpenFile. New files are private to their owner.
	OpenFile(path string, flag int) (File, error)
	Mkdir(path string) error
	ReadDir(path string) ([]fs.DirEntry, error)
	Rename(from, to string) error
	Link(from, to string) error
	RemoveAll(path string) error
	SyncDir(path string) error
	// Transact runs one transaction of a store that does its own I/O, and makes
	// it durable whole or not at all. Faults of the disk reach that store here.
	Transact(commit func() error) error
}

// File is an open file. What was written is durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Sync() error
}

// MakeDir durably creates a directory and its missing parents.
func MakeDir(fsys FS, path string) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	err := fsys.Mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = MakeDir(fsys, parent); err == nil {
			err = fsys.Mkdir(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Even a directory that exists may be in the page cache only, after a crash.
	// But one under a parent that we may not read was not made by us.
	if synced := fsys.SyncDir(parent); err == nil || !errors.Is(synced, fs.ErrPermission) {
		return synced
	}
	return nil
}

// OS is the machine's own FS.
type OS struct{}

// OpenFile implements FS.
func (OS) OpenFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// Mkdir implements FS.
func (OS) Mkdir(path string) error { return os.Mkdir(path, 0o700) }

// ReadDir implements FS.
func (OS) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Link implements FS.
func (OS) Link(from, to string) error { return os.Link(from, to) }

// RemoveAll implements FS.
func (OS) RemoveAll(path string) error { return os.RemoveAll(path) }

// SyncDir implements FS.
func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Transact implements FS.
func (OS) Transact(commit func() error) error { return commit() }

type osFile struct{ *os.File }
