//go:build unix

package app_test

import (
	"fmt"

	"github.com/anishathalye/porcupine"

	"github.com/troupe/troupe/groups"
)

type verb string

const (
	get    verb = "get"
	put    verb = "put"
	cas    verb = "cas"
	add    verb = "add"
	remove verb = "delete"
)

// request is a call of the group kv.
type request struct {
	verb        verb
	key         string
	value       int64  // or add's delta
	version     uint64 // for cas: 0, or one that an earlier answer gave for the key
	consistency groups.Consistency
	once        string // the idempotency key
}

func (q request) payload() []byte {
	switch q.verb {
	case put:
		return fmt.Appendf(nil, `{"key":%q,"value":%d}`, q.key, q.value)
	case cas:
		return fmt.Appendf(nil, `{"key":%q,"version":%d,"value":%d}`, q.key, q.version, q.value)
	case add:
		return fmt.Appendf(nil, `{"key":%q,"delta":%d}`, q.key, q.value)
	default:
		return fmt.Appendf(nil, `{"key":%q}`, q.key)
	}
}

func (q request) String() string {
	return fmt.Sprintf("%s %s %s%s", q.verb, q.payload(), q.consistency, q.once)
}

type fate string

const (
	answered fate = "answered"
	rejected fate = "rejected"
	refused  fate = "refused" // said to have had no effect
	open     fate = "open"    // may take effect at any later time, or never
)

// outcome has the fields of every verb's result.
type outcome struct {
	Fate    fate   `json:"-"`
	Found   bool   `json:"found"`
	Value   int64  `json:"value"`
	Version uint64 `json:"version"`
}

func (o outcome) settled() bool { return o.Fate == answered || o.Fate == rejected }

// cell is one key's state. All keys draw on one series of versions, so until an
// answer shows a write's version, only a lower bound is known.
type cell struct {
	found   bool
	value   int64
	version uint64
	shown   bool
}

// step says whether a key in this state may give the outcome, and what it becomes.
func (c cell) step(q request, got outcome) (bool, cell) {
	want, next := outcome{Fate: answered}, c
	switch {
	case q.verb == get && !c.found:
	case q.verb == get:
		if !c.shown {
			next.version, next.shown = max(c.version, got.Version), true
		}
		want.Found, want.Value, want.Version = true, c.value, next.version
	case q.verb == remove:
		want.Found, next = c.found, cell{version: c.version}
	case q.verb == add:
		want.Value = c.value + q.value
		next = cell{found: true, value: want.Value, version: c.version + 1}
	case q.verb == cas && !c.isAt(q.version):
		want.Fate = rejected
	default:
		want.Version = max(c.version+1, got.Version)
		next = cell{found: true, value: q.value, version: want.Version, shown: got.Fate != open}
	}
	return got == want || got.Fate == open, next
}

// isAt relies on a cas naming only a version that has been shown.
func (c cell) isAt(version uint64) bool {
	return !c.found && version == 0 || c.shown && c.version == version
}

var keyModel = porcupine.Model{
	Init:              func() any { return cell{} },
	Step:              func(c, q, got any) (bool, any) { return c.(cell).step(q.(request), got.(outcome)) },
	DescribeOperation: func(q, got any) string { return fmt.Sprintf("%v → %+v", q, got) },
	DescribeState:     func(c any) string { return fmt.Sprintf("%+v", c) },
}
