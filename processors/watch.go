package processors

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// WatchOp is a query that every group has. It takes a [Watch] and returns
// [Changes], as soon as there are any or after a few seconds without.
const WatchOp = "_watch"

// The reasons for which a watch is rejected. After either, read the state afresh.
var (
	// ErrCompacted says that some changes after the position are no longer kept.
	ErrCompacted = errors.New("compacted")
	// ErrLostPosition says that the position is from before a restore or a forced recovery.
	ErrLostPosition = errors.New("the group has no such position")
)

// Position is a place in a group's log, the same on every node. With no epoch, it
// cannot be told from the same index after a restore.
type Position struct {
	Epoch uint64 `json:"epoch"`
	Index uint64 `json:"index"`
}

func (p Position) String() string { return fmt.Sprint(p.Epoch, ".", p.Index) }

// ParsePosition reads EPOCH.INDEX, or an index alone.
func ParsePosition(text string) (*Position, error) {
	epoch, index, both := strings.Cut(text, ".")
	if !both {
		epoch, index = "0", text
	}
	var p Position
	var errs [2]error
	p.Epoch, errs[0] = strconv.ParseUint(epoch, 10, 64)
	p.Index, errs[1] = strconv.ParseUint(index, 10, 64)
	if cmp.Or(errs[:]...) != nil {
		return nil, Invalid.Errorf("the position is %.80q; it must be EPOCH.INDEX, such as 1.42", text)
	}
	return &p, nil
}

// Watch asks for what commands have recorded with [Entry.Record].
type Watch struct {
	// Prefix keeps to the keys that start with it.
	Prefix string `json:"prefix,omitzero"`
	// After is where to go on from. Without it, the answer is just the present position.
	After *Position `json:"after,omitzero"`
}

// Validate refuses a prefix that is longer than any key needs.
func (w Watch) Validate() error {
	if len(w.Prefix) > MaxPrefix {
		return fmt.Errorf("the prefix has %d bytes; the limit is %d", len(w.Prefix), MaxPrefix)
	}
	return nil
}

// Changes is a page of changes, oldest first. It may be empty, and holds all those
// of a command or none.
type Changes struct {
	Changes []Change `json:"changes"`
	// Next is the position to go on from.
	Next Position `json:"next"`
}

// Change is a key's new value.
type Change struct {
	// Index is that of the entry which made it.
	Index uint64 `json:"index"`
	Key   string `json:"key"`
	// Value is nil if the key is gone.
	Value jsontext.Value `json:"value,omitzero"`
}

// Record tells watchers that key now has value, which is JSON, or nil if it is gone.
func (e Entry) Record(key string, value []byte) {
	if e.OnChange != nil {
		e.OnChange(key, value)
	}
}

// Record is [Entry.Record] for a value that has yet to be encoded. It panics, and
// so halts the replica, if JSON cannot hold the value.
func Record[V any](e Entry, key string, value V) {
	data, err := Marshal(value)
	if err != nil {
		panic(fmt.Errorf("record %.80q: %w", key, err))
	}
	e.Record(key, data)
}
