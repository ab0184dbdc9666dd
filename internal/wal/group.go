package wal

import "slices"

// group is the index in memory of one group's log.
type group struct {
	name       string
	handle     *Log   // the only one that is not fenced; may be nil
	first      uint64 // the index of slots[0], if there is one
	slots      []slot
	lastChange uint64 // the number of the newest change
}

// slot stands for one live entry.
type slot struct {
	place         // has no segment until the entry is durable
	term   uint64 // kept here so that Term needs no disk
	change uint64 // the change that brought the entry; tells it from others of the same index
	total  int64  // the previous slot's total plus size
}

// moveTo is the only way for a slot's place to change, and so keeps the
// segments' live bytes exact.
func (s *slot) moveTo(to place) {
	if s.segment != nil {
		s.segment.live -= s.size
	}
	if to.segment != nil {
		to.segment.live += to.size
	}
	s.place = to
}

func (g *group) bounds() (first, last uint64) {
	if len(g.slots) == 0 {
		return 0, 0
	}
	return g.first, g.first + uint64(len(g.slots)) - 1
}

// slot returns nil outside the bounds. The result is valid until the next change.
func (g *group) slot(index uint64) *slot {
	if index < g.first || index-g.first >= uint64(len(g.slots)) {
		return nil
	}
	return &g.slots[index-g.first]
}

// below counts the entries below index.
func (g *group) below(index uint64) int {
	if index <= g.first {
		return 0
	}
	return int(min(index-g.first, uint64(len(g.slots))))
}

func (g *group) bytesAfter(index uint64) int64 {
	if _, last := g.bounds(); index >= last {
		return 0
	}
	from, to := g.slots[g.below(index+1)], g.slots[len(g.slots)-1]
	return from.size + to.total - from.total
}

// apply makes a valid change take effect.
func (g *group) apply(c change, number uint64) {
	switch c.op {
	case opAppend:
		g.push(c, number)
	case opReset:
		g.keep(0, 0)
		g.push(c, number)
	case opDropFrom:
		g.keep(0, g.below(c.Index))
	case opDropBefore:
		g.keep(g.below(c.Index), len(g.slots))
	case opCopy: // changes a place, not the log
	}
	g.lastChange = number
}

func (g *group) push(c change, number uint64) {
	s := slot{place: place{size: c.size()}, term: c.Term, change: number, total: c.size()}
	if len(g.slots) == 0 {
		g.first = c.Index
	} else {
		s.total += g.slots[len(g.slots)-1].total
	}
	g.slots = append(g.slots, s)
}

// keep drops all but slots[from:to].
func (g *group) keep(from, to int) {
	for _, dropped := range [][]slot{g.slots[:from], g.slots[to:]} {
		for i := range dropped {
			dropped[i].moveTo(place{})
		}
	}
	kept := g.slots[from:to]
	if len(kept) < len(g.slots)/2 {
		kept = slices.Clone(kept) // lets go of the large array
	}
	g.first, g.slots = g.first+uint64(from), kept
}
