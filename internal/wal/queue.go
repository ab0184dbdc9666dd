package wal

// change is one step in the history of the WAL, and one record on disk.
type change struct {
	Entry // of a drop, only Index is set
	op    op
	group *group
	// origin is the change field of the slot that the record will be a place
	// for. It is set for copies only: any other change is its own origin.
	origin uint64
}

// size is that of the change's record.
func (c change) size() int64 {
	return int64(recordHeaderSize + len(c.group.name) + len(c.Data))
}

// changeCost is what a change takes of the cache beside its data.
const changeCost = 128

// queue holds the newest changes. Those that are not yet durable are the
// flusher's work, and the older ones are the cache.
type queue struct {
	ring    []change // its length is 0 or a power of two
	evicted uint64   // the queue holds the numbers above evicted, up to last
	last    uint64
	bytes   int64 // the data and changeCost of all that it holds
}

func (q *queue) at(number uint64) *change { return &q.ring[number&uint64(len(q.ring)-1)] }

// push returns the number that it gave to c.
func (q *queue) push(c change) uint64 {
	if q.last-q.evicted == uint64(len(q.ring)) {
		old := *q
		q.ring = make([]change, max(16, 2*len(old.ring)))
		for n := q.evicted + 1; n <= q.last; n++ {
			*q.at(n) = *old.at(n)
		}
	}
	q.last++
	*q.at(q.last) = c
	q.bytes += changeCost + int64(len(c.Data))
	return q.last
}

// forgetData frees the data of a change that no Get will ask for.
func (q *queue) forgetData(number uint64) {
	c := q.at(number)
	q.bytes -= int64(len(c.Data))
	c.Data = nil
}

// trim evicts the oldest durable changes until at most limit bytes are held.
func (q *queue) trim(limit int64, durable uint64) {
	for q.bytes > limit && q.evicted < durable {
		q.evicted++
		q.forgetData(q.evicted)
		q.bytes -= changeCost
	}
}
