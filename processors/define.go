package processors

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
)

// Def is a [Definition] made of typed functions over a state of type S.
//
// Add its commands, queries and snapshots before it is registered, as package
// variables do. Nothing panics meanwhile: Describe reports the mistakes.
type Def[S any] struct {
	address  address
	newState func() *S
	// unsaved is why a snapshot operation was left out. No snapshot is taken
	// without it, since the log that holds its state would then be dropped.
	unsaved atomic.Pointer[error]

	mu       sync.Mutex
	mistakes []error
	// sealed is set by the first Describe or New. The fields below it never
	// change afterwards, so replicas read them without the lock.
	sealed    bool
	spec      Spec
	commands  map[string]func(*S, Entry, []byte) ([]byte, error)
	queries   map[string]func(*S, []byte) ([]byte, error)
	snapshots []stateSnapshot[S]
	// unsound is the mistakes that were known at sealing.
	unsound error
}

// Define starts a definition. newState returns the state before any command,
// and must share nothing between calls. If *S is a [Waker] or an io.Closer, so
// is the processor.
func Define[S any](name string, newState func() *S, options ...Option) *Def[S] {
	d := &Def[S]{
		newState: newState,
		spec:     Spec{Name: name, Commands: map[string]Operation{}, Queries: map[string]Operation{}},
		commands: map[string]func(*S, Entry, []byte) ([]byte, error){},
		queries:  map[string]func(*S, []byte) ([]byte, error){},
	}
	if newState == nil {
		d.mistakes = append(d.mistakes, errors.New("the function that makes its state is nil"))
	}
	if err := applyOptions(&d.spec, options); err != nil {
		d.mistakes = append(d.mistakes, err)
	}
	if d.spec.MaxAwake != 0 || d.spec.SleepAfter != 0 || d.spec.GiveUpAfter != 0 {
		d.mistakes = append(d.mistakes, errors.New("MaxAwake, SleepAfter and GiveUpAfter are for entities only"))
	}
	d.address = newAddress(name, d.spec.Shards)
	return d
}

func applyOptions[T any, O ~func(*T)](target *T, options []O) error {
	for _, option := range options {
		if option == nil {
			return errors.New("an option is nil")
		}
		option(target)
	}
	return nil
}

var errLate = errors.New("it was added after the definition was registered")

// extend runs add unless it is too late, and keeps any error for Describe.
func (d *Def[S]) extend(kind, name string, add func() error) error {
	if d == nil {
		return Invalid.Errorf("%s %q was added to a nil definition", kind, name)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	err := errLate
	if !d.sealed {
		err = add()
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s %q: %w", kind, name, err)
	d.mistakes = append(d.mistakes, err)
	return d.refuse(err)
}

// refuse returns an Invalid error that lists the mistakes, if there are any.
func (d *Def[S]) refuse(mistakes ...error) error {
	if len(mistakes) == 0 {
		return nil
	}
	return Invalid.Errorf("definition %q: %v", d.spec.Name, errors.Join(mistakes...))
}

// seal closes the definition to additions, and returns all its mistakes so far.
func (d *Def[S]) seal() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.sealed {
		d.sealed = true
		if len(d.snapshots) == 0 {
			d.useDefaultSnapshot()
		}
		d.unsound = d.refuse(d.mistakes...)
	}
	return d.refuse(d.mistakes...)
}

func (d *Def[S]) useDefaultSnapshot() {
	if err := checkState(reflect.TypeFor[S]()); err != nil {
		d.mistakes = append(d.mistakes, fmt.Errorf("the default snapshot cannot hold %w", err))
	}
	d.snapshots = append(d.snapshots, stateSnapshot[S]{stateOperation, captureState[S], loadState[S], true})
}

// Describe implements [Definition]. Nothing can be added afterwards.
func (d *Def[S]) Describe() (Spec, error) {
	if d == nil {
		return Spec{}, Invalid.Errorf("the definition is nil")
	}
	if err := d.seal(); err != nil {
		return Spec{}, err
	}
	spec := d.spec
	spec.Commands, spec.Queries = maps.Clone(spec.Commands), maps.Clone(spec.Queries)
	return spec, nil
}

// New implements [Definition].
func (d *Def[S]) New(Replica) (Processor, error) {
	// A late addition changed nothing, so it need not stop a running group.
	if _ = d.seal(); d.unsound != nil {
		return nil, d.unsound
	}
	state := d.newState()
	if state == nil {
		return nil, d.refuse(errors.New("the function that makes its state returned nil"))
	}
	p := &typed[S]{def: d, state: state}
	if waker, ok := any(state).(Waker); ok {
		return waking[S]{p, waker}, nil
	}
	return p, nil
}
