package wal

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wake"
)

const (
	// Segments start small and grow, so that a little-used WAL opens quickly
	// and takes little disk.
	firstSegmentSize = 64 << 10
	segmentGrowth    = 4

	// sealDelay is how long the log must be idle before it is sealed.
	sealDelay = 100 * time.Millisecond
)

func (w *WAL) wakeKeeper() { wake.Signal(w.chores) }

// keep is the keeper's goroutine.
func (w *WAL) keep() {
	var idle <-chan time.Time // nil while the log is sealed
	var idleAfter uint64      // the last change when idle was set
	for {
		var err error
		select {
		case <-w.closing:
			return
		case <-w.failed:
			return
		case <-w.chores:
			err = w.tidy()
		case <-idle:
			idle = nil
			if last, sealed := w.tip(); last == idleAfter && !sealed {
				err = w.checkpoint()
			}
		}
		if err != nil {
			w.fail(err)
			return
		}
		if last, sealed := w.tip(); idle == nil && !sealed {
			idle, idleAfter = time.After(sealDelay), last
		}
	}
}

// tip returns the number of the last change, and whether the manifest covers it.
func (w *WAL) tip() (last uint64, sealed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.queue.last, w.recorded == w.queue.last
}

// tidy does one turn of the keeper's work. It can empty a segment for each one
// that it adds, unless there is much to copy.
func (w *WAL) tidy() error {
	w.mu.Lock()
	sparse := w.sparsest()
	w.mu.Unlock()
	if sparse != nil {
		if err := w.copyForward(sparse, w.turnOver); err != nil {
			return err
		}
		w.wakeKeeper() // there may be more
	}
	return w.turnOver()
}

// turnOver prepares a spare and lets go of dead segments, where either is due.
func (w *WAL) turnOver() error {
	w.mu.Lock()
	needsSpare, anyDead := w.needsSpare(), slices.ContainsFunc(w.segments, (*segment).dead)
	capacity := min(segmentGrowth*w.active.capacity, w.options.SegmentSize)
	w.mu.Unlock()
	switch {
	case needsSpare:
		return w.prepareSpare(capacity)
	case anyDead:
		return w.checkpoint()
	}
	return nil
}

// needsSpare needs mu.
func (w *WAL) needsSpare() bool {
	return w.spare == nil && w.active.end >= w.active.capacity/2 && !w.closed
}

// prepareSpare makes the next segment. The flusher gets it only once the
// manifest lists it, so a segment that is not listed holds nothing of value.
func (w *WAL) prepareSpare(capacity int64) error {
	var recycled uint64
	if n := len(w.retired); n > 0 && capacity == w.options.SegmentSize {
		recycled, w.retired = w.retired[n-1], w.retired[:n-1]
	}
	w.lastSegment++
	s, err := w.dir.createSegment(w.lastSegment, capacity, recycled)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.segments = append(w.segments, s)
	w.mu.Unlock()
	if err := w.checkpoint(); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spare = s
	w.work.Signal()
	return nil
}

// checkpoint writes a manifest, which seals all that is durable, and then lets
// go of the segments that it no longer lists.
func (w *WAL) checkpoint() error {
	m, dead, err := w.capture()
	if err != nil {
		return err
	}
	if err := w.dir.writeManifest(m); err != nil {
		return err
	}
	w.mu.Lock()
	w.recorded = m.checkpoint
	w.segments = slices.DeleteFunc(w.segments, func(s *segment) bool { return dead[s] })
	w.mu.Unlock()
	return w.retire(dead)
}

// capture notes the groups' bounds and the dead segments at one change, and
// waits for that change: the drops that emptied those segments are then durable.
func (w *WAL) capture() (m manifest, dead map[*segment]bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m = manifest{checkpoint: w.queue.last, lastSegment: w.lastSegment}
	for _, g := range w.groups {
		if len(g.slots) > 0 {
			m.groups = append(m.groups, groupInfo{g.name, g.first, uint64(len(g.slots))})
		}
	}
	dead = map[*segment]bool{}
	for _, s := range w.segments {
		if s.dead() {
			dead[s] = true
		}
	}
	if err := w.await(m.checkpoint); err != nil {
		return manifest{}, nil, err
	}
	for _, s := range w.segments {
		if !dead[s] {
			m.segments = append(m.segments, s.segmentInfo)
		}
	}
	return m, dead, nil
}
