package journal

import (
	"encoding/binary"
	"fmt"
	"hash/crc64"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"

	"github.com/troupe/troupe/internal/wire"
)

// Format covers the journal's own keys, and all that its user keeps in it.
const Format = 1

// The first bytes of the journal's own keys. No letter comes between them.
const (
	itemPrefix = 0xF0 + iota
	boundsPrefix
	markPrefix
	purgePrefix // index, and the start of a range; its end
)

var crcTable = crc64.MakeTable(crc64.ECMA)

// mark says how far the journal has come.
type mark struct {
	applied uint64
	digest  uint64 // of every change so far
}

func itemKey(buffer []byte, queue string, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(append(append(buffer, itemPrefix), queue...), 0), number)
}

// Applied is the index that the last Commit was given.
func (j *Journal) Applied() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.mark.applied
}

// Digest sums up every change that was ever committed.
func (j *Journal) Digest() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.mark.digest
}

func (j *Journal) readState() error {
	stored, err := get(j.db, []byte{markPrefix})
	if err = j.check(err); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.mark, j.queues = mark{}, map[string]Bounds{}
	if r := wire.Read(stored); stored != nil {
		if err := wire.CheckVersion(fmt.Sprint("the journal in ", j.dir), r.Uint(), Format); err != nil {
			return err
		}
		j.mark = mark{r.Uint(), r.Uint()}
	}
	pairs, err := scan(j.db, []byte{boundsPrefix}, []byte{boundsPrefix + 1}, Limit{math.MaxInt, math.MaxInt})
	for _, pair := range pairs {
		r := wire.Read(pair.Value)
		j.queues[string(pair.Key[1:])] = Bounds{r.Uint(), r.Uint()}
	}
	return j.check(err)
}

// Draft gathers the changes of one log entry. No read sees them before Commit.
type Draft struct {
	journal    *Journal
	batch      pebble.Batch
	queues     map[string]Bounds
	purges     []Pair      // the two ends of each range
	unchecked  int         // bytes committed since compaction was looked at
	key, value wire.Writer // scratch space
}

// NewDraft returns a Draft that may be committed any number of times.
func (j *Journal) NewDraft() *Draft { return &Draft{journal: j, queues: map[string]Bounds{}} }

// Put gives a key a value, which must not be empty.
func (d *Draft) Put(key, value []byte) { _ = d.batch.Set(key, value, nil) } // Only an indexed batch can fail.

// Delete removes a key.
func (d *Draft) Delete(key []byte) { _ = d.batch.Delete(key, nil) }

// Bounds places a queue as it will be after Commit.
func (d *Draft) Bounds(queue string) Bounds {
	if bounds, changed := d.queues[queue]; changed {
		return bounds
	}
	return d.journal.Bounds(queue)
}

// Push adds an item to a queue, and returns its number.
func (d *Draft) Push(queue string, epoch uint64, value []byte) uint64 {
	bounds := d.Bounds(queue)
	bounds.Pushed++
	d.queues[queue] = bounds
	d.Rewrite(queue, Item{bounds.Pushed, epoch, value})
	return bounds.Pushed
}

// Rewrite replaces an item that is in a queue.
func (d *Draft) Rewrite(queue string, item Item) {
	d.key, d.value = itemKey(d.key[:0], queue, item.Number), d.value[:0]
	d.value.Uint(item.Epoch)
	d.value = append(d.value, item.Value...)
	d.Put(d.key, d.value)
}

// Remove takes one item out of a queue.
func (d *Draft) Remove(queue string, number uint64) {
	d.key = itemKey(d.key[:0], queue, number)
	d.Delete(d.key)
}

// Pop removes a queue's items up to and including a number.
func (d *Draft) Pop(queue string, through uint64) {
	for bounds := d.Bounds(queue); bounds.Popped < min(through, bounds.Pushed); {
		bounds.Popped++
		d.Remove(queue, bounds.Popped)
		d.queues[queue] = bounds
	}
}

// Commit shows the changes to readers, all at once, and empties the draft.
func (d *Draft) Commit(index uint64) error {
	j := d.journal
	for _, queue := range slices.Sorted(maps.Keys(d.queues)) {
		var w wire.Writer
		w.Uint(d.queues[queue].Popped)
		w.Uint(d.queues[queue].Pushed)
		d.Put(append([]byte{boundsPrefix}, queue...), w)
	}
	next := mark{index, crc64.Update(j.Digest(), crcTable, d.batch.Repr()[batchrepr.HeaderLen:])}
	var w wire.Writer
	w.Uint(Format)
	w.Uint(next.applied)
	w.Uint(next.digest)
	d.Put([]byte{markPrefix}, w)
	// Each replica does its purges in its own time, so they are no part of the digest.
	for _, purge := range d.purges {
		d.Put(append(binary.BigEndian.AppendUint64([]byte{purgePrefix}, index), purge.Key...), purge.Value)
	}
	err := j.use(func(db *pebble.DB) error {
		d.awaitCompaction(db)
		return db.Apply(&d.batch, pebble.NoSync)
	})
	if err != nil {
		return err
	}
	d.batch.Reset()
	if d.purges != nil {
		d.purges = nil
		j.purger.prompt()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.mark = next
	maps.Copy(j.queues, d.queues)
	clear(d.queues)
	return nil
}

// awaitCompaction stands in for Pebble's own wait, which a damaged table would make endless.
func (d *Draft) awaitCompaction(db *pebble.DB) {
	if d.unchecked += d.batch.Len(); d.unchecked < memTableSize/2 {
		return
	}
	for d.unchecked = 0; db.Metrics().Levels[0].Sublevels > maxSublevels && d.journal.disk.err() == nil; {
		time.Sleep(10 * time.Millisecond)
	}
}
