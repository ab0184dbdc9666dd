package embedded_test

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	anyPort = "127.0.0.1:0"
	// patience is only ever used up by a test that fails.
	patience = 30 * time.Second
)

func config(nodes int) testenv.Config {
	return testenv.Config{Nodes: nodes, Definitions: []processors.Definition{kv.Definition}}
}

// member is a node with its server and its bridge.
type member struct {
	node   *troupe.Node
	server *embedded.Server
	bridge *bridge.Bridge
}

func startServer(t *testing.T, node *troupe.Node, log *logBuffer) *embedded.Server {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	server, err := embedded.Start(node, embedded.Config{Listen: anyPort, Logger: logger})
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func start(t *testing.T, node *troupe.Node, log *logBuffer) member {
	t.Helper()
	server := startServer(t, node, log)
	b, err := bridge.Start(node, server.Bridge())
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return member{node, server, b}
}

func (m member) stop(t *testing.T) {
	t.Helper()
	must(t, m.bridge.Drain(t.Context()))
	must(t, m.node.Close())
	must(t, m.bridge.Close())
	m.server.Close()
}

// audience is a client that keeps the events of the group kv.
type audience struct {
	*nats.Conn
	mu    sync.Mutex
	heard []events.RaftEvent
}

func listen(t *testing.T, server *embedded.Server, options ...nats.Option) *audience {
	t.Helper()
	conn, err := nats.Connect(server.URL(), append(options, nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	must(t, err)
	t.Cleanup(conn.Close)
	a := &audience{Conn: conn}
	_, err = conn.Subscribe(bridge.EventSubject("default", "kv", "*"), func(msg *nats.Msg) {
		var e events.RaftEvent
		if err := json.Unmarshal(msg.Data, &e); err != nil {
			t.Error(err)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.heard = append(a.heard, e)
	})
	must(t, err)
	must(t, conn.Flush())
	return a
}

func (a *audience) find(node string, matches func(events.RaftEvent) bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.ContainsFunc(a.heard, func(e events.RaftEvent) bool { return e.Node == node && matches(e) }) {
		return fmt.Errorf("no event of %s matches, among %v", node, a.heard)
	}
	return nil
}

func (a *audience) await(t *testing.T, node string, matches func(events.RaftEvent) bool) {
	t.Helper()
	testenv.Eventually(t, func() error { return a.find(node, matches) })
}

// awaitSnapshot has node take snapshots until one of them is heard of.
func (a *audience) awaitSnapshot(t *testing.T, node *troupe.Node) {
	t.Helper()
	began := time.Now()
	testenv.Eventually(t, func() error {
		_, writeErr := troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "n", Delta: 1})
		_, snapshotErr := node.Snapshot(t.Context(), "kv")
		return cmp.Or(writeErr, snapshotErr,
			a.find(node.ID(), func(e events.RaftEvent) bool { return e.Kind == events.SnapshotSaved && e.Time.After(began) }))
	})
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
