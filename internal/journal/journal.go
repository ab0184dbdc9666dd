// Package journal is one replica's records and queues, kept in Pebble.
//
// Pebble's own log is off, since Raft's already holds every change. After a
// crash the journal is as it was after some entry, and knows which.
package journal

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/troupe/troupe/internal/host"
)

var (
	// ErrDamaged is in the chain of an error that finds the files wrong.
	ErrDamaged = errors.New("the journal is damaged")
	errClosed  = errors.New("the journal is closed")
)

// The journal's directory holds these. Only the first outlasts an Open.
const (
	liveDir    = "journal"
	scratchDir = "scratch"
)

const (
	memTableSize = 8 << 20
	// Pebble takes its two memtables out of the cache.
	cacheSize = 2*memTableSize + 8<<20
	// maxSublevels is how far compaction may fall behind before Commit waits for it.
	maxSublevels = 32
)

// Journal may be read from any goroutine, and written from one. Keys start with a letter.
type Journal struct {
	dir  string
	disk *disk

	// life is held to use db, and exclusively to replace it.
	life sync.RWMutex
	db   *pebble.DB

	mu     sync.Mutex
	mark   mark
	queues map[string]Bounds

	purger purger
}

// Open opens or creates the journal in dir. failed is told of the first error
// that puts it out of use; every call fails from then on.
func Open(fsys host.FS, dir string, failed func(error)) (*Journal, error) {
	j := &Journal{dir: dir, disk: &disk{host: fsys, failed: failed}, purger: purger{due: make(chan struct{}, 1)}}
	if err := errors.Join(host.MakeDir(fsys, dir), fsys.RemoveAll(j.path(scratchDir))); err != nil {
		return nil, err
	}
	if err := j.open(); err != nil {
		return nil, errors.Join(err, j.shut())
	}
	j.startPurging()
	return j, nil
}

func (j *Journal) path(names ...string) string { return filepath.Join(j.dir, filepath.Join(names...)) }

func (j *Journal) open() (err error) {
	options := &pebble.Options{
		FS: j.disk, CacheSize: cacheSize, Logger: logger{j.disk}, DisableWAL: true,
		FormatMajorVersion: pebble.FormatTableFormatV6, MemTableSize: memTableSize, MaxOpenFiles: 128,
		L0CompactionThreshold: 8, L0StopWritesThreshold: math.MaxInt32, // see awaitCompaction
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { _ = j.check(info.Details) },
			// Pebble does not call all damage corruption, and would retry such a compaction for ever.
			BackgroundError: func(err error) { _ = j.check(err) },
		},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // The other levels inherit it.
	j.db, err = pebble.Open(j.path(liveDir), options)
	if err = j.check(err); err != nil {
		return err
	}
	j.purger.prompt() // Some purges may have been left undone.
	return j.readState()
}

// check returns the journal's first failure. The disk reports its own, so any
// other error of Pebble's is about what it has read.
func (j *Journal) check(err error) error {
	if err != nil {
		j.disk.fail(fmt.Errorf("%w: %s: %w", ErrDamaged, j.dir, err))
	}
	return j.disk.err()
}

// use runs work while the database is open.
func (j *Journal) use(work func(*pebble.DB) error) error {
	j.life.RLock()
	defer j.life.RUnlock()
	if j.db == nil {
		return errClosed
	}
	if err := j.disk.err(); err != nil {
		return err
	}
	return j.check(work(j.db))
}

// Flush makes durable all that has been committed.
func (j *Journal) Flush() error { return j.use((*pebble.DB).Flush) }

// Close flushes, which spares the next Open a replay, and closes the files.
func (j *Journal) Close() error {
	j.purger.cancel()
	j.purger.running.Wait()
	_ = j.Flush() // A failure has been reported, and loses nothing that the log lacks.
	j.life.Lock()
	defer j.life.Unlock()
	return j.shut()
}

func (j *Journal) shut() error {
	db := j.db
	if j.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

// logger keeps Pebble from ending the process.
type logger struct{ disk *disk }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

// Fatalf must not return, and its caller may hold any of Pebble's locks.
func (l logger) Fatalf(format string, args ...any) {
	l.disk.fail(fmt.Errorf("the journal cannot go on until the process restarts: "+format, args...))
	select {}
}
