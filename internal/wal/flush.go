package wal

import (
	"cmp"
	"runtime"
	"time"
)

// maxKeptBuffer bounds what one huge round leaves allocated.
const maxKeptBuffer = 16 << 20

// round is all the changes that were waiting when the flusher became free. It
// costs one write and one fsync. A round starts only once the one before it is
// durable: recovery relies on that to tell damage from a torn tail.
type round struct {
	segment *segment
	offset  int64
	first   uint64 // the number of changes[0]
	changes []change
}

// enqueue hands a change to the flusher and returns its number. It needs mu.
func (w *WAL) enqueue(c change) uint64 {
	if w.queuedAt.IsZero() {
		w.queuedAt = time.Now()
		w.work.Signal()
	}
	return w.queue.push(c)
}

// flush is the flusher's goroutine.
func (w *WAL) flush() {
	var r round
	var frame []byte
	for w.beginRound(&r) {
		began := time.Now()
		frame = r.encode(frame)
		if err := writeDurably(r.segment.file, frame, r.offset); err != nil {
			w.fail(err)
			return
		}
		if w.options.Synced != nil {
			w.options.Synced(time.Since(began))
		}
		w.endRound(&r)
		clear(r.changes)
		if cap(frame) > maxKeptBuffer {
			frame = nil
		}
	}
}

// beginRound waits for changes and puts them in r. It reports false once there
// will be no more.
func (w *WAL) beginRound(r *round) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.roll(); w.durable == w.queue.last && w.err == nil && !w.closed; w.roll() {
		w.work.Wait()
	}
	w.mu.Unlock()
	runtime.Gosched() // Groups that are ready to run then share this fsync.
	w.mu.Lock()
	if w.durable == w.queue.last || w.err != nil {
		return false
	}
	*r = round{segment: w.active, offset: w.active.end, first: w.durable + 1, changes: r.changes[:0]}
	for n := r.first; n <= w.queue.last; n++ {
		r.changes = append(r.changes, *w.queue.at(n))
	}
	w.writingAt, w.queuedAt = w.queuedAt, time.Time{}
	return true
}

// roll leaves a full segment. Until there is a spare the full one just grows,
// which is slower than writing in place but faster than waiting.
func (w *WAL) roll() {
	if w.active.end >= w.active.capacity && w.spare != nil {
		w.active.finished = true
		w.active, w.spare = w.spare, nil
		w.wakeKeeper()
	}
}

// endRound publishes that r is durable.
func (w *WAL) endRound(r *round) {
	w.mu.Lock()
	defer w.announce()
	wasSealed, freed := w.durable <= w.recorded, false
	offset := r.offset + frameHeaderSize
	for _, c := range r.changes {
		w.durable++
		// The entry may have been dropped or replaced in the meantime.
		if s := c.group.slot(c.Index); s != nil && s.change == cmp.Or(c.origin, w.durable) {
			s.moveTo(place{r.segment, offset, c.size()})
		}
		if c.op == opCopy {
			w.queue.forgetData(w.durable)
		}
		freed = freed || c.op != opAppend
		offset += c.size()
	}
	r.segment.end = offset
	w.queue.trim(w.options.CacheSize, w.durable)
	w.writingAt = time.Time{}
	if wasSealed || freed || w.needsSpare() {
		w.wakeKeeper()
	}
}
