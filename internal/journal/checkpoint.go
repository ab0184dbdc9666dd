package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cockroachdb/pebble/v2"

	"github.com/troupe/troupe/internal/host"
)

// Checkpoint is the journal at one entry, as files that never change. Its tables
// are hard links, so it costs only what was not yet flushed.
type Checkpoint struct {
	Paths   []string
	fsys    host.FS
	dir     string
	cleanup runtime.Cleanup
}

// Checkpoint must not run beside a Commit.
func (j *Journal) Checkpoint() (*Checkpoint, error) {
	c := &Checkpoint{fsys: j.disk.host, dir: j.path(scratchDir, rand.Text())}
	// A snapshot that fails early never releases its checkpoint.
	c.cleanup = runtime.AddCleanup(c, func(c Checkpoint) { go func() { _ = c.Release() }() }, *c)
	return c, j.use(func(db *pebble.DB) error {
		if err := errors.Join(db.Flush(), j.disk.err()); err != nil {
			return err
		}
		if err := db.Checkpoint(c.dir); err != nil {
			return err
		}
		names, err := j.disk.List(c.dir)
		for _, name := range names {
			c.Paths = append(c.Paths, filepath.Join(c.dir, name))
		}
		return err
	})
}

// Release removes the checkpoint's files.
func (c *Checkpoint) Release() error {
	c.cleanup.Stop()
	return c.fsys.RemoveAll(c.dir)
}

// Replace makes the journal a copy of a checkpoint's files. A crash meanwhile
// leaves the old journal, an empty one, or the new one.
func (j *Journal) Replace(names []string, open func(name string) (io.ReadCloser, error)) error {
	fsys, incoming := j.disk.host, j.path(scratchDir, "incoming")
	defer fsys.RemoveAll(j.path(scratchDir)) //nolint:errcheck // Failing that, the next Open does.
	if err := host.MakeDir(fsys, incoming); err != nil {
		return err
	}
	for _, name := range names {
		if name != filepath.Base(name) {
			return fmt.Errorf("a journal has no file such as %q", name)
		}
		if err := copyIn(fsys, filepath.Join(incoming, name), open); err != nil {
			return err
		}
	}
	j.life.Lock()
	defer j.life.Unlock()
	for _, step := range []func() error{
		j.shut,
		func() error { return fsys.SyncDir(incoming) },
		func() error { return fsys.Rename(j.path(liveDir), j.path(scratchDir, "replaced")) },
		func() error { return fsys.SyncDir(j.dir) },
		func() error { return fsys.Rename(incoming, j.path(liveDir)) },
		// Until both are durable, a crash could leave the new journal under either name.
		func() error { return errors.Join(fsys.SyncDir(j.path(scratchDir)), fsys.SyncDir(j.dir)) },
		j.open,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func copyIn(fsys host.FS, path string, open func(string) (io.ReadCloser, error)) error {
	from, err := open(filepath.Base(path))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := fsys.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if _, err = io.CopyBuffer(io.NewOffsetWriter(to, 0), from, make([]byte, 1<<20)); err == nil {
		err = to.Sync()
	}
	return errors.Join(err, to.Close())
}
