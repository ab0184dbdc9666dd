package groups

import (
	"maps"
	"sort"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/snapshots"
)

// compact drops what the snapshot covers, but for its own entry, a tail for
// followers that are a little behind, and what a restoring follower needs next.
func (r *Replica) compact(snapshot snapshots.Info) error {
	keep := r.startOfTail(snapshot.Index, r.engine.config.SnapshotLogBytes/4)
	if l := r.leading.Load(); l != nil {
		// There is a limit, in case that follower never returns.
		l.restorers.forget(r.startOfTail(snapshot.Index, max(1<<30, 4*snapshot.Size)), keep)
		keep = l.restorers.lowest(keep)
	}
	return r.log.DropBefore(keep)
}

// startOfTail is the last entry up to index that has at least size bytes after
// it, or else the log's first.
func (r *Replica) startOfTail(index uint64, size int64) uint64 {
	first, _ := r.log.Bounds()
	if first >= index {
		return first
	}
	tooShortAfterNext := func(i int) bool { return r.log.BytesAfter(first+uint64(i)+1) < size }
	return first + uint64(sort.Search(int(index-first), tooShortAfterNext))
}

// restorers are the followers that were sent a snapshot and have yet to catch
// up. Were the log compacted under them, they would be sent snapshots for ever.
type restorers struct {
	mu       sync.Mutex
	progress map[raft.ServerID]restorer
}

type restorer struct {
	index    uint64 // it needs the log from here on
	appended bool   // it has loaded the snapshot, and takes entries again
}

func (rs *restorers) add(id raft.ServerID, snapshotIndex uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.progress == nil {
		rs.progress = map[raft.ServerID]restorer{}
	}
	rs.progress[id] = restorer{index: snapshotIndex}
}

func (rs *restorers) reached(id raft.ServerID, index uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if _, restoring := rs.progress[id]; restoring {
		rs.progress[id] = restorer{index, true}
	}
}

// forget drops those that are before hopeless, or have appended past caughtUp.
func (rs *restorers) forget(hopeless, caughtUp uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.progress, func(_ raft.ServerID, r restorer) bool {
		return r.index < hopeless || r.appended && r.index > caughtUp
	})
}

// lowest is the lowest of index and all that the restorers need.
func (rs *restorers) lowest(index uint64) uint64 {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.progress {
		index = min(index, r.index)
	}
	return index
}
