package entity

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"reflect"
	"time"

	"github.com/troupe/troupe/internal/journal"
	"github.com/troupe/troupe/processors"
)

var (
	// ErrErased rejects a question about a state whose events have been erased.
	ErrErased = errors.New("the entity was deleted, and those events are erased")
	// ErrLongReplay rejects a query that would hold up its replica.
	ErrLongReplay = errors.New("replaying the entity takes too long; its next command caches its state")
)

const (
	// A state is cached after this many events, unless it is far larger than they are.
	cacheEvery     = 16
	maxCachedState = 1 << 20
	// milestoneEvery spaces the cached states that are kept, for questions about the past.
	milestoneEvery = 4096
	// replayPatience is how long a replay may hold up a query, or a batch of commands.
	replayPatience = 500 * time.Millisecond
	latest         = math.MaxUint64 - 1
)

var replayChunk = journal.Limit{Count: 1024, Bytes: 1 << 20}

// replayed is an entity after some of its events.
type replayed[S any] struct {
	state   S
	version uint64
	time    time.Time // of the last event
	deleted uint64    // the version of the last tombstone
	lacking bool      // an event since the last tombstone is erased

	// The events since the state was last cached, and its size then.
	uncached, uncachedBytes, cachedBytes int
}

func (d *Def[S]) advance(r *replayed[S], e event) (err error) {
	r.version, r.time, r.uncached, r.uncachedBytes = e.version, e.time, r.uncached+1, r.uncachedBytes+len(e.data)
	switch {
	case e.form == tombstone:
		var zero S
		r.state, r.lacking, r.deleted = zero, false, e.version
	case e.form == erased || r.lacking:
		r.lacking = true
	default:
		r.state, err = d.fold(r.state, e)
	}
	return err
}

func (r *replayed[S]) wantsCaching() bool {
	return r.uncached >= cacheEvery && 4*r.uncachedBytes >= r.cachedBytes
}

// recall works out an entity's state for a query.
func (d *Def[S]) recall(j *journal.Journal, id string, asOf AsOf) (r replayed[S], err error) {
	version, err := versionAsOf(j, id, asOf)
	if err == nil {
		r, err = d.cached(j, id, version)
	}
	if err == nil {
		err = d.replay(j, id, &r, version)
	}
	if errors.Is(err, ErrErased) || errors.Is(err, ErrLongReplay) {
		return r, err
	}
	return r, trouble(err)
}

// versionAsOf searches by halves, since an entity's times never go back.
func versionAsOf(j *journal.Journal, id string, asOf AsOf) (version uint64, err error) {
	bound := min(cmp.Or(asOf.Version, latest), latest)
	if asOf.Time.IsZero() {
		return bound, nil
	}
	included := func(version uint64) bool {
		stored, failure := j.Get(eventKey(id, version))
		e, _ := decodeEvent(version, stored)
		err = cmp.Or(err, failure)
		return version <= bound && stored != nil && !e.time.After(asOf.Time)
	}
	step := uint64(1)
	for ; included(version + step); step *= 2 {
		version += step
	}
	for step /= 2; step > 0; step /= 2 {
		if included(version + step) {
			version += step
		}
	}
	return version, err
}

// replay takes r on to a version, or to the last event. After ErrLongReplay it may be called again.
func (d *Def[S]) replay(j *journal.Journal, id string, r *replayed[S], version uint64) (err error) {
	for began, more := time.Now(), true; more; {
		var events []event
		events, more, err = readEvents(j, id, r.version, version+1, replayChunk)
		for i := 0; i < len(events) && err == nil; i++ {
			err = d.advance(r, events[i])
		}
		if err != nil {
			return fmt.Errorf("replaying version %d of %q: %w", r.version, id, err)
		} else if more && time.Since(began) > replayPatience {
			return ErrLongReplay
		}
	}
	if r.lacking {
		return ErrErased
	}
	return nil
}

// cached is where a replay to a version starts. A cache that this build cannot use is passed over.
func (d *Def[S]) cached(j *journal.Journal, id string, version uint64) (r replayed[S], err error) {
	data, err := j.Get(recordKey(id, cacheRecord, ""))
	c := decodeCachedState(data)
	if c.version > version {
		var milestones []journal.Pair
		if milestones, err = j.Scan(milestoneKey(id, version), milestoneKey(id, 0), journal.Limit{Count: 1, Bytes: 1}); len(milestones) == 0 {
			return r, err
		}
		c = decodeCachedState(milestones[0].Value)
	}
	if c.shape == d.shape {
		if state, unusable := processors.UnmarshalState[S](c.state); unusable == nil {
			r = replayed[S]{state: state, version: c.version, time: c.time, deleted: c.deleted, cachedBytes: len(c.state)}
		}
	}
	return r, err
}

// readEvents returns the first events between two versions, and whether the limit ended them.
func readEvents(j *journal.Journal, id string, after, before uint64, limit journal.Limit) (events []event, more bool, err error) {
	if after >= before {
		return nil, false, nil
	}
	pairs, err := j.Scan(eventKey(id, after+1), eventKey(id, before), limit)
	events = make([]event, len(pairs))
	for i := 0; i < len(pairs) && err == nil; i++ {
		key, value := pairs[i].Key, pairs[i].Value
		events[i], err = decodeEvent(binary.BigEndian.Uint64(key[len(key)-8:]), value)
		limit.Bytes -= len(key) + len(value)
	}
	return events, len(pairs) == limit.Count || limit.Bytes <= 0, err
}

// shapeOf changes with the definition's version, and with any field of its state.
func shapeOf(state reflect.Type, version uint32) uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, version)
	describe(hash, state, map[reflect.Type]bool{})
	return hash.Sum64()
}

func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]bool) {
	if fmt.Fprint(w, "(", t); seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				fmt.Fprint(w, field.Name, field.Tag)
				describe(w, field.Type, seen)
			}
		}
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		describe(w, t.Elem(), seen)
	default:
		fmt.Fprint(w, t.Kind())
	}
}
