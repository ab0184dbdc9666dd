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
func (w *WAL) copyForward(s *segment) error {
	data, err := s.readAll(nil)
	if err != nil {
		return err
	}
	var records, step []record
	for offset := int64(segmentHeaderSize); offset < s.end; {
		f, ok := decodeFrame(data, s.salt, offset)
		if ok {
			records, ok = f.records(records[:0])
		}
		if !ok {
			return damage(s.path, offset, "bad record")
		}
		for _, r := range records {
			if step = append(step, r); r.offset+r.size-step[0].offset < copyStep {
				continue
			}
			if err := w.copyLive(s, step); err != nil {
				return err
			}
			step = step[:0]
		}
		offset = f.end()
	}
	return w.copyLive(s, step)
}

// copyLive copies those records of s that are still the place of an entry, and
// waits until the copies have taken over.
func (w *WAL) copyLive(s *segment, records []record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil // the flusher may be gone
	}
	var last uint64
	for _, r := range records {
		g := w.groups[string(r.group)]
		if g == nil {
			continue
		}
		if held := g.slot(r.Index); held != nil && held.place == (place{s, r.offset, r.size}) {
			last = w.enqueue(change{op: opCopy, group: g, Entry: r.Entry, origin: held.change})
		}
	}
	return w.await(last)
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
