package troupe_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func defs(definitions ...processors.Definition) []processors.Definition { return definitions }

func kvCluster(t *testing.T) *testenv.Cluster {
	t.Helper()
	return testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition)})
}

// open opens a cluster of one, in a new directory unless config names one.
func open(t *testing.T, config troupe.Config, definitions ...processors.Definition) *troupe.Node {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	config.Logger = slog.New(slog.DiscardHandler)
	node, err := troupe.Open(t.Context(), config, definitions...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	return node
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func write[C, R any](t *testing.T, node *troupe.Node, op *processors.CommandOp[C, R], command C, options ...troupe.WriteOption) R {
	t.Helper()
	result, err := troupe.Write(within(t, 30*time.Second), node, op, command, options...)
	if err != nil {
		t.Fatalf("%s on %s: %v", op.Name(), node.ID(), err)
	}
	return result
}

func read[Q, R any](t *testing.T, node *troupe.Node, op *processors.QueryOp[Q, R], query Q, options ...troupe.ReadOption) R {
	t.Helper()
	result, err := troupe.Read(within(t, 30*time.Second), node, op, query, options...)
	if err != nil {
		t.Fatalf("%s on %s: %v", op.Name(), node.ID(), err)
	}
	return result
}

// add adds to the key "n", and returns the sum.
func add(t *testing.T, node *troupe.Node, delta int64, options ...troupe.WriteOption) int64 {
	t.Helper()
	return write(t, node, kv.Add, kv.AddRequest{Key: "n", Delta: delta}, options...).Value
}

func get(t *testing.T, node *troupe.Node, key string, options ...troupe.ReadOption) string {
	t.Helper()
	return string(read(t, node, kv.Get, kv.GetRequest{Key: key}, options...).Value)
}

// awaitReplica waits until the node's own replica holds this sum.
func awaitReplica(t *testing.T, node *troupe.Node, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		got, err := troupe.Read(t.Context(), node, kv.Get, kv.GetRequest{Key: "n"}, troupe.Stale)
		if err == nil && string(got.Value) != want {
			err = fmt.Errorf("%s has %s, want %s", node.ID(), got.Value, want)
		}
		return err
	})
}

func group(node *troupe.Node, name string) events.Group {
	for _, g := range node.Groups() {
		if g.Group == name {
			return g
		}
	}
	return events.Group{}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// fails checks an error's code, if one is given, and that it names its cause.
func fails(t *testing.T, err error, code processors.Code, mention string) {
	t.Helper()
	if err == nil || code != "" && !errors.Is(err, code) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got error %v, want %s mentioning %q", err, code, mention)
	}
}

func eventOf(kind events.Kind, group, node string) func(events.RaftEvent) bool {
	return func(e events.RaftEvent) bool { return e.Kind == kind && e.Group == group && e.Node == node }
}

// begin starts a call that will get no result. giveUp cancels it, and returns its error.
func begin[R any](t *testing.T, call func(context.Context) (R, error)) (giveUp func() error) {
	ctx, cancel := context.WithCancel(within(t, time.Minute))
	t.Cleanup(cancel)
	failure := make(chan error, 1)
	go func() {
		_, err := call(ctx)
		failure <- err
	}()
	return func() error {
		cancel()
		return <-failure
	}
}
