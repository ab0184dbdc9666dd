package wal

import (
	"cmp"
	"fmt"
)

// Log is a handle on one group's log. Its methods may be called concurrently.
// Changes take effect at once and become durable in order, each one atomically.
// Only WaitDurable, Sync and a Get that misses the cache wait for the disk.
//
// Once it or its WAL is closed, its methods return ErrClosed; those that return
// no error see an empty log.
type Log struct {
	wal   *WAL
	group *group
}

// Bounds returns the first and last index, or 0, 0 if the log is empty.
func (l *Log) Bounds() (first, last uint64) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if l.closed() {
		return 0, 0
	}
	return l.group.bounds()
}

// Get returns an entry, or ErrNotFound. Its Data stays valid for ever, and must
// not be changed.
func (l *Log) Get(index uint64) (Entry, error) {
	var tried place
	var readErr error
	for {
		entry, at, err := l.find(index)
		if err != nil || at.segment == nil {
			return entry, err
		}
		// A segment may be reclaimed during the read, so a failure counts only
		// if the entry is still in the same place afterwards.
		if at == tried {
			return Entry{}, readErr
		}
		if entry, readErr = at.read(); readErr == nil {
			return entry, nil
		}
		tried = at
	}
}

// find returns an entry if it is in memory, and otherwise its place.
func (l *Log) find(index uint64) (Entry, place, error) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if l.closed() {
		return Entry{}, place{}, ErrClosed
	}
	s := l.group.slot(index)
	if s == nil {
		return Entry{}, place{}, ErrNotFound
	}
	if s.change > l.wal.queue.evicted {
		return l.wal.queue.at(s.change).Entry, place{}, nil
	}
	return Entry{}, s.place, nil
}

// Term returns an entry's term, from memory.
func (l *Log) Term(index uint64) (term uint64, ok bool) {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	s := l.group.slot(index)
	if s == nil || l.closed() {
		return 0, false
	}
	return s.term, true
}

// BytesAfter returns the stored size of the entries above index.
func (l *Log) BytesAfter(index uint64) int64 {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if l.closed() {
		return 0
	}
	return l.group.bytesAfter(index)
}

// Append adds consecutive entries that follow the last one; an empty log takes
// any index above 0. It keeps their Data, which must never change.
func (l *Log) Append(entries []Entry) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	_, last := l.group.bounds()
	for _, e := range entries {
		if err := l.check(e, last); err != nil {
			return err
		}
		last = e.Index
	}
	for _, e := range entries {
		l.accept(opAppend, e)
	}
	return nil
}

// Reset replaces the whole log by one entry, whose Data must never change.
func (l *Log) Reset(first Entry) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if err := cmp.Or(l.refusal(), l.check(first, 0)); err != nil {
		return err
	}
	l.accept(opReset, first)
	return nil
}

// DropFrom removes the entries from index on.
func (l *Log) DropFrom(index uint64) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	if l.group.below(index) < len(l.group.slots) {
		l.accept(opDropFrom, Entry{Index: index})
	}
	return nil
}

// DropBefore removes the entries below index.
func (l *Log) DropBefore(index uint64) error {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	if l.group.below(index) > 0 {
		l.accept(opDropBefore, Entry{Index: index})
	}
	return nil
}

// WaitDurable waits until the entries up to index that the log holds now are
// durable. If they are, it returns nil at once, even from a WAL that has failed.
func (l *Log) WaitDurable(index uint64) error {
	return l.await(func() (uint64, error) { return l.changeAt(index) })
}

// Sync waits until all the group's accepted changes are durable, including
// those made through earlier handles.
func (l *Log) Sync() error { return l.await(l.lastChange) }

// await outlasts the closing of the WAL, which ends in a flush or a failure.
func (l *Log) await(change func() (uint64, error)) error {
	ended := make(chan error, 1)
	l.when(func(err error) { ended <- err }, change)
	return <-ended
}

// Close fences the handle: no further change is accepted through it, and its
// waiters return ErrClosed. What it accepted before still becomes durable.
func (l *Log) Close() {
	l.wal.mu.Lock()
	defer l.wal.announce()
	if !l.fenced() {
		l.group.handle = nil
	}
}

// The methods below need the WAL's mutex.

func (l *Log) fenced() bool { return l.group.handle != l }

func (l *Log) closed() bool { return l.fenced() || l.wal.closed }

// refusal tells why no change can be accepted, if so.
func (l *Log) refusal() error {
	if l.closed() {
		return ErrClosed
	}
	return l.wal.err
}

// check tells why e cannot be stored after the index last, which is 0 for none.
func (l *Log) check(e Entry, last uint64) error {
	switch name := l.group.name; {
	case len(name) > maxNameSize:
		return fmt.Errorf("a group name of %d bytes is over the limit of %d", len(name), maxNameSize)
	case e.Index == 0:
		return fmt.Errorf("group %q: an entry's index must be above 0", name)
	case last != 0 && e.Index != last+1:
		return fmt.Errorf("group %q: entry %d does not follow entry %d", name, e.Index, last)
	case len(e.Data) > maxDataSize:
		return fmt.Errorf("group %q: entry %d has %d bytes, over the limit of %d", name, e.Index, len(e.Data), maxDataSize)
	}
	return nil
}

func (l *Log) accept(op op, e Entry) {
	c := change{op: op, group: l.group, Entry: e}
	l.group.apply(c, l.wal.enqueue(c))
}

// changeAt is the change that logged the entry at index, or the last before it.
func (l *Log) changeAt(index uint64) (uint64, error) {
	if l.closed() {
		return 0, ErrClosed
	}
	_, last := l.group.bounds()
	if s := l.group.slot(min(index, last)); s != nil {
		return s.change, nil
	}
	return 0, nil
}

func (l *Log) lastChange() (uint64, error) { return l.group.lastChange, l.refusal() }

// fate reports whether a wait for a change is over, and how it has ended.
func (l *Log) fate(number uint64) (settled bool, err error) {
	switch {
	case l.fenced():
		return true, ErrClosed
	case l.wal.durable >= number:
		return true, nil
	}
	return l.wal.err != nil, l.wal.err
}
