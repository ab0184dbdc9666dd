package groups

import (
	"bytes"
	"time"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
)

// maxKeyBytes bounds the keys and results that one group remembers.
const maxKeyBytes = 256 << 20

// keys remembers the first result under each idempotency key.
type keys struct {
	byKey map[string]*keyRecord
	// order is oldest first. Neither it nor its records are changed in place, so
	// a copy of the slice is a snapshot.
	order []*keyRecord
	bytes int
}

type keyRecord struct {
	key         string
	fingerprint Fingerprint
	expires     time.Duration // in elapsed time
	result      Result
}

// size decides whether later commands run, so it ignores the wording of errors,
// which may differ from one build to the next.
func (k *keyRecord) size() int {
	const errorSize = 1 << 10
	if k.result.Err != nil {
		return len(k.key) + errorSize
	}
	return len(k.key) + len(k.result.Data)
}

func (t *keys) expire(now time.Duration) {
	for len(t.order) > 0 && t.order[0].expires < now {
		delete(t.byKey, t.order[0].key)
		t.bytes -= t.order[0].size()
		t.order = t.order[1:]
	}
	if len(t.order) == 0 {
		t.order = nil
	}
}

// recall returns the answer to a keyed command that must not run.
func (t *keys) recall(c *Command, limit int) (answer Result, settled bool) {
	record, known := t.byKey[c.Key]
	switch {
	case known && record.fingerprint == c.Fingerprint:
		return record.result, true
	case known:
		return Result{Err: processors.Invalid.Errorf("idempotency key %q was used for a different command", c.Key)}, true
	case len(t.order) >= limit || t.bytes >= maxKeyBytes:
		return Result{Err: processors.Overloaded.Errorf(
			"the group remembers %d idempotency keys (%d bytes), and takes no more until some expire", len(t.order), t.bytes)}, true
	}
	return Result{}, false
}

func (t *keys) remember(record keyRecord) {
	record.result.Data = bytes.Clone(record.result.Data) // It may be a small part of a large buffer.
	t.byKey[record.key] = &record
	t.order = append(t.order, &record)
	t.bytes += record.size()
}

func (k *keyRecord) write(w *wire.Writer) {
	w.Text(k.key)
	w.Bytes(k.fingerprint[:])
	w.Int(int64(k.expires))
	k.result.write(w)
}

func readKeyRecord(r *wire.Reader) keyRecord {
	k := keyRecord{key: r.Text()}
	copy(k.fingerprint[:], r.Bytes())
	k.expires, k.result = time.Duration(r.Int()), readResult(r)
	return k
}
