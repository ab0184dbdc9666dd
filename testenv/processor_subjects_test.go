package testenv_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

// shelf is a correct byte-level Waker, made of parts that a test may replace.
// The command "set" takes a letter and a value, which expires after a minute.
// The query "get" takes a letter.
type shelf struct {
	shelfState
	apply     func(e processors.Entry, data []byte) ([]byte, error)
	query     func(data []byte) ([]byte, error)
	wake      func(processors.Entry) error
	close     func() error
	operation snapshots.Operation
}

type shelfState struct {
	Values  map[string][]byte
	Expires map[string]time.Duration
	Sets    int
}

func newShelf() *shelf {
	s := &shelf{shelfState: shelfState{Values: map[string][]byte{}, Expires: map[string]time.Duration{}}}
	s.apply, s.query, s.wake, s.close = s.set, s.get, s.expire, func() error { return nil }
	s.operation = snapshots.Operation{
		Name:    "shelf",
		Capture: func() (snapshots.Save, error) { return saveShelfJSON(s.clone()), nil },
		Load:    func(r *snapshots.Reader) error { return loadShelfJSON(r, &s.shelfState) },
	}
	return s
}

func (s *shelf) Apply(e processors.Entry, _ string, data []byte) ([]byte, error) {
	return s.apply(e, data)
}
func (s *shelf) Query(_ string, data []byte) ([]byte, error) { return s.query(data) }
func (s *shelf) Wake(e processors.Entry) error               { return s.wake(e) }
func (s *shelf) Close() error                                { return s.close() }
func (s *shelf) Snapshots() []snapshots.Operation            { return []snapshots.Operation{s.operation} }

func (s *shelf) NextWake() (time.Duration, bool) {
	if len(s.Expires) == 0 {
		return 0, false
	}
	return slices.Min(slices.Collect(maps.Values(s.Expires))), true
}

func (s *shelf) set(e processors.Entry, data []byte) ([]byte, error) {
	key, value := string(data[:1]), bytes.Clone(data[1:])
	if bytes.Equal(s.Values[key], value) {
		return nil, fmt.Errorf("%s is %s already", key, value)
	}
	s.Values[key], s.Expires[key] = value, e.Elapsed+time.Minute
	s.Sets++
	e.Record(key, value)
	return fmt.Append(nil, s.Sets), nil
}

func (s *shelf) get(key []byte) ([]byte, error) { return bytes.Clone(s.Values[string(key)]), nil }

func (s *shelf) expire(e processors.Entry) error {
	for _, key := range slices.Sorted(maps.Keys(s.Expires)) {
		if s.Expires[key] <= e.Elapsed {
			delete(s.Values, key)
			delete(s.Expires, key)
			e.Record(key, nil)
		}
	}
	return nil
}

func (s shelfState) clone() shelfState {
	return shelfState{maps.Clone(s.Values), maps.Clone(s.Expires), s.Sets}
}

func saveShelfJSON[T any](value T) snapshots.Save {
	return func(w *snapshots.Writer) error {
		file, err := w.Create("json", nil)
		if err != nil {
			return err
		}
		return json.NewEncoder(file).Encode(value)
	}
}

func loadShelfJSON[T any](r *snapshots.Reader, value *T) error {
	file, err := r.Open("json")
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewDecoder(file).Decode(value)
}

// diskShelf is a correct Durable shelf, unless it is given a flaw.
type diskShelf struct {
	*shelf
	diskShelfFlaws
	path      string
	results   map[string]shelfResult
	latest    uint64 // the entry that may not be whole yet
	committed uint64
}

type diskShelfFlaws struct{ appliesTwice, forgetsResults, commitsEachCommand, mergesOnLoad, overstates bool }

type shelfResult struct{ Data, Rejection string }

type shelfImage struct {
	State   shelfState
	Results map[string]shelfResult
	Applied uint64
}

func openDiskShelf(dir string, flaws diskShelfFlaws) (processors.Processor, error) {
	d := &diskShelf{shelf: newShelf(), diskShelfFlaws: flaws, path: filepath.Join(dir, "shelf"), results: map[string]shelfResult{}}
	d.operation.Capture = func() (snapshots.Save, error) { return saveShelfJSON(d.image()), d.commit() }
	d.operation.Load = func(r *snapshots.Reader) error {
		var image shelfImage
		if d.mergesOnLoad {
			image = d.image()
		}
		err := loadShelfJSON(r, &image)
		d.adopt(image)
		return errors.Join(err, d.commit())
	}
	data, err := os.ReadFile(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return d, os.MkdirAll(dir, 0o700)
	}
	var image shelfImage
	err = errors.Join(err, json.Unmarshal(data, &image))
	d.adopt(image)
	d.committed = image.Applied
	return d, err
}

func (d *diskShelf) image() shelfImage { return shelfImage{d.clone(), maps.Clone(d.results), d.latest} }

func (d *diskShelf) adopt(image shelfImage) {
	d.shelfState, d.results, d.latest = image.State, image.Results, image.Applied
}

// commit removes the file first, since truncating makes some file systems sync.
func (d *diskShelf) commit() error {
	data, err := json.Marshal(d.image())
	d.committed = d.latest
	_ = os.Remove(d.path)
	return errors.Join(err, os.WriteFile(d.path, data, 0o600))
}

// begin commits now and then, so that a restart finds the disk behind the log.
func (d *diskShelf) begin(e processors.Entry) (err error) {
	if e.Index > d.latest && e.Index > d.committed+3 {
		err = d.commit()
	}
	d.latest = max(d.latest, e.Index)
	return err
}

func (d *diskShelf) Applied() uint64 {
	if d.overstates && d.committed > 0 {
		return d.committed + 100
	}
	return d.committed
}

func (d *diskShelf) Flush() error { return nil }

func (d *diskShelf) Wake(e processors.Entry) error {
	if e.Replayed {
		return nil
	}
	return errors.Join(d.begin(e), d.expire(e))
}

func (d *diskShelf) Apply(e processors.Entry, _ string, data []byte) ([]byte, error) {
	place := fmt.Sprint(e.Index, e.Position)
	switch {
	case e.Replayed && d.appliesTwice:
		d.Sets++
	case e.Replayed && d.forgetsResults:
		return nil, nil
	case !e.Replayed:
		if err := d.begin(e); err != nil {
			return nil, processors.Halt(err)
		}
		result, err := d.set(e, data)
		if d.results[place] = (shelfResult{Data: string(result)}); err != nil {
			d.results[place] = shelfResult{Rejection: err.Error()}
		}
	}
	if d.commitsEachCommand {
		if err := d.commit(); err != nil {
			return nil, processors.Halt(err)
		}
	}
	if rejection := d.results[place].Rejection; rejection != "" {
		return nil, errors.New(rejection)
	}
	return []byte(d.results[place].Data), nil
}

// shelfDefinition is a Definition made of its two answers.
type shelfDefinition struct {
	spec processors.Spec
	open func(processors.Replica) (processors.Processor, error)
}

func (d shelfDefinition) Describe() (processors.Spec, error) { return d.spec, nil }

func (d shelfDefinition) New(r processors.Replica) (processors.Processor, error) { return d.open(r) }

func shelfSpec() processors.Spec {
	check := func(data []byte) error {
		if len(data) < 2 {
			return errors.New("a letter and a value are needed")
		}
		return nil
	}
	return processors.Spec{
		Name:     "shelf",
		Commands: map[string]processors.Operation{"set": {Check: check}},
		Queries:  map[string]processors.Operation{"get": {}},
	}
}

func nextShelfCall(random *rand.Rand) testenv.Call {
	key := string(rune('a' + random.IntN(8)))
	switch random.IntN(10) {
	case 0: // Check refuses it, and set would panic.
		return testenv.Call{Op: "set", ShardKey: key}
	case 1, 2, 3:
		return testenv.Call{Op: "get", Data: []byte(key), IsQuery: true, ShardKey: key}
	}
	return testenv.Call{Op: "set", Data: fmt.Append(nil, key, random.IntN(5)), ShardKey: key}
}

// shelfWorkload tests shelves that alter has been at.
func shelfWorkload(spec processors.Spec, alter func(*shelf)) testenv.Workload {
	open := func(processors.Replica) (processors.Processor, error) {
		s := newShelf()
		alter(s)
		return s, nil
	}
	return testenv.Workload{Definition: shelfDefinition{spec, open}, Next: nextShelfCall}
}

func diskShelfWorkload(flaws diskShelfFlaws) testenv.Workload {
	open := func(r processors.Replica) (processors.Processor, error) { return openDiskShelf(r.Dir, flaws) }
	return testenv.Workload{Definition: shelfDefinition{shelfSpec(), open}, Next: nextShelfCall}
}
