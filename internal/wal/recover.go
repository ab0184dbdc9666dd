package wal

import (
	"fmt"
	"slices"
)

// recover rebuilds the index from the manifest and the segments. It leaves every
// segment finished, and durable up to its end.
func (w *WAL) recover() error {
	m, err := w.dir.readManifest()
	if err != nil {
		return err
	}
	w.lastSegment, w.recorded, w.durable = m.lastSegment, m.checkpoint, m.checkpoint
	if err := w.openListed(m); err != nil {
		return err
	}
	var data []byte
	for i, s := range w.segments {
		if data, err = s.readAll(data); err != nil {
			return err
		}
		if err := w.replaySegment(s, w.segments[max(i-1, 0)], data); err != nil {
			return err
		}
	}
	w.queue = queue{evicted: w.durable, last: w.durable}
	return w.completeIndex()
}

// openListed opens the manifest's segments, and gives each of its groups a
// blank slot for each entry.
func (w *WAL) openListed(m manifest) error {
	ids, err := w.dir.segmentIDs()
	if err != nil {
		return err
	}
	// A segment is made only once a durable manifest knows the one before it.
	if len(ids) > 0 && slices.Max(ids) > m.lastSegment+1 {
		return damage(w.dir.manifestPath(), 0, "it is older than the segments")
	}
	var room uint64 // for records; a false count must not cause a huge allocation
	for _, info := range m.segments {
		s, err := w.dir.openSegment(info, 0)
		if err != nil {
			return err
		}
		w.segments = append(w.segments, s)
		if s.openedSize < max(s.capacity, s.end) {
			return damage(s.path, s.openedSize, "the file is cut short")
		}
		room += uint64(s.end / recordHeaderSize)
	}
	for _, info := range m.groups {
		if info.count > room {
			return damage(w.dir.manifestPath(), 0, "it lists more entries than the segments can hold")
		}
		room -= info.count
		w.groups[info.name] = &group{name: info.name, first: info.first, slots: make([]slot, info.count)}
	}
	return nil
}

// replaySegment replays the frames in data up to the first bad one.
func (w *WAL) replaySegment(s, previous *segment, data []byte) error {
	if err := s.checkHeader(data); err != nil {
		return err
	}
	var records []record
	lastFrame, end := int64(segmentHeaderSize), int64(segmentHeaderSize)
	for {
		f, ok := decodeFrame(data, s.salt, end)
		if !ok {
			break
		}
		if f.first > w.durable+1 {
			// This frame proves that the changes before it were durable.
			return damage(previous.path, previous.end, fmt.Sprintf("changes %d to %d are missing", w.durable+1, f.first-1))
		}
		if records, ok = f.records(records[:0]); !ok {
			break
		}
		for i, r := range records {
			if !w.replay(s, r, f.first+uint64(i)) {
				return damage(s.path, r.offset, "the record does not follow from those before it")
			}
		}
		lastFrame, end = f.offset, f.end()
	}
	if end < s.end || frameAbove(data, s.salt, end) {
		return damage(s.path, end, "bad record below an offset that was durable")
	}
	unsealed := end > s.end
	s.end, s.finished = end, true
	if !unsealed {
		return nil
	}
	// The last frame may be in the page cache only. After a failed fsync its
	// pages even count as clean, so another fsync alone would not write them.
	return writeDurably(s.file, data[lastFrame:end], lastFrame)
}

// replay brings one record into the index, and reports whether it made sense.
func (w *WAL) replay(s *segment, r record, number uint64) bool {
	g := w.groups[string(r.group)]
	if number <= w.recorded {
		// The manifest gave the bounds. Within them, the last record of an
		// index is the live one: any other was dropped before it, or copied.
		if g != nil && r.op.holdsEntry() {
			g.fill(s, r, number)
		}
		return true
	}
	if g == nil {
		g = w.group(string(r.group))
	}
	if number != w.durable+1 || !g.admits(r) {
		return false
	}
	w.durable = number
	g.apply(change{op: r.op, group: g, Entry: r.Entry}, number)
	if r.op.holdsEntry() {
		g.fill(s, r, number)
	}
	return true
}

// admits reports whether r could have been the group's next change.
func (g *group) admits(r record) bool {
	switch r.op {
	case opAppend:
		_, last := g.bounds()
		return r.Index != 0 && (last == 0 || r.Index == last+1)
	case opReset:
		return r.Index != 0
	case opCopy:
		s := g.slot(r.Index)
		return s != nil && s.term == r.Term
	case opDropFrom, opDropBefore:
		return true
	}
	return false
}

// fill makes r the record of its index, if that is within the bounds.
func (g *group) fill(in *segment, r record, number uint64) {
	if s := g.slot(r.Index); s != nil {
		s.term, s.change = r.Term, number
		s.moveTo(place{in, r.offset, r.size})
	}
}

// completeIndex checks that every entry was found, and adds up their sizes.
func (w *WAL) completeIndex() error {
	for _, g := range w.groups {
		var total int64
		for i := range g.slots {
			s := &g.slots[i]
			if s.segment == nil {
				return damage(w.dir.manifestPath(), 0, fmt.Sprintf("entry %d of group %q is in no segment", g.first+uint64(i), g.name))
			}
			total += s.size
			s.total = total
		}
	}
	return nil
}
