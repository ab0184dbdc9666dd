package groups

import (
	"bytes"
	"context"
	"fmt"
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
	w.Uint(p.After.Epoch)
	w.Uint(p.After.Index)
	w.Int(int64(p.Wait))
	return w
}

// DecodePoll reverses Encode.
func DecodePoll(data []byte) (Poll, error) {
	r := wire.Read(data)
	return Poll{r.Text(), processors.Position{Epoch: r.Uint(), Index: r.Uint()}, time.Duration(r.Int())}, r.End()
}

// Changes answers a poll from this node's replica of a group. It is Unavailable
// if that is not running, or has neither news nor a leader to get any from.
func (e *Engine) Changes(ctx context.Context, group string, p Poll) (processors.Changes, error) {
	r := e.replica(group)
	if group == CatalogueGroup {
		return processors.Changes{}, processors.Invalid.Errorf("%s records no changes", group)
	} else if r == nil {
		return processors.Changes{}, processors.Unavailable.Errorf("%s is starting on %s", group, e.self.Node)
	}
	if err := r.notRunning(); err != nil {
		return processors.Changes{}, processors.Unavailable.Errorf("%v", err)
	}
	// A recovered log may differ from the one that a watcher has seen, even below its last index.
	if epoch := e.epoch(); p.After.Epoch != 0 && p.After.Epoch != epoch {
		return processors.Changes{}, processors.Reject(fmt.Errorf("%w: %v is not of epoch %d; was the cluster restored?", processors.ErrLostPosition, p.After, epoch))
	}
	r.noteWatcher()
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
	c, changes := cursor{r.machine.history, p.Prefix, p.After.Index}, []processors.Change{}
	timeout := time.NewTimer(p.Wait)
	defer timeout.Stop()
	for waiting := true; waiting && len(changes) == 0; {
		records, b, err := c.next()
		if err != nil {
			return processors.Changes{}, processors.Reject(err)
		}
		for _, record := range records {
			changes = record.appendChanges(changes, p.Prefix)
		}
		if b == nil { // There may be more to read, but not for ever.
			waiting = ctx.Err() == nil
			continue
		}
		select {
		case <-b.rung:
		case <-timeout.C:
			timeout.Reset(0) // The bell may ring before it is left.
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
		waiting = c.leave(b)
	}
	return processors.Changes{Changes: changes, Next: processors.Position{Epoch: r.engine.epoch(), Index: c.index}}, nil
}

// cursor is a watcher's place in a history. It may be ahead of a replica that lags.
type cursor struct {
	*history
	prefix string
	index  uint64
}

// next moves past the records that it returns. If there are none, it returns a
// bell to wait for, and then to leave.
func (c *cursor) next() ([]record, *bell, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.index < c.floor {
		return nil, nil, fmt.Errorf("%w: the changes up to entry %d are gone, and the watch is at %d", processors.ErrCompacted, c.floor, c.index)
	}
	records := c.after(c.index, maxPageBytes)
	if len(records) == 0 {
		return nil, c.bells.join(c.prefix), nil
	}
	c.index = records[len(records)-1].index
	return records, nil, nil
}

// leave moves past all that has changed under other prefixes meanwhile.
func (c *cursor) leave(b *bell) (rung bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if isClosed(b.rung) {
		c.index = max(c.index, b.quiet)
		return true
	}
	c.bells.leave(c.prefix, b)
	c.index = max(c.index, c.at)
	return false
}

func (r record) appendChanges(changes []processors.Change, prefix string) []processors.Change {
	for pairs := wire.Read(r.changes); pairs.Len() > 0; {
		if key, value := pairs.Bytes(), pairs.Bytes(); len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix {
			change := processors.Change{Index: r.index, Key: string(key)}
			if len(value) > 0 {
				change.Value = bytes.Clone(value)
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// present answers a watch that has no position yet. It needs the read lock.
func (m *machine) present() ([]byte, error) {
	return processors.Marshal(processors.Changes{Changes: []processors.Change{}, Next: processors.Position{Epoch: m.epoch, Index: m.history.at}})
}
