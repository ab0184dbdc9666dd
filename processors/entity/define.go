// Package entity defines event-sourced entities: many small actors of one type,
// each with an id, a state and a journal of events.
//
// A command's handler looks at the state and returns an [Effect]: events to
// append, messages to send, timers to set. Only the effect is logged, as a whole,
// so new business rules never change history. A handler may run more than once
// for one command, and must have no side effects.
//
// Register a [Def] like any definition, and call its operations with
// troupe.Write or troupe.Read and the option troupe.Entity.
package entity

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/troupe/troupe/processors"
)

// DefaultShards is how many shards a type has without processors.Shards.
const DefaultShards = 8

const (
	defaultKeyWindow   = 24 * time.Hour
	defaultMaxAwake    = 50_000
	defaultSleepAfter  = 2 * time.Minute
	defaultGiveUpAfter = time.Minute
	// defaultWatchHistory is small, since a change is just an id and a version.
	defaultWatchHistory = 1 << 20
)

// MaxAwake is the most entities of the type that are live on one node, shared
// equally among the shards that it leads. Those with commands under way may exceed it.
// The default is 50,000.
func MaxAwake(n int) processors.Option { return func(s *processors.Spec) { s.MaxAwake = n } }

// SleepAfter is how long an entity stays live without a command: 2 minutes by default.
func SleepAfter(d time.Duration) processors.Option {
	return func(s *processors.Spec) { s.SleepAfter = d }
}

// GiveUpAfter is how long messages and timers are tried on an entity of the type
// that cannot run them, before they count as rejected: 1 minute by default.
func GiveUpAfter(d time.Duration) processors.Option {
	return func(s *processors.Spec) { s.GiveUpAfter = d }
}

// Def is a type of entity whose state is an S. An entity with no events has the zero S.
//
// Add its events and operations before it is registered, as package variables
// do. Nothing panics meanwhile: Describe reports the mistakes.
type Def[S any] struct {
	*Journal
	// State reads an entity's state, as it is or as it once was.
	State *processors.QueryOp[AsOf, Snapshot[S]]

	mu       sync.Mutex
	mistakes []error
	// sealed is set by the first Describe. The fields below it never change afterwards.
	sealed   bool
	spec     processors.Spec
	shape    uint64 // tells a cached state that this build can use
	events   map[string]eventKind[S]
	handlers map[string]handler[S]
	returns  map[operationName]returnHandler[S]
	queries  map[string]query[S]
	chores   map[string]chore[S]
}

// Define starts a type of entity. It takes the options of this package, and
// processors.Shards, processors.Version and processors.KeyWindow.
func Define[S any](name string, options ...processors.Option) *Def[S] {
	d := &Def[S]{
		spec:   processors.Spec{Name: name, Commands: map[string]processors.Operation{}, Queries: map[string]processors.Operation{}},
		events: map[string]eventKind[S]{}, handlers: map[string]handler[S]{}, returns: map[operationName]returnHandler[S]{},
		queries: map[string]query[S]{}, chores: map[string]chore[S]{},
	}
	for _, option := range options {
		if option == nil {
			d.note(errors.New("an option is nil"))
		} else {
			option(&d.spec)
		}
	}
	s := &d.spec
	s.Version, s.Shards, s.KeyWindow = cmp.Or(s.Version, 1), cmp.Or(s.Shards, DefaultShards), cmp.Or(s.KeyWindow, defaultKeyWindow)
	s.WatchHistory = cmp.Or(s.WatchHistory, defaultWatchHistory)
	s.MaxAwake, s.SleepAfter = cmp.Or(s.MaxAwake, defaultMaxAwake), cmp.Or(s.SleepAfter, defaultSleepAfter)
	if s.GiveUpAfter = cmp.Or(s.GiveUpAfter, defaultGiveUpAfter); s.MaxAwake < 0 || s.SleepAfter < 0 || s.GiveUpAfter < 0 {
		d.note(errors.New("MaxAwake, SleepAfter and GiveUpAfter must be positive"))
	}
	d.note(processors.CheckStored[S]())
	d.shape = shapeOf(reflect.TypeFor[S](), s.Version)
	d.Journal = &Journal{name: name, shards: s.Shards}
	d.declareReads()
	d.declareChores()
	return d
}

func (d *Def[S]) note(mistake error) {
	if mistake != nil {
		d.mistakes = append(d.mistakes, mistake)
	}
}

var (
	errLate      = errors.New("it was added after the definition was registered")
	errReserved  = errors.New("names that start with '_' are Troupe's")
	errNilFunc   = errors.New("its function is nil")
	errDuplicate = errors.New("it is defined twice")
	errUnset     = errors.New("it is nil: is its variable assigned later, or not at all?")
)

// withoutCode is for an error that is about to become part of another.
func withoutCode(err error) error {
	if coded, ok := err.(*processors.Error); ok { //nolint:errorlint // Wrapping adds text that must be kept.
		return errors.New(coded.Message)
	}
	return err
}

// extend runs add unless it is too late, and keeps any error for Describe.
func (d *Def[S]) extend(kind, name string, hasFunc bool, add func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := processors.CheckName(kind, name)
	switch {
	case d.sealed:
		err = errLate
	case strings.HasPrefix(name, "_"):
		err = errReserved
	case !hasFunc:
		err = errNilFunc
	case err == nil:
		err = add()
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s %q: %w", kind, name, withoutCode(err))
	d.note(err)
	return processors.Invalid.Errorf("entity type %q: %v", d.name, err)
}

// Describe implements processors.Definition. Nothing can be added afterwards.
func (d *Def[S]) Describe() (processors.Spec, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sealed = true; len(d.mistakes) > 0 {
		return processors.Spec{}, processors.Invalid.Errorf("entity type %q: %v", d.spec.Name, errors.Join(d.mistakes...))
	}
	spec := d.spec
	spec.Commands, spec.Queries = maps.Clone(spec.Commands), maps.Clone(spec.Queries)
	return spec, nil
}
