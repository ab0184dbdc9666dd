package groups

import (
	"slices"
	"sort"
	"sync"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshots"
)

const historyFile = "changes"

// history is a group's latest changes, for watchers. It is part of the snapshot,
// so a position is as good on one replica as on another.
type history struct {
	limit int         // in bytes
	draft wire.Writer // the changes of the entry under way

	mu      sync.Mutex
	at      uint64   // the last entry that is applied
	floor   uint64   // the changes up to this entry are gone
	records []record // oldest first
	bytes   int
	bells   bells
}

// record is one entry's changes: keys and values in turn.
type record struct {
	index   uint64
	changes []byte
}

func (r record) size() int {
	const overhead = 64
	return len(r.changes) + overhead
}

// note runs alone on the machine, as does commit.
func (h *history) note(key string, value []byte) {
	h.draft.Text(key)
	h.draft.Bytes(value)
}

// commit ends an entry. A Durable processor records nothing as it replays, so
// the history cannot reach back past a replayed entry.
func (h *history) commit(index uint64, replayed bool) {
	latest := record{index, slices.Clone(h.draft)}
	if h.draft = h.draft[:0]; cap(h.draft) > 2*maxEntryBytes {
		h.draft = nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if replayed {
		h.records, h.bytes, h.floor = nil, 0, index
		h.bells.ringAll(h.at)
	} else if len(latest.changes) > 0 {
		h.keep(latest)
		h.bells.ring(latest.changes, h.at)
	}
	h.at = index
}

func (h *history) keep(r record) {
	h.records, h.bytes = append(h.records, r), h.bytes+r.size()
	for len(h.records) > 1 && h.bytes > h.limit {
		h.floor, h.bytes = h.records[0].index, h.bytes-h.records[0].size()
		h.records[0], h.records = record{}, h.records[1:]
	}
}

// after returns the first records past an index, up to about a size. It needs mu.
func (h *history) after(index uint64, size int) []record {
	first := sort.Search(len(h.records), func(i int) bool { return h.records[i].index > index })
	end := first
	for ; end < len(h.records) && (end == first || h.records[end].size() <= size); end++ {
		size -= h.records[end].size()
	}
	return slices.Clone(h.records[first:end])
}

// capture runs alone on the machine, which is the only writer.
func (h *history) capture() snapshots.Save {
	var w wire.Writer
	w.Uint(h.at)
	w.Uint(h.floor)
	records := slices.Clone(h.records)
	return func(archive *snapshots.Writer) error {
		return saveList(archive, historyFile, w, records, func(r record, w *wire.Writer) {
			w.Uint(r.index)
			w.Bytes(r.changes)
		})
	}
}

func (h *history) decode(data []byte) error {
	r := wire.Read(data)
	h.at, h.floor = r.Uint(), r.Uint()
	for range r.Count() {
		h.keep(record{r.Uint(), slices.Clone(r.Bytes())})
	}
	return r.End()
}
