package groups

import (
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// entryFormat covers an entry's fields, and the rules and limits by which the
// ledger applies them.
const entryFormat = 1

// entry is the data of one Raft command entry. It carries every setting that
// affects apply, so that replicas agree however each is configured.
type entry struct {
	// term and serial name the proposal. Only one node ever leads in a term.
	term, serial uint64
	epoch        uint64
	wall         time.Time
	audit        bool // the replicas compare their states after it
	// elapsed and version never lower the group's own, so a leader that does not
	// know them yet leaves them zero.
	elapsed   time.Duration
	version   uint32
	keyWindow time.Duration
	maxKeys   int
	batches   []Batch
}

func (e entry) encode() []byte {
	size := 64
	for _, b := range e.batches {
		size += b.size()
	}
	w := make(wire.Writer, 0, size)
	w.Uint(entryFormat)
	w.Uint(e.term)
	w.Uint(e.serial)
	w.Uint(e.epoch)
	w.Bool(e.audit)
	w.Int(e.wall.UnixNano())
	w.Int(int64(e.elapsed))
	w.Uint(uint64(e.version))
	w.Int(int64(e.keyWindow))
	w.Int(int64(e.maxKeys))
	w.Count(len(e.batches))
	for _, b := range e.batches {
		b.write(&w)
	}
	return w
}

func decodeEntry(data []byte) (entry, error) {
	r := wire.Read(data)
	if err := wire.CheckVersion("the log entry", r.Uint(), entryFormat); err != nil {
		return entry{}, err
	}
	e := entry{
		term: r.Uint(), serial: r.Uint(), epoch: r.Uint(), audit: r.Bool(),
		wall: time.Unix(0, r.Int()).UTC(), elapsed: time.Duration(r.Int()), version: uint32(r.Uint()),
		keyWindow: time.Duration(r.Int()), maxKeys: int(r.Int()),
	}
	e.batches = make([]Batch, r.Count())
	for i := range e.batches {
		e.batches[i] = ReadBatch(r)
	}
	return e, r.End()
}
