package projections_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/projections"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	clocks = entity.Define[int]("clock", processors.Shards(1))
	ticked = entity.Event(clocks, "ticked", func(n int, _ struct{}) int { return n + 1 })
	tick   = entity.Command(clocks, "tick", func(int, entity.Context, struct{}) (entity.Effect, error) { return ticked.Emit(struct{}{}), nil })
)

// recorder notes each version that it takes, as "generation:version".
type recorder struct {
	broken atomic.Bool
	mu     sync.Mutex
	seen   []string
}

func (r *recorder) take(_ context.Context, c projections.Cursor, records []entity.Record) error {
	if r.broken.Load() {
		panic("out of order")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		r.seen = append(r.seen, fmt.Sprint(c.Generation, ":", record.Version))
	}
	return nil
}

func (r *recorder) await(t *testing.T, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		var firsts []string
		for _, seen := range r.seen { // A record may come again, but none may come early.
			if !slices.Contains(firsts, seen) {
				firsts = append(firsts, seen)
			}
		}
		if got := strings.Join(firsts, " "); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func TestProjectionRetriesMovesAndRebuilds(t *testing.T) {
	r, started := &recorder{}, map[string]*projections.Projection{}
	c := testenv.Start(t, testenv.Config{Definitions: []processors.Definition{clocks}, Started: func(node *troupe.Node) {
		p, err := projections.Start(node, clocks.Journal, "recorder", projections.Func(r.take))
		if started[node.ID()] = p; err != nil {
			t.Fatal(err)
		}
	}})
	advance := func() {
		if _, err := troupe.Write(t.Context(), c.Nodes()[0], tick, struct{}{}, troupe.Entity("a")); err != nil {
			t.Fatal(err)
		}
	}
	awaitProgress := func(lag uint64, failure string) {
		testenv.Eventually(t, func() error {
			all, err := started[c.Leader("clock").ID()].Progress(t.Context())
			if err == nil && (all[0].Lag != lag || fmt.Sprint(all[0].Err) != failure) {
				return fmt.Errorf("%+v", all[0])
			}
			return err
		})
	}
	advance()
	awaitProgress(0, "<nil>")
	r.broken.Store(true)
	advance()
	advance()
	awaitProgress(2, "the sink panicked: out of order")
	r.await(t, "0:1")
	if !c.Logged("(*recorder).take") {
		t.Error("the panic's stack is not logged")
	}

	c.Crash(c.Leader("clock").ID())
	r.broken.Store(false)
	r.await(t, "0:1 0:2 0:3")
	if err := started[c.Follower("clock").ID()].Rebuild(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.await(t, "0:1 0:2 0:3 1:1 1:2 1:3")
	awaitProgress(0, "<nil>")
}

func TestStartRefusesWhatCouldNeverRun(t *testing.T) {
	node := testenv.Start(t, testenv.Config{Nodes: 1}).Node("n1")
	for name, code := range map[string]processors.Code{"a b": processors.Invalid, "unregistered": processors.NotFound} {
		if _, err := projections.Start(node, clocks.Journal, name, projections.Func(new(recorder).take)); !errors.Is(err, code) {
			t.Errorf("%q: got %v, want %v", name, err, code)
		}
	}
}

func TestANameIsTakenUntilItsProjectionCloses(t *testing.T) {
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{clocks}}).Node("n1")
	start := func() (*projections.Projection, error) {
		return projections.Start(node, clocks.Journal, "model", projections.Func(new(recorder).take))
	}
	for range 2 {
		p, err := start()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := start(); !errors.Is(err, processors.Invalid) {
			t.Errorf("a second of one name: got %v, want invalid", err)
		}
		p.Close()
	}
}

func TestAnIncompleteSinkIsRefused(t *testing.T) {
	node := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{clocks}}).Node("n1")
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "model.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	handle := func(context.Context, *sql.Tx, int, entity.Record) error { return nil }
	wantLack := func(err error, lack string) {
		t.Helper()
		if !errors.Is(err, processors.Invalid) || !strings.HasSuffix(err.Error(), "has no "+lack) {
			t.Errorf("with no %s: %v", lack, err)
		}
	}
	for lack, sink := range map[string]projections.Sink{
		"sink": nil, "function": projections.Func(nil), "DB": projections.SQL{Handle: handle}, "Handle": projections.SQL{DB: db},
	} {
		_, err := projections.Start(node, clocks.Journal, "model", sink)
		wantLack(err, lack)
	}

	p, err := projections.Start(node, clocks.Journal, "model", projections.SQL{DB: db, Handle: handle})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	wantLack(p.Rebuild(t.Context()), "Reset")
	if all, err := p.Progress(t.Context()); err != nil || all[0].Generation != 0 {
		t.Errorf("a refused rebuild has left %+v, %v", all, err)
	}
}
