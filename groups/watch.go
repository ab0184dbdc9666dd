package groups

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// maxPageBytes ends a page of changes, unless its first entry has more.
const maxPageBytes = 256 << 10

// Poll asks for the next changes under a prefix.
type Poll struct {
	Prefix string
	After  processors.Position
	// Wait is how long to wait for one.
	Wait time.Duration
}

// Encode returns p's binary form.
func (p Poll) Encode() []byte {
	var w wire.Writer
	w.Text(p.Prefix)
	writePosition(&w, p.After)
	w.Int(int64(p.Wait))
	return w
}

// DecodePoll reverses Encode.
func DecodePoll(data []byte) (Poll, error) {
	r := wire.Read(data)
	return Poll{r.Text(), readPosition(r), time.Duration(r.Int())}, r.End()
}

// Changes answers a poll from this node's replica of a group. It is Unavailable
// if that is not running, or has neither news nor a leader to get any from.
func (e *Engine) Changes(ctx context.Context, group string, p Poll) (processors.Changes, error) {
	r := e.replica(group)
	if r == nil {
		return processors.Changes{}, processors.Unavailable.Errorf("%s is starting on %s", group, e.self.Node)
	}
	if err := r.notRunning(); err != nil {
		return processors.Changes{}, processors.Unavailable.Errorf("%v", err)
	}
	led := r.hasLeader()
	page, err := r.poll(ctx, p)
	if err == nil && len(page.Changes) == 0 && !led && !r.hasLeader() {
		err = processors.Unavailable.Errorf("%s has no leader that %s can reach", group, e.self.Node)
	}
	return page, err
}

func (r *Replica) hasLeader() bool {
	return r.leading.Load() != nil || r.notices.following.Load() != nil
}

func (r *Replica) poll(ctx context.Context, p Poll) (processors.Changes, error) {
	h, page := r.machine.history, processors.Changes{Changes: []processors.Change{}, Next: p.After}
	timeout := time.NewTimer(p.Wait)
	defer timeout.Stop()
	for quiet, last := p.After, false; ; {
		records, b, err := h.next(p.Prefix, &page.Next, quiet, r.engine.epoch(), !last)
		if err != nil {
			return processors.Changes{}, processors.Reject(err)
		}
		for _, record := range records {
			page.Changes = record.appendChanges(page.Changes, p.Prefix)
		}
		if len(page.Changes) > 0 || last {
			return page, nil
		}
		if b == nil {
			continue
		}
		select {
		case <-b.rung:
			quiet = b.quiet
			continue
		case <-timeout.C:
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
		quiet, last = h.leave(p.Prefix, b), true
	}
}

// next moves a cursor past the records that it returns. The caller has waited for
// its prefix up to quiet. With nothing to return, next may give it a bell to wait for.
func (h *history) next(prefix string, cursor *processors.Position, quiet processors.Position, epoch uint64, wait bool) ([]record, *bell, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.mayHave(*cursor, epoch) {
		return nil, nil, fmt.Errorf("%w: %v is not in its past; was the cluster restored?", processors.ErrLostPosition, *cursor)
	}
	if quiet.Index > cursor.Index {
		*cursor = quiet
	}
	if cursor.Index < h.floor {
		return nil, nil, fmt.Errorf("%w: the changes up to entry %d are gone, and the watch is at %d", processors.ErrCompacted, h.floor, cursor.Index)
	}
	if records := h.after(cursor.Index, maxPageBytes); len(records) > 0 {
		*cursor = records[len(records)-1].Position
		return records, nil, nil
	}
	if h.at.Index >= cursor.Index && h.at.Epoch >= cursor.Epoch {
		*cursor = h.at
	}
	if !wait {
		return nil, nil, nil
	}
	return nil, h.bells.join(prefix), nil
}

// mayHave is true of a position that the replica has yet to reach.
func (h *history) mayHave(p processors.Position, epoch uint64) bool {
	if p.Epoch == 0 || p.Epoch >= h.at.Epoch {
		return p.Epoch <= epoch
	}
	return slices.ContainsFunc(h.ends, func(end processors.Position) bool { return end.Epoch == p.Epoch && end.Index >= p.Index })
}

// leave returns the position up to which nothing has changed under the prefix.
func (h *history) leave(prefix string, b *bell) processors.Position {
	h.mu.Lock()
	defer h.mu.Unlock()
	if isClosed(b.rung) {
		return b.quiet
	}
	h.bells.leave(prefix, b)
	return h.at
}

func (r record) appendChanges(changes []processors.Change, prefix string) []processors.Change {
	for pairs := wire.Read(r.changes); pairs.Len() > 0; {
		if key, value := pairs.Bytes(), pairs.Bytes(); len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix {
			change := processors.Change{Index: r.Index, Key: string(key)}
			if len(value) > 0 {
				change.Value = bytes.Clone(value)
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// present answers a watch that has no position yet. It needs the machine's read lock.
func (h *history) present() ([]byte, error) {
	return processors.Marshal(processors.Changes{Changes: []processors.Change{}, Next: h.at})
}
