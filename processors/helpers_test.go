package processors_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError requires err to mention text and, unless target is nil, to match target.
func wantError(t *testing.T, err, target error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || target != nil && !errors.Is(err, target) {
		t.Errorf("got error %v\nwant %v with %q", err, target, text)
	}
}

type none = struct{}

func zero[S any]() *S { return new(S) }

func echo[S, C any](_ *S, _ processors.Entry, c C) (C, error) { return c, nil }

func start(t *testing.T, d processors.Definition) processors.Processor {
	t.Helper()
	p, err := d.New(processors.Replica{})
	check(t, err)
	return p
}

func describe(d processors.Definition) error {
	_, err := processors.Describe(d)
	return err
}

// holding starts a processor whose state is the one given.
func holding[S any](t *testing.T, state *S) processors.Processor {
	t.Helper()
	return start(t, processors.Define("test", func() *S { return state }))
}

// transfer saves one processor to disk and loads another from it.
func transfer(t *testing.T, from, to processors.Processor) error {
	t.Helper()
	captured, err := snapshots.Capture(from.Snapshots())
	if err != nil {
		return err
	}
	store, err := snapshots.OpenStore(host.OS{}, t.TempDir())
	check(t, err)
	_, err = store.Save(1, 1, captured)
	check(t, err)
	snapshot, err := store.Latest()
	check(t, err)
	defer snapshot.Close()
	return snapshot.Load(to.Snapshots()...)
}
