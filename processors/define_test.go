package processors_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/snapshots"
)

type counter struct{ N int }

func add(c *counter, _ processors.Entry, n int) (int, error) { c.N += n; return c.N, nil }
func total(c *counter, _ none) (int, error)                  { return c.N, nil }

func captureCounter(c *counter) (snapshots.Save, error) {
	n := c.N
	return func(w *snapshots.Writer) error {
		_, err := w.Create("n", map[string]string{"n": fmt.Sprint(n)})
		return err
	}, nil
}

func loadCounter(c *counter, r *snapshots.Reader) error {
	_, err := fmt.Sscan(r.Files()[0].Meta["n"], &c.N)
	return err
}

func TestDescribeReportsOptions(t *testing.T) {
	d := processors.Define("c", zero[counter],
		processors.Version(3), processors.Shards(4), processors.KeyWindow(time.Hour), processors.MaxKeys(5))
	processors.Command(d, "add", add, processors.Since(2))
	processors.Query(d, "total", total)
	spec, err := processors.Describe(d)
	check(t, err)
	if spec.Name != "c" || spec.Version != 3 || spec.Shards != 4 || spec.KeyWindow != time.Hour || spec.MaxKeys != 5 ||
		spec.Commands["add"].Since != 2 || spec.Queries["total"].Check == nil {
		t.Errorf("got %+v", spec)
	}
}

func TestMistakesComeOutOfDescribe(t *testing.T) {
	type def = *processors.Def[counter]
	for text, mistake := range map[string]func(def){
		`command "a": it is defined twice`: func(d def) { processors.Command(d, "a", add); processors.Command(d, "a", add) },
		`query "a": it is defined twice`:   func(d def) { processors.Query(d, "a", total); processors.Query(d, "a", total) },
		`snapshot "a": it is defined twice`: func(d def) {
			processors.Snapshot(d, "a", captureCounter, loadCounter)
			processors.Snapshot(d, "a", captureCounter, loadCounter)
		},
		`command "a": its function is nil`:  func(d def) { processors.Command[counter, int, int](d, "a", nil) },
		`query "a": its function is nil`:    func(d def) { processors.Query[counter, int, int](d, "a", nil) },
		`snapshot "a": its function is nil`: func(d def) { processors.Snapshot(d, "a", captureCounter, nil) },
		`snapshot "_a": its name`:           func(d def) { processors.Snapshot(d, "_a", captureCounter, loadCounter) },
		`operation name "a.b"`:              func(d def) { processors.Command(d, "a.b", add) },
		"an option is nil":                  func(d def) { processors.Command(d, "a", add, nil) },
		"Internal is for the commands":      func(d def) { processors.Command(d, "a", add, entity.Internal()) },
		"dates from version 2":              func(d def) { processors.Command(d, "a", add, processors.Since(2)) },
	} {
		d := processors.Define("c", zero[counter])
		mistake(d)
		wantError(t, describe(d), processors.Invalid, text)
	}
	for text, d := range map[string]def{
		"the definition is nil": nil,
		"its state is nil":      processors.Define[counter]("c", nil),
		`group name "a b"`:      processors.Define("a b", zero[counter]),
		"for entities only":     processors.Define("c", zero[counter], entity.MaxAwake(1)),
		"-1 shards":             processors.Define("c", zero[counter], processors.Shards(-1)),
		"it may have 1 to":      processors.Define("c", zero[counter], processors.Shards(math.MaxInt)),
	} {
		processors.Command(d, "add", add)
		wantError(t, describe(d), processors.Invalid, text)
	}
	_, err := processors.Define("c", func() *counter { return nil }).New(processors.Replica{})
	wantError(t, err, processors.Invalid, "returned nil")
}

func TestLateAdditionsAreRefusedLoudly(t *testing.T) {
	const late = "after the definition was registered"
	d := processors.Define("c", zero[counter])
	processors.Command(d, "add", add)
	p := start(t, d)

	var applying sync.WaitGroup
	applying.Go(func() {
		if _, err := p.Apply(processors.Entry{}, "add", []byte("1")); err != nil {
			t.Error(err)
		}
	})
	op := processors.Command(d, "late", add)
	applying.Wait()

	_, err := op.Group("")
	wantError(t, err, processors.Invalid, late)
	_, err = op.Encode(1)
	wantError(t, err, processors.Invalid, late)
	wantError(t, describe(d), processors.Invalid, late)
	check(t, transfer(t, p, start(t, d)))

	processors.Snapshot(d, "late", captureCounter, loadCounter)
	wantError(t, transfer(t, p, start(t, d)), processors.Invalid, late)
}

func TestGroupFollowsTheShardKey(t *testing.T) {
	plain := processors.Command(processors.Define("c", zero[counter]), "add", add)
	if group, err := plain.Group(""); group != "c" || err != nil || plain.Name() != "add" {
		t.Errorf("got %q, %v, %q", group, err, plain.Name())
	}
	_, err := plain.Group("k")
	wantError(t, err, processors.Invalid, "takes no shard key")

	sharded := processors.Query(processors.Define("c", zero[counter], processors.Shards(1000)), "total", total)
	_, err = sharded.Group("")
	wantError(t, err, processors.Invalid, "needs a shard key")
	// The 64-bit FNV-1a hash of "a" is 12638187200555641996.
	if group, err := sharded.Group("a"); group != "c-996" || err != nil {
		t.Errorf("got %q, %v", group, err)
	}
	if allocations := testing.AllocsPerRun(10, func() { _, _ = sharded.Group("a") }); allocations > 0 {
		t.Errorf("Group makes %v allocations", allocations)
	}
}

func TestHowCallsFail(t *testing.T) {
	errNo := errors.New("no")
	d := processors.Define("c", zero[counter])
	addOp := processors.Command(d, "add", add)
	totalOp := processors.Query(d, "total", total)
	processors.Command(d, "refuse", func(*counter, processors.Entry, none) (none, error) { return none{}, errNo })
	processors.Command(d, "nan", func(*counter, processors.Entry, none) (float64, error) { return math.NaN(), nil })
	p := start(t, d)
	apply := func(op, data string) error { _, err := p.Apply(processors.Entry{}, op, []byte(data)); return err }

	wantError(t, apply("newer", "1"), processors.ErrHalt, `no command "newer"`)
	wantError(t, apply("add", `"1"`), processors.ErrHalt, "must be an integer")
	wantError(t, apply("add", "null"), processors.ErrHalt, "must not be null")
	wantError(t, apply("refuse", `{"newer":1}`), processors.ErrHalt, "unknown field")
	wantError(t, apply("refuse", ""), errNo, "no")
	wantError(t, apply("nan", ""), processors.Unknown, "was applied")

	_, err := p.Query("newer", nil)
	wantError(t, err, processors.NotFound, `no query "newer"`)
	_, err = p.Query("total", []byte("["))
	wantError(t, err, processors.Invalid, "must be an object")
	_, err = addOp.Decode([]byte("null"))
	wantError(t, err, processors.Unknown, "was applied")
	_, err = totalOp.Decode([]byte("{}"))
	wantError(t, err, processors.Invalid, "must be an integer")
}

type alarm struct{ Rung, Closed bool }

func (a *alarm) NextWake() (time.Duration, bool) { return time.Minute, !a.Rung }
func (a *alarm) Wake(processors.Entry) error     { a.Rung = true; return nil }
func (a *alarm) Close() error                    { a.Closed = true; return nil }

func TestStateDecidesWhetherTheProcessorWakes(t *testing.T) {
	if _, ok := holding(t, &counter{}).(processors.Waker); ok {
		t.Error("a counter is a Waker")
	}
	var state alarm
	p := holding(t, &state)
	waker := p.(processors.Waker)
	if at, ok := waker.NextWake(); at != time.Minute || !ok {
		t.Errorf("NextWake gave %v, %v", at, ok)
	}
	check(t, errors.Join(waker.Wake(processors.Entry{}), p.(io.Closer).Close()))
	if !state.Rung || !state.Closed {
		t.Errorf("got %+v", state)
	}
}

func TestOwnSnapshotsReplaceTheDefault(t *testing.T) {
	var states []*counter
	d := processors.Define("c", func() *counter { states = append(states, &counter{}); return states[len(states)-1] })
	processors.Snapshot(d, "first", captureCounter, loadCounter)
	processors.Snapshot(d, "second", captureCounter, loadCounter)
	from, to := start(t, d), start(t, d)
	states[0].N = 7
	check(t, transfer(t, from, to))
	if ops := to.Snapshots(); len(ops) != 2 || ops[0].Name != "first" || states[1].N != 7 {
		t.Errorf("loaded %d through %v", states[1].N, ops)
	}
}

func TestRejectionMatchesItsCausesByText(t *testing.T) {
	errFunds, errFrozen := errors.New("no funds"), errors.New("frozen")
	rejection := processors.Reject(fmt.Errorf("withdraw: %w", errors.Join(errFunds, errFrozen)))
	for target, want := range map[error]bool{
		errFunds: true, errors.New("frozen"): true, processors.Rejected: true, processors.Invalid: false, io.EOF: false,
	} {
		if errors.Is(rejection, target) != want {
			t.Errorf("errors.Is(%v) is not %v", target, want)
		}
	}
	if errors.Is(processors.Invalid.Errorf("no funds"), errFunds) {
		t.Error("an error that is no rejection matched by text")
	}
}
