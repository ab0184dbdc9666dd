package wal

import (
	"errors"
	"slices"
)

const (
	// copyStep bounds what copying adds to a round, and so to others' latency.
	copyStep = 256 << 10
	// maxRetired bounds the files that are kept for recycling.
	maxRetired = 4
)

// sparsest returns the segment whose entries should be copied forward, or nil
// while the finished segments take no more than twice their live bytes plus a
// margin. The result is thus under half live: copying it frees more than it
// writes, and all copying together stays below what was freed. It needs mu.
func (w *WAL) sparsest() *segment {
	var sparsest *segment
	var size, live int64
	for _, s := range w.segments {
		if !s.finished || s.dead() {
			continue
		}
		size, live = size+s.size(), live+s.live
		if sparsest == nil || s.density() < sparsest.density() {
			sparsest = s
		}
	}
	if size <= 2*live+2*w.active.capacity || w.closed {
		return nil
	}
	return sparsest
}

// copyForward writes the live entries of a finished segment again, which leaves
// it dead. A copy is a change like any other, so a crash may fall anywhere.
func (w *WAL) copyForward(s *segment, betweenSteps func() error) error {
	data, err := s.readAll(nil)
	if err != nil {
		return err
	}
	var records []record
	var lastCopy uint64
	var step int64 // the bytes copied since the last wait
	for offset := int64(segmentHeaderSize); offset < s.end; {
		f, ok := decodeFrame(data, s.salt, offset)
		if ok {
			records, ok = f.records(records[:0])
		}
		if !ok {
			return damage(s.path, offset, "bad record")
		}
		for _, r := range records {
			if number, copied := w.copyIfLive(s, r); copied {
				lastCopy, step = number, step+r.size
			}
			if step < copyStep {
				continue
			}
			if err := w.awaitCopy(lastCopy); err != nil {
				return err
			}
			if err := betweenSteps(); err != nil {
				return err
			}
			step = 0
		}
		offset = f.end()
	}
	return w.awaitCopy(lastCopy)
}

// copyIfLive enqueues a copy of r if it is still the place of an entry. Once the
// WAL is closing it copies nothing, as the flusher may be gone.
func (w *WAL) copyIfLive(s *segment, r record) (number uint64, copied bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g := w.groups[string(r.group)]
	if g == nil || w.closed {
		return 0, false
	}
	held := g.slot(r.Index)
	if held == nil || held.place != (place{s, r.offset, r.size}) {
		return 0, false
	}
	return w.enqueue(change{op: opCopy, group: g, Entry: r.Entry, origin: held.change}), true
}

func (w *WAL) awaitCopy(number uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.await(number)
}

// retire closes segments that the durable manifest no longer lists. It keeps a
// few of the full size, since recycling a file saves filling one with zeros.
func (w *WAL) retire(dead map[*segment]bool) error {
	var err error
	full := w.options.SegmentSize
	for s := range dead {
		err = errors.Join(err, s.file.Close())
		if len(w.retired) < maxRetired && s.capacity == full && s.size() <= full+full/4 {
			w.retired = append(w.retired, s.id)
		} else {
			err = errors.Join(err, w.dir.fs.RemoveAll(s.path))
		}
	}
	return err
}

// removeUnlisted removes the files of retired segments, and of those that a
// crash left behind. It follows a checkpoint, while the keeper does not run.
func (w *WAL) removeUnlisted() error {
	ids, err := w.dir.segmentIDs()
	if err != nil {
		return err
	}
	w.retired = nil
	for _, id := range ids {
		if !slices.ContainsFunc(w.segments, func(s *segment) bool { return s.id == id }) {
			err = errors.Join(err, w.dir.fs.RemoveAll(w.dir.segmentPath(id)))
		}
	}
	return err
}
