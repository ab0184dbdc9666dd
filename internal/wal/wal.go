// Package wal is a node's write-ahead log. It holds the entries of every Raft
// group, so that one fsync serves them all.
//
// A change is accepted in memory, where it gets the next change number and
// takes effect at once. Two goroutines do all the writing: the flusher makes
// changes durable in the order of their numbers, and the keeper prepares
// segments, reclaims them and writes the manifest. The flusher never waits for
// the keeper. docs/wal.md has the format and the rules of recovery.
package wal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/host"
)

var (
	// ErrNotFound reports an index outside a log's bounds. It is never wrapped.
	ErrNotFound = errors.New("log entry not found")
	// ErrClosed reports a call on a closed WAL or Log.
	ErrClosed = errors.New("write-ahead log is closed")
	// ErrDamaged reports that bytes which were durable are now wrong or missing.
	ErrDamaged = errors.New("write-ahead log is damaged")
)

// Entry is one entry of a group's log.
type Entry struct {
	Index, Term uint64
	Kind        uint8
	Data        []byte
}

// Options tune a WAL. Sizes are in bytes, and zero stands for the default.
type Options struct {
	// SegmentSize is the size that segment files grow towards: 16 MiB by
	// default, and at least 1 KiB.
	SegmentSize int64
	// CacheSize bounds the durable entries kept in memory, over all groups:
	// 32 MiB by default.
	CacheSize int64
	// Synced, if set, is told how long each write and its fsync took. It must not block.
	Synced func(time.Duration)
}

const (
	defaultSegmentSize = 16 << 20
	minSegmentSize     = 1 << 10
	defaultCacheSize   = 32 << 20
)

// WAL is the log of all groups. Its methods may be called concurrently.
type WAL struct {
	dir     directory
	options Options

	failed  chan struct{} // closed when err is set
	closing chan struct{} // closed when closed is set
	chores  chan struct{} // wakes the keeper
	workers sync.WaitGroup
	close   func() error

	// These belong to the keeper while it runs.
	lastSegment uint64   // the highest id ever given
	retired     []uint64 // files to recycle, which no durable manifest lists

	mu       sync.Mutex // never held across I/O
	work     sync.Cond  // wakes the flusher
	progress sync.Cond  // wakes those who wait for durable to rise
	waiters  []waiter

	groups   map[string]*group // reflect every accepted change
	queue    queue             // holds every change above durable
	durable  uint64            // the changes up to this number are fsynced
	recorded uint64            // the manifest's checkpoint; at most durable

	queuedAt  time.Time // when the oldest change that awaits a round was accepted; zero if none
	writingAt time.Time // the same for the round in progress

	segments []*segment // in the order of writing
	active   *segment   // takes the next round
	spare    *segment   // follows active, and is in the durable manifest; may be nil

	err    error // the first failure; no round starts after it
	closed bool
}

// Open recovers the WAL in dir, or creates one. All that it then holds is
// durable. The caller ensures that no other WAL is open on dir.
func Open(fsys host.FS, dir string, o Options) (*WAL, error) {
	if o.SegmentSize < 0 || o.CacheSize < 0 {
		return nil, fmt.Errorf("open write-ahead log: negative size among %d and %d", o.SegmentSize, o.CacheSize)
	}
	o.SegmentSize = max(cmp.Or(o.SegmentSize, defaultSegmentSize), minSegmentSize)
	o.CacheSize = cmp.Or(o.CacheSize, defaultCacheSize)
	w := &WAL{
		dir:     directory{fsys, dir},
		options: o,
		failed:  make(chan struct{}),
		closing: make(chan struct{}),
		chores:  make(chan struct{}, 1),
		groups:  map[string]*group{},
	}
	w.work.L, w.progress.L = &w.mu, &w.mu
	w.close = sync.OnceValue(w.shutDown)
	if err := w.load(); err != nil {
		return nil, fmt.Errorf("open write-ahead log: %w", errors.Join(err, closeSegments(w.segments)))
	}
	w.wakeKeeper()
	w.workers.Go(w.flush)
	w.workers.Go(w.keep)
	return w, nil
}

// load brings the WAL to where it can take writes. These go to a new segment,
// so what a torn write left in an old one is never looked at again.
func (w *WAL) load() error {
	if err := host.MakeDir(w.dir.fs, w.dir.path); err != nil {
		return err
	}
	if err := w.recover(); err != nil {
		return err
	}
	if err := w.checkpoint(); err != nil {
		return err
	}
	if err := w.removeUnlisted(); err != nil {
		return err
	}
	if err := w.prepareSpare(min(firstSegmentSize, w.options.SegmentSize)); err != nil {
		return err
	}
	w.active, w.spare = w.spare, nil
	return nil
}

// Log returns a handle on one group's log, and closes the group's earlier
// handle. A group that was never written is empty.
func (w *WAL) Log(group string) *Log {
	w.mu.Lock()
	defer w.announce()
	g := w.group(group)
	g.handle = &Log{wal: w, group: g}
	return g.handle
}

func (w *WAL) group(name string) *group {
	g := w.groups[name]
	if g == nil {
		g = &group{name: name}
		w.groups[name] = g
	}
	return g
}

// await waits until a change is durable, unless the WAL fails. It needs mu.
func (w *WAL) await(number uint64) error {
	for w.durable < number && w.err == nil {
		w.progress.Wait()
	}
	return w.err
}

// Failed is closed after an error in writing or reclaiming. From then on every
// change and Sync fails: close the WAL and open it anew.
func (w *WAL) Failed() <-chan struct{} { return w.failed }

// Err is the reason why the WAL failed, or nil.
func (w *WAL) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// fail is final, since an fsync that is retried may succeed with the data lost.
func (w *WAL) fail(err error) {
	w.mu.Lock()
	defer w.announce()
	if w.err == nil {
		w.err = fmt.Errorf("write-ahead log failed: %w", err)
		close(w.failed)
		w.work.Signal()
	}
}

// Stalled tells for how long the oldest accepted change has waited to be
// durable, or 0 if none waits.
func (w *WAL) Stalled() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !w.writingAt.IsZero():
		return time.Since(w.writingAt)
	case !w.queuedAt.IsZero():
		return time.Since(w.queuedAt)
	}
	return 0
}

// Close makes all that was accepted durable, seals the log, and closes its
// files and handles. A failed WAL is closed too, and returns its failure.
// Later calls return the same result.
func (w *WAL) Close() error { return w.close() }

func (w *WAL) shutDown() error {
	w.mu.Lock()
	w.closed = true
	close(w.closing)
	w.work.Signal()
	w.mu.Unlock()
	w.workers.Wait()

	w.mu.Lock()
	for _, s := range w.segments {
		s.finished = true
	}
	w.mu.Unlock()
	err := w.checkpoint()
	if err == nil {
		err = w.removeUnlisted()
	}
	return errors.Join(err, closeSegments(w.segments))
}
